package summary

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const shopSchema = `
	CREATE TABLE regions (id int PRIMARY KEY, name text, touched timestamptz DEFAULT now());
	CREATE TABLE customers (id int PRIMARY KEY, region smallint, tier varchar(8), touched timestamptz DEFAULT now());
	CREATE TABLE orders (id bigint PRIMARY KEY, customer int, tenant int, status text, qty int, amount numeric(10,2), ratio numeric,
		weight float8, ok bool, took interval, at timestamptz, note text, touched timestamptz DEFAULT now());
	CREATE TABLE items (order_id bigint, line int, sku uuid, n int, touched timestamptz DEFAULT now(), PRIMARY KEY (order_id, line));
	CREATE TABLE events (customer int, kind text, n int, touched timestamptz DEFAULT now());
	ALTER TABLE events REPLICA IDENTITY FULL;
	CREATE VIEW paid AS SELECT o.*, o.qty * o.amount AS value FROM orders o WHERE status <> 'open';`

// shop makes the rows, the writes and the tiles of one seed.
type shop struct {
	*rand.Rand
	mode mode
	// lastID is that of orders and customers, and lastLine that of items.
	lastID, lastLine int
	// now is the instant that moving filters follow.
	now time.Time
	// altered has the changes of the schema that stand.
	altered map[string]bool
}

const (
	orderCount, customerCount = 1_300, 50
	shopDays                  = 12
)

// The days straddle the year 2000, from which Postgres counts.
var firstDay = time.Date(1999, 12, 26, 0, 0, 0, 0, time.UTC)

func (s *shop) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *shop) orNull(value string) string {
	if s.IntN(10) == 0 {
		return "NULL"
	}
	return value
}

func (s *shop) number(below int) string { return fmt.Sprint(s.IntN(below)) }

func quoted(at time.Time) string { return at.Format("'2006-01-02 15:04:05.999999Z07:00'") }

func (s *shop) instant() string {
	at := firstDay.Add(time.Duration(s.Int64N(int64(shopDays * 24 * time.Hour))))
	return s.pick(quoted(at), quoted(at), quoted(at.Truncate(time.Hour)), quoted(at.Truncate(24*time.Hour)), quoted(s.now.Add(-48*time.Hour)))
}

// value is for a column of orders. Equal ratios are spelled alike, and weights never cancel, so that no answer is left open.
func (s *shop) value(column string) string {
	switch column {
	case "customer":
		return s.orNull(s.number(customerCount + 10))
	case "tenant":
		return s.orNull(s.number(5))
	case "status":
		return s.orNull(s.pick("'open'", "'paid'", "'paid'", "'Sent'", "'élan'"))
	case "qty":
		return s.orNull(s.number(9))
	case "amount":
		return s.orNull(fmt.Sprintf("%d.%02d", s.IntN(1000)-100, s.IntN(100)))
	case "ratio":
		return s.orNull(s.number(30) + s.pick("", "", ".5", ".25", ".125"))
	case "weight":
		return s.orNull(fmt.Sprint(s.Float64() * 100))
	case "ok":
		return s.orNull(s.pick("true", "true", "true", "false"))
	case "took":
		return s.orNull(fmt.Sprintf("'%d days %d minutes'", s.IntN(3), s.IntN(1440)))
	}
	if s.IntN(100) == 0 {
		return s.pick("NULL", "'infinity'", "'-infinity'")
	}
	return s.instant()
}

var orderColumns = []string{"customer", "tenant", "status", "qty", "amount", "ratio", "weight", "ok", "took", "at"}

func (s *shop) nextID() int {
	s.lastID++
	return s.lastID
}

func list(rows int, row func() string) string {
	all := make([]string, rows)
	for i := range all {
		all[i] = "(" + row() + ")"
	}
	return strings.Join(all, ", ")
}

func (s *shop) addOrders(rows int) string {
	return "INSERT INTO orders (id, " + strings.Join(orderColumns, ", ") + ") VALUES " + list(rows, func() string {
		row := fmt.Sprint(s.nextID())
		for _, column := range orderColumns {
			row += ", " + s.value(column)
		}
		return row
	})
}

func (s *shop) addItems(rows int) string {
	return "INSERT INTO items (order_id, line, sku, n) VALUES " + list(rows, func() string {
		s.lastLine++
		return fmt.Sprintf("%d, %d, '00000000-0000-0000-0000-%012d', %s", s.IntN(s.lastID+5), s.lastLine, s.IntN(20), s.orNull(s.number(5)))
	})
}

func (s *shop) addEvents(rows int) string {
	return "INSERT INTO events VALUES " + list(rows, func() string {
		return s.value("customer") + ", " + s.pick("'view'", "'click'", "NULL") + ", " + s.number(3) + ", NULL"
	})
}

func (s *shop) customer(id int) string {
	return fmt.Sprintf("%d, %s, %s", id, s.orNull(s.number(7)), s.orNull(s.pick("'gold'", "'plain'", "'Tin'")))
}

func (s *shop) rows() string {
	id := 0
	return strings.Join([]string{
		"INSERT INTO regions (id, name) SELECT i, 'region ' || i % 4 FROM generate_series(0, 5) i",
		"INSERT INTO customers (id, region, tier) VALUES " + list(customerCount, func() string { id++; return s.customer(id) }),
		s.addOrders(orderCount), s.addItems(orderCount), s.addEvents(orderCount),
	}, "; ")
}

// largeNote does not compress, so that Postgres leaves it out of the updates that follow.
const largeNote = "(SELECT string_agg(md5(i::text), '' ORDER BY i) FROM generate_series(1, 300) i)"

func (s *shop) change() string {
	order, customer, column := s.IntN(s.lastID), s.IntN(customerCount+10), s.pick(orderColumns...)
	update := func(table, set, where string, args ...any) string {
		return fmt.Sprintf("UPDATE "+table+" SET touched = now(), "+set+" WHERE "+where, args...)
	}
	extreme := fmt.Sprintf("id IN (SELECT id FROM orders WHERE %[1]s IS NOT NULL ORDER BY %[1]s %s, id LIMIT %s)", s.pick("amount", "at", "ratio", "weight"), s.pick("", "DESC"), s.pick("1", "3", "40"))
	changes := []func() string{
		func() string { return s.addOrders(1 + s.IntN(12)) },
		func() string { return s.addOrders(1 + s.IntN(40)) },
		func() string { return update("orders", column+" = %s", "id = %d", s.value(column), order) },
		func() string { return update("orders", column+" = %s", "id %% 97 = %d", s.value(column), order%97) },
		func() string { return update("orders", column+" = %s", "id %% 100 = 7", s.value(column)) },
		func() string { return update("orders", "note = "+largeNote, "id = %d", order/100*100+7) },
		func() string { return update("orders", "id = %d", "id = %d", s.nextID(), order/100*100+s.IntN(2)*7) },
		func() string { return update("orders", "weight = 1e18, ratio = 0.00000001", "id = %d", order) },
		func() string { return update("orders", "weight = 1, ratio = 1", "weight > 1000") },
		func() string { return update("orders", "status = 'rare', tenant = 9", "id = %d", order) },
		func() string { return "DELETE FROM orders WHERE status = 'rare'" },
		func() string { return fmt.Sprint("DELETE FROM orders WHERE id = ", order) },
		func() string { return fmt.Sprint("DELETE FROM orders WHERE customer = ", customer) },
		func() string { return "DELETE FROM orders WHERE " + extreme },
		func() string {
			return "INSERT INTO customers (id, region, tier) VALUES (" + s.customer(customer) + ") ON CONFLICT DO NOTHING"
		},
		func() string { return fmt.Sprint("DELETE FROM customers WHERE id = ", customer) },
		func() string { return update("customers", "region = %s", "id = %d", s.orNull(s.number(7)), customer) },
		func() string { return update("customers", "tier = 'gold'", "id %% 9 = %d", customer%9) },
		func() string {
			return update("customers", "id = %d", "id = %d AND NOT EXISTS (SELECT FROM customers WHERE id = %[1]d)", s.IntN(customerCount+10), customer)
		},
		func() string { return update("regions", "name = 'region %d'", "id = %d", s.IntN(5), s.IntN(7)) },
		func() string { return "DELETE FROM regions WHERE id = " + s.number(7) },
		func() string {
			return "INSERT INTO regions (id, name) VALUES (" + s.number(7) + ", 'new') ON CONFLICT DO NOTHING"
		},
		func() string { return s.addItems(1 + s.IntN(10)) },
		func() string {
			return update("items", "order_id = %d, n = n + 1", "line = %d", order, s.IntN(s.lastLine))
		},
		func() string { return fmt.Sprint("DELETE FROM items WHERE order_id % 200 = ", order%200) },
		func() string { return s.addEvents(1 + s.IntN(20)) },
		func() string {
			return fmt.Sprint("UPDATE events SET n = n + 1 WHERE kind = 'view' AND customer = ", customer)
		},
		func() string { return fmt.Sprint("DELETE FROM events WHERE n = 0 AND customer = ", customer) },
	}
	return changes[s.IntN(len(changes))]()
}

func (s *shop) transaction() string {
	script := "BEGIN; "
	for range 1 + s.IntN(4) {
		script += s.change() + "; "
	}
	return script + s.pick("COMMIT", "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK")
}

// toggle returns one script, and the next time the other.
func (s *shop) toggle(do, undo string) string {
	if s.altered[do] = !s.altered[do]; s.altered[do] {
		return do
	}
	return undo
}

func (s *shop) upheaval() string {
	const view = "DROP VIEW paid; %s; CREATE VIEW paid AS SELECT o.*, o.qty * o.amount AS value FROM orders o WHERE status <> '%s'"
	switch s.IntN(6) {
	case 0:
		return s.toggle("ALTER TABLE customers ADD COLUMN extra int DEFAULT 1", "ALTER TABLE customers DROP COLUMN extra")
	case 1:
		return s.toggle("ALTER TABLE items ALTER n TYPE bigint USING n * 2", "ALTER TABLE items ALTER n TYPE int")
	case 2:
		return fmt.Sprintf(view, s.toggle("ALTER TABLE orders ALTER amount TYPE numeric(12,1)", "ALTER TABLE orders ALTER amount TYPE numeric(10,2)"), s.pick("open", "paid"))
	case 3:
		return "ALTER TABLE orders RENAME qty TO spare; ALTER TABLE orders RENAME tenant TO qty; ALTER TABLE orders RENAME spare TO tenant;" + fmt.Sprintf(view, "SELECT", "open")
	case 4:
		return "BEGIN; TRUNCATE items; " + s.addItems(orderCount) + "; COMMIT"
	}
	return "UPDATE orders SET touched = now(), amount = amount + 1"
}
