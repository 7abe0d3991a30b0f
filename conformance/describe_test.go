package conformance

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// describe returns what a driver learns by preparing a statement: parameter types, and the columns with
// their modifiers and origins. For a bad statement it returns the SQLSTATE and the position.
func describe(t *testing.T, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	description, err := conn.Prepare(t.Context(), "", sql, nil)
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return fmt.Sprint(failure.Code, " at ", failure.Position)
	} else if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(description.ParamOIDs)
	for _, f := range description.Fields {
		text += fmt.Sprintf(" %s:%d(%d)/%d#%d", f.Name, f.DataTypeOID, f.TypeModifier, f.DataTypeSize, f.TableAttributeNumber)
	}
	return text
}

func TestDescribeInfersWhatPostgresDoes(t *testing.T) {
	judgeURL, subjectURL := embeddedPair(t)
	loadSchema(t, judgeURL, subjectURL)
	judge, subject := pgtest.Connect(t, judgeURL), pgtest.Connect(t, subjectURL)
	for _, sql := range []string{
		"SELECT * FROM products WHERE id = $1 AND price > $2 AND name LIKE $3 AND sku = $4 LIMIT $5 OFFSET $6",
		"SELECT $1, $2::int, $3 + 1, $4 || 'a', coalesce($5, 1.5), $6 = ANY ($7::int8[])",
		"SELECT id FROM customers WHERE id = ANY ($1) AND email IN ($2, $3) AND born_on BETWEEN $4 AND $5 AND prefs @> $6 AND $7",
		"SELECT id FROM customers WHERE email = $1 AND (id, name) > ($2, $3) AND prefs ->> $4 = $5 AND lower(name) = lower($6)",
		"SELECT date_trunc($1, placed_at), sum(shipping), placed_at + $2 FROM orders GROUP BY 1, 3",
		"SELECT price::numeric(6,1), price::numeric, sku::varchar(3), coalesce(price, price), nullif(price, 0), s.* FROM products, (SELECT title FROM categories) s",
		"SELECT title FROM categories UNION SELECT $1",
		"SELECT email, count(*) FROM customers GROUP BY email",
		"SELECT * FROM (VALUES ($1::int, $2), ($3, $4)) v",
		"INSERT INTO products (id, sku, name, price, tags) VALUES ($1, $2, $3, $4, $5), ($6, $7, $8, $9, DEFAULT) RETURNING id, price",
		"INSERT INTO categories SELECT $1, $2, $3 ON CONFLICT (id) DO UPDATE SET title = $4 WHERE categories.parent_id > $5",
		"UPDATE products SET price = price * $1, stock = $2 WHERE id = $3 RETURNING *",
		"DELETE FROM orders o USING customers c WHERE c.id = o.customer_id AND c.public_id = $1 RETURNING c.email",
		"CREATE TABLE cheap AS SELECT id, $1 AS why FROM products WHERE price < $2",
		"SELECT $2::int",
		"SELECT $1 IS NULL",
		"SELECT $1 + $2",
		"SELECT 'é', nope FROM products",
		"SELECT id FROM products WHERE id = 'x'",
		"SELECT id FROM products WHERE name = 1",
		"SELECT name FROM products GROUP BY price",
		"INSERT INTO categories VALUES (true)",
	} {
		expect(t, sql, describe(t, subject, sql), describe(t, judge, sql))
	}
}
