package proxy

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

const suite parity.Suite = "../testdata"

// checkReads runs the reads on both routes. The lists name what the mirror refuses in front of this upstream alone.
func checkReads(t *testing.T, url string, lists []string, protocols ...parity.Protocol) {
	s, cases := startOn(t, url, suite.Schema(t)), suite.Cases(t, "reads")
	t.Run("auto", func(t *testing.T) {
		// Tables this small are never worth the mirror.
		parity.Run{Judge: s.direct, Subject: s.proxied, Protocol: protocols[0], AnsweredBy: "oltp"}.Check(t, cases)
	})
	refused := suite.Refused(t, append(lists, "always", "mirror", "olap", "followed", "sidecar")...)
	for _, protocol := range protocols {
		t.Run("olap/"+string(protocol), func(t *testing.T) {
			parity.Run{Judge: s.direct, Subject: s.proxied, Protocol: protocol, Route: "olap", AnsweredBy: "olap", Refused: refused}.Check(t, cases)
		})
	}
}

func TestReads(t *testing.T) {
	checkReads(t, pgtest.Shared(t).NewDatabase(t), nil, parity.Simple, parity.ExtendedBinary)
}

func TestReadsInEnglish(t *testing.T) {
	checkReads(t, createDatabase(t, pgtest.Shared(t), "LOCALE 'en_US.UTF-8'"), nil, parity.ExtendedText)
}

func TestReadsOnPostgres18(t *testing.T) {
	checkReads(t, startPostgres18(t).NewDatabase(t), []string{"sidecar-18"}, parity.Simple)
}

func TestWrites(t *testing.T) {
	s := start(t, "")
	judge := pgtest.Start(t, pgtest.Options{}).NewDatabase(t) // Roles belong to a whole server.
	parity.Run{Judge: judge, Subject: s.proxied, Protocol: parity.ExtendedText}.Check(t, suite.Cases(t, "writes"))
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
