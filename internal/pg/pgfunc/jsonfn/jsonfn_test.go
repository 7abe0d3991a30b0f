package jsonfn_test

import (
	"os"
	"path/filepath"
	"testing"

	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/jsonfn"
	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.sql")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { exprtest.Run(t, file) })
	}
}
