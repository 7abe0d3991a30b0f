// Package demo fills a database with a generated shop that has some history, and suggests queries on it.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"text/template"

	"github.com/jackc/pgx/v5"
)

var (
	//go:embed shop.sql
	shop string
	//go:embed tour.txt
	tourText string
	tour     = template.Must(template.New("tour").Parse(tourText))
)

// events make the history, a transaction each.
var events = []string{
	"UPDATE products SET price = price * 1.1 WHERE category = 'drinks'",
	"UPDATE orders SET status = 'shipped' WHERE status = 'paid' AND id > 100",
	"UPDATE customers SET tier = 'gold' WHERE id % 50 = 0",
	"UPDATE products SET price = price - 1 WHERE name LIKE '%coffee'",
	"DELETE FROM orders WHERE status = 'paid' AND id % 20 = 0",
}

const tile = "SELECT status, count(*), sum(quantity) FROM orders WHERE placed_at >= now() - interval '30 days' GROUP BY 1 ORDER BY 1"

// Run generates the shop, unless the database has it already, and prints the tour.
func Run(ctx context.Context, conn *pgx.Conn, addr net.Addr, out io.Writer) error {
	var exists bool
	if err := conn.QueryRow(ctx, "SELECT to_regclass('products') IS NOT NULL").Scan(&exists); err != nil {
		return err
	}
	if !exists {
		fmt.Fprintln(out, "Generating a shop with 50,000 orders...")
		for _, sql := range append([]string{shop}, events...) {
			if _, err := conn.PgConn().Exec(ctx, sql).ReadAll(); err != nil {
				return fmt.Errorf("cannot generate the shop: %w", err)
			}
		}
	}
	// The tour's tile has had its first refreshes, so that its summary is there to be seen.
	for _, sql := range []string{"SET yoda.route = olap", tile, tile, "RESET yoda.route", "SELECT yoda.sync()"} {
		if _, err := conn.PgConn().Exec(ctx, sql).ReadAll(); err != nil {
			return err
		}
	}
	var facts struct{ Host, Port, Opening, Tile string }
	facts.Tile = tile
	var err error
	if facts.Host, facts.Port, err = net.SplitHostPort(addr.String()); err != nil {
		return err
	}
	if err := conn.QueryRow(ctx, "SELECT min(_yoda_from)::text FROM yoda_history.products").Scan(&facts.Opening); err != nil {
		return err
	}
	return tour.Execute(out, facts)
}
