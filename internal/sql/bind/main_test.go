package bind_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }
