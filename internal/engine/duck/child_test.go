package duck

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/duck/child"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const asChild = "as-child"

func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, asChild) {
		os.Exit(m.Run())
	}
	if err := child.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestThroughAChild(t *testing.T) {
	supervisor := &child.Supervisor{Args: []string{asChild}, Logger: slog.New(slog.DiscardHandler)}
	engine = supervisor
	t.Cleanup(func() {
		engine = nil
		supervisor.Close()
	})
	t.Run("values", TestValuesSurviveStorageAndLiterals)
	t.Run("large values", TestLargeValuesAmongNulls)
	t.Run("errors", TestErrorsHavePostgresCodes)
	t.Run("functions", TestFunctionSeesNullsAndFailsLateInAStream)
	t.Run("interrupts", TestContextInterrupts)
	if supervisor.PID() == 0 || supervisor.Deaths() > 0 {
		t.Errorf("the child has PID %d, and has died %d times", supervisor.PID(), supervisor.Deaths())
	}
}

// A chunk of these crosses to the parent in pieces, which begin in the middle of the words that mark NULLs.
func TestLargeValuesAmongNulls(t *testing.T) {
	rows, err := connect(t).All(t.Context(), `SELECT CASE WHEN n % 3 > 0 THEN repeat(chr(97 + n::INTEGER % 26), n * 37 % 9000) END, nullif(n % 5, 0)
		FROM range(3000) AS numbers (n) ORDER BY n`, pgtypes.Text, pgtypes.Int8)
	if must(t, err); len(rows) != 3000 {
		t.Fatalf("got %d rows", len(rows))
	}
	for n, row := range rows {
		want := []pgtypes.Value{pgtypes.Null, pgtypes.Null}
		if n%3 > 0 {
			want[0] = pgtypes.TextValue(strings.Repeat(string(rune('a'+n%26)), n*37%9000))
		}
		if n%5 > 0 {
			want[1] = pgtypes.IntValue(int64(n % 5))
		}
		if !slices.Equal(row, want) {
			t.Fatalf("row %d has %d bytes and %v", n, len(row[0].Text()), row[1])
		}
	}
}
