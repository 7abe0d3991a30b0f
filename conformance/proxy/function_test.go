package proxy

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
)

func startWithFunctions(t *testing.T) *sidecar {
	t.Helper()
	return start(t, salesSchema+"; "+parity.ReadFile(t, "testdata/functions.sql"))
}

func TestSQLFunctionsAreInlined(t *testing.T) {
	p := startWithFunctions(t).pair()
	p.agree(
		"SELECT quarter(at), sum(dollars(id)) FROM sales GROUP BY quarter(at)",
		"SELECT dollars(count(*)), dollars(sum(id)), twice(twice(max(id))) FROM sales",
		"SELECT price(amount), price(amount, 0.5), price(rate => 2, net => amount), price(amount, label => region), price('1.5') FROM sales WHERE id < 30",
		"SELECT kind(id), kind(region), kind(amount), kind('x'), kind(id::smallint), kind(id::bigint) FROM sales WHERE id < 3",
		"SELECT or_zero(nullif(id, 2)), strictly(nullif(id, 2), nullif(id, 3)), strictly(id, 6 / id), strictly(NULL, 6 / (id - 1)), ratio(id, id - 2) FROM sales WHERE id < 5",
		"SELECT rounded(amount), spelled(id), outcome(id), clipped(region), unmarked(id) FROM sales WHERE id < 30",
		"SELECT larger(id, 2), larger(region, 'b'), total(id, 2, 3), total(VARIADIC ARRAY[id]), cheer('glad'), cheer() FROM sales WHERE id < 5",
		"SELECT who() < region, who() FROM sales WHERE id < 5",
		"SELECT id, region_of(id + 2998), sold(region), dearest(region), shadowed(id) FROM sales WHERE id < 6",
		"SELECT region, sold(region) FROM sales GROUP BY region",
		"SELECT quarter(at), dollars(count(*)), twice(id) FROM sales WHERE id < 4 GROUP BY ROLLUP (quarter(at), id)",
		"SELECT id FROM sales WHERE id IN (SELECT upto(3))",
		"SELECT * FROM in_dollars WHERE id < 9",
		"SELECT * FROM top(3)", "SELECT count(*) FROM top(NULL)", "SELECT t.place, t.sum FROM top(n => 2) t (place)",
		"SELECT * FROM sales_in('apple') WHERE id < 20", "SELECT n, n.n FROM upto(3) n", "SELECT * FROM upto(2)",
		"SELECT s.id, n FROM sales s LEFT JOIN upto(s.id + 1) n ON n > 1 WHERE s.id < 4",
	)
	p.fail("22012", "SELECT strictly(nullif(id, 1), 1 / (id - 1)) FROM sales")
	p.fail("22003", "SELECT rounded(amount * 1000) FROM sales")
	p.fail("42725", "SELECT twin(id) FROM sales")
	p.decline(
		"SELECT max(definer()) FROM sales", "SELECT max(zoned(at)) FROM sales", "SELECT max(procedural(id)) FROM sales",
		"SELECT max(factorial_of(id % 5)) FROM sales", "SELECT count(lucky()) FROM sales", "SELECT min(twice((random() * 0)::int)) FROM sales",
		"SELECT max(two_steps()) FROM sales", "SELECT max(checked(id)) FROM sales", "SELECT max(frozen()) FROM sales",
		"SELECT any_region() FROM sales WHERE id < 3", "SELECT max(fresh_count()) FROM sales WHERE id < 3",
		"SELECT twice(id), id + id FROM sales WHERE id = 1 GROUP BY ROLLUP (id, twice(id))",
		"SELECT (SELECT count(kind(s.id) || positives.id) FROM sales s) FROM positives", "SELECT kind(generate_series(1, 3)) FROM positives",
		"SELECT upto(id) FROM sales WHERE id < 3", "SELECT max(by_domain(p)) FROM positives",
		"SELECT max(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(id)))))))))))))  FROM sales",
	)
}

func TestChangesToFunctionsHoldAtOnce(t *testing.T) {
	s := startWithFunctions(t)
	admin, p := s.upstream(), s.pair()
	const direct, viewed, nested = "SELECT sum(dollars(id)) FROM sales", "SELECT sum(d) FROM in_dollars", "SELECT sold(region) FROM sales WHERE id < 3"
	auto := s.client()
	for _, change := range []string{
		"CREATE ROLE caller; GRANT SELECT ON ALL TABLES IN SCHEMA public TO caller; CREATE SCHEMA other; GRANT USAGE ON SCHEMA other TO caller",
		"CREATE OR REPLACE FUNCTION dollars(c bigint) RETURNS numeric LANGUAGE sql RETURN c / 10.0",
		"CREATE FUNCTION dollars(c int) RETURNS numeric LANGUAGE sql RETURN 1",
		"ALTER FUNCTION dollars(bigint) RENAME TO euros",
		"CREATE FUNCTION other.dollars(c int) RETURNS numeric LANGUAGE sql RETURN 2; CREATE VIEW other.sales AS SELECT * FROM sales WHERE id < 100",
	} {
		auto.exec(direct)
		admin.exec(change)
		auto.gives(direct, admin.exec(direct))
		p.agree(direct, viewed, nested)
	}
	p.exec("SET search_path = other, public")
	p.agree(direct, viewed, nested)
	admin.exec("DROP FUNCTION other.dollars")
	p.agree(direct)
	p.exec("RESET search_path; SET ROLE caller")
	p.agree(direct, viewed, nested)

	admin.exec("REVOKE EXECUTE ON FUNCTION euros FROM PUBLIC; DROP FUNCTION dollars")
	p.fail("42501", viewed)
	p.fail("42883", direct)
	const insideSales = "SELECT sold('apple') FROM positives"
	p.agree(insideSales)
	admin.exec("REVOKE SELECT ON sales FROM caller")
	p.judge.fails("42501", insideSales)
	p.mirror.fails("0A000", insideSales)
	p.decline(insideSales + " WHERE p < 0 AND sold(p::text) > 0")

	p.exec("RESET ROLE; CREATE TEMP TABLE sales (region text)")
	p.decline(insideSales)
}
