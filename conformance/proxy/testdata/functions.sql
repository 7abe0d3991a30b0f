CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE positives (id int PRIMARY KEY, p positive);
INSERT INTO positives VALUES (1, 1);

CREATE FUNCTION dollars(c bigint) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT c / 100.0';
CREATE FUNCTION quarter(timestamptz) RETURNS text LANGUAGE sql STABLE AS $$SELECT to_char($1 + interval '11 months', 'YYYY-"Q"Q');$$;
CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql IMMUTABLE RETURN x + twice.x;
CREATE FUNCTION price(net numeric, rate numeric DEFAULT 1.2, label text DEFAULT 'net') RETURNS text LANGUAGE sql STABLE
	BEGIN ATOMIC SELECT label || ' ' || net * rate + twice(1); END;
CREATE FUNCTION kind(int) RETURNS text LANGUAGE sql RETURN 'int';
CREATE FUNCTION kind(text) RETURNS text LANGUAGE sql RETURN 'text';
CREATE FUNCTION kind(float8) RETURNS text LANGUAGE sql RETURN 'float';
CREATE FUNCTION or_zero(x int) RETURNS int LANGUAGE sql STRICT RETURN coalesce(x, 0);
CREATE FUNCTION strictly(a int, b int) RETURNS int LANGUAGE sql STRICT STABLE RETURN coalesce(a, 7);
CREATE FUNCTION ratio(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT CASE WHEN b <> 0 THEN a / b END';
CREATE FUNCTION rounded(x numeric) RETURNS smallint LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION spelled(x int) RETURNS text LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION outcome(x int, OUT y bigint) LANGUAGE sql AS 'SELECT x + 1';
CREATE FUNCTION clipped(x varchar(2)) RETURNS varchar(3) LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION unmarked(x int) RETURNS bool LANGUAGE sql AS 'SELECT x IN (1, 5) OR x BETWEEN 7 AND 9';
CREATE FUNCTION larger(a anyelement, b anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT greatest(a, b)';
CREATE FUNCTION total(VARIADIC ns int[]) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT ns[1] + cardinality(ns)';
CREATE FUNCTION cheer(m mood DEFAULT 'sad') RETURNS mood LANGUAGE sql STABLE AS $$SELECT nullif(m, 'sad')$$;
CREATE FUNCTION who() RETURNS text LANGUAGE sql STABLE AS 'SELECT current_user';
CREATE FUNCTION region_of(wanted int) RETURNS text LANGUAGE sql STABLE AS 'SELECT region FROM sales WHERE id = wanted';
CREATE FUNCTION sold(region text) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM sales WHERE region = sold.region';
CREATE FUNCTION dearest(place text) RETURNS int LANGUAGE sql STABLE BEGIN ATOMIC SELECT id FROM sales WHERE region = place ORDER BY amount DESC, id; END;
CREATE FUNCTION shadowed(id int) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT sum(id) + sum($1) FROM sales';
CREATE VIEW in_dollars AS SELECT id, dollars(id) AS d FROM sales;

CREATE FUNCTION top(n int) RETURNS TABLE (region text, sum float8) LANGUAGE sql STABLE STRICT
	AS 'SELECT region, sum(amount) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT n';
CREATE FUNCTION sales_in(text) RETURNS SETOF sales LANGUAGE sql STABLE AS 'SELECT * FROM sales WHERE region = $1';
CREATE FUNCTION upto(int) RETURNS SETOF bigint LANGUAGE sql STABLE AS 'SELECT id FROM sales WHERE id <= $1 ORDER BY id';

-- The mirror declines these.
CREATE FUNCTION twin(a int) RETURNS int LANGUAGE sql RETURN 1;
CREATE FUNCTION twin(a int, b int DEFAULT 0) RETURNS int LANGUAGE sql RETURN 2;
CREATE FUNCTION definer() RETURNS text LANGUAGE sql STABLE SECURITY DEFINER RETURN current_user;
CREATE FUNCTION zoned(t timestamptz) RETURNS text LANGUAGE sql STABLE SET TimeZone = 'Asia/Tokyo' RETURN t::text;
CREATE FUNCTION procedural(x text) RETURNS int LANGUAGE sql RETURN 1;
CREATE FUNCTION procedural(x int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN x; END';
CREATE FUNCTION factorial_of(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT CASE WHEN n < 2 THEN 1 ELSE n * factorial_of(n - 1) END';
CREATE FUNCTION lucky() RETURNS float8 LANGUAGE sql STABLE RETURN random();
CREATE FUNCTION two_steps() RETURNS int LANGUAGE sql STABLE AS 'SELECT 1; SELECT 2';
CREATE FUNCTION checked(x int) RETURNS positive LANGUAGE sql IMMUTABLE RETURN x;
CREATE FUNCTION frozen() RETURNS text LANGUAGE sql IMMUTABLE RETURN current_setting('app.x', true);
CREATE FUNCTION any_region() RETURNS text LANGUAGE sql STABLE AS 'SELECT region FROM sales';
CREATE FUNCTION fresh_count() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM sales';
CREATE FUNCTION by_domain(int) RETURNS text LANGUAGE sql RETURN 'base';
CREATE FUNCTION by_domain(positive) RETURNS text LANGUAGE sql RETURN 'domain';
