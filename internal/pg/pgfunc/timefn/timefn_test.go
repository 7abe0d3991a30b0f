package timefn_test

import (
	"os"
	"testing"

	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin"
	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// These go through SQL's syntax. The tests of internal/pg/datetime call each function with seeded arguments.
func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }
