package oltp_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp"
)

const accounts = 100_000

func (c *client) loadAccounts(count int) {
	c.do("CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int, filler char(84))")
	row := []pgtypes.Value{pgtypes.IntValue(0), pgtypes.IntValue(1), pgtypes.IntValue(0), pgtypes.TextValue(strings.Repeat(" ", 84))}
	frame, _ := c.scope()
	_, err := c.CopyIn(frame, c.Catalog().FindRelation("public", "accounts", nil), []int{0, 1, 2, 3}, pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if row[0] = pgtypes.IntValue(row[0].Int() + 1); row[0].Int() > int64(count) {
			return nil, nil
		}
		return row, nil
	}))
	must(c.t, err)
	must(c.t, c.Commit(frame))
}

func BenchmarkCopy(b *testing.B) { connect(b, open(b, newPath(b))).loadAccounts(b.N) }

// BenchmarkStatements measures prepared statements without the flush, which transactions share.
func BenchmarkStatements(b *testing.B) {
	c := connect(b, open(b, newPath(b)))
	c.loadAccounts(accounts)
	c.do("CREATE TABLE history (id int, at timestamp)")
	for name, sql := range map[string]string{
		"select": "SELECT balance FROM accounts WHERE id = $1",
		"update": "UPDATE accounts SET balance = balance + 1 WHERE id = $1",
		"insert": "INSERT INTO history VALUES ($1, current_timestamp)",
	} {
		b.Run(name, func(b *testing.B) {
			parsed, err := parse.One(sql)
			must(b, err)
			frame, binder := c.scope()
			bound, err := binder.Statement(parsed, nil)
			must(b, err)
			stmt := oltp.Prepare(binder.Catalog, bound)
			defer c.Rollback()
			for frame.Params = make([]pgtypes.Value, 1); b.Loop(); {
				frame.Params[0] = pgtypes.IntValue(1 + rand.Int64N(accounts))
				result, err := c.Run(frame, stmt)
				if result.Rows != nil {
					_, err = pgtypes.Collect(result.Rows)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
