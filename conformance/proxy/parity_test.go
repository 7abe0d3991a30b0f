package proxy

import (
	"path/filepath"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func casesIn(t *testing.T, folder string) []parity.Case {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("..", "testdata", folder, "*.sql"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases in %s: %v", folder, err)
	}
	return parity.ReadCases(t, paths...)
}

func checkReads(t *testing.T, url string, protocols ...parity.Protocol) {
	s := startOn(t, url, parity.ReadFile(t, "../testdata/schema.sql"))
	t.Run("auto", func(t *testing.T) {
		parity.Run{Judge: s.direct, Subject: s.proxied, Protocol: protocols[0], AtLeast: 100}.Check(t, casesIn(t, "reads"))
	})
	for _, protocol := range protocols {
		t.Run("olap/"+string(protocol), func(t *testing.T) {
			parity.Run{Judge: s.direct, Subject: s.proxied, Protocol: protocol, Route: "olap", AtLeast: 92}.Check(t, casesIn(t, "reads"))
		})
	}
}

func TestReads(t *testing.T) {
	checkReads(t, pgtest.Shared(t).NewDatabase(t), parity.Simple, parity.ExtendedBinary)
}

func TestReadsInEnglish(t *testing.T) {
	checkReads(t, createDatabase(t, pgtest.Shared(t), "LOCALE 'en_US.UTF-8'"), parity.ExtendedText)
}

func TestReadsOnPostgres18(t *testing.T) {
	checkReads(t, startPostgres18(t).NewDatabase(t), parity.Simple)
}

func TestWrites(t *testing.T) {
	s := start(t, "")
	parity.Run{Judge: pgtest.Shared(t).NewDatabase(t), Subject: s.proxied, Protocol: parity.ExtendedText, AtLeast: 100}.Check(t, casesIn(t, "writes"))
	s.sync()
	mirror, source := s.client(), s.upstream()
	tables := pgtest.Exec(t, mirror.PgConn, "SELECT format('%I.%I', schema_name, table_name) FROM yoda.tables WHERE state = 'ready'")
	if len(tables) == 0 {
		t.Error("no table is mirrored")
	}
	mirror.exec("SET yoda.route = olap")
	for _, table := range tables {
		sql := "SELECT * FROM " + table[0]
		if got, want := parity.Ask(mirror.PgConn, parity.Simple, sql), parity.Ask(source.PgConn, parity.Simple, sql); !got.Equal(want) {
			t.Errorf("%s\n mirror %s\n source %s", sql, got, want)
		}
	}
}
