package functest_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// These live apart from their families because exprtest registers every family, and Sources.Each in a
// family's own tests must see only that family.

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestNumberExpressions(t *testing.T) { exprtest.Run(t, "testdata/numbers.sql") }

func TestStringExpressions(t *testing.T) { exprtest.Run(t, "testdata/strings.sql") }
