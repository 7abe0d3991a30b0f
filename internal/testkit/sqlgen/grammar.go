package sqlgen

// kind is a type of expression in the grammar. In a form, <kind> stands for an expression of that kind.
type kind string

// rules say how to make expressions of one kind. Forms avoid run-time errors, since Postgres does not
// promise which rows an expression is computed for.
type rules struct {
	// columns are names with their SQL types.
	columns  [][2]string
	literals []string
	forms    []string
	// aggregates have the same result in any row order.
	aggregates []string
	// key turns a value into one whose equal values also print alike, so that it can be grouped and deduplicated.
	key string
}

var kinds = []kind{"int", "num", "dec", "float", "text", "bool", "date", "ts", "tz", "iv", "json", "arr"}

// anyKindForms work for every kind; <self> is that kind.
var anyKindForms = []string{"coalesce(<self>, <self>)", "CASE WHEN <bool> THEN <self> ELSE <self> END", "CASE WHEN <bool> THEN <self> END", "nullif(<self>, <self>)"}

var grammar = map[kind]rules{
	"int": {
		columns:  [][2]string{{"i2", "smallint"}, {"i4", "integer"}, {"i8", "bigint"}},
		literals: []string{"0", "1", "2", "3", "7", "(-1)", "(-5)", "10", "99"},
		forms: []string{
			"(<int> + <int>)", "(<int> - <int>)", "(<int> % 50 * 3)", "(<int> / nullif(<int>, 0))", "(<int> % nullif(<int>, 0))", "abs(<int>)", "(<int> & <int>)",
			"length(<text>)", "position(<text> IN <text>)", "(<num> % 1000)::int", "(<bool>)::int", "(<date> - <date>)", "cardinality(<arr>)", "(<arr>)[<int>]",
			"greatest(<int>, <int>)", "extract(month FROM <date>)::int", "ascii(<text>)", "least(greatest(<float>, -999), 999)::int", "array_position(<arr>, (<int>)::int)",
		},
		aggregates: []string{"count(*)", "count(<text>)", "count(DISTINCT <num>)", "count(DISTINCT <text>)", "sum(<int>)", "min(<int>)", "max(<int>)", "avg(<int>)", "var_samp(<int>)", "bit_or(<int>)"},
		key:        "%s",
	},
	"num": {
		columns:  [][2]string{{"n2", "numeric(10,2)"}, {"n4", "numeric(18,4)"}, {"nu", "numeric"}},
		literals: []string{"0.0", "1.5", "(-2.25)", "0.005", "10.10", "99.995", "3.0", "0.333", "12::numeric"},
		forms: []string{
			"(<num> + <num>)", "(<num> - <int>)", "(<num> * <num>)", "(<num> / nullif(<num>, 0))", "(<num> % nullif(<num>, 0))", "round(<num>)", "round(<num>, 1)",
			"round(<num>, -1)", "trunc(<num>, 2)", "ceil(<num>)", "floor(<num>)", "abs(<num>)", "sign(<num>)", "power(<num> % 100, 3)", "sqrt(abs(<num>))", "(- <num>)", "(<int>)::numeric", "(<num> % 1000)::numeric(9,3)",
			"(<float>)::numeric", "extract(epoch FROM <iv>)", "extract(second FROM <ts>)", "extract(dow FROM <tz>)", "extract(week FROM <date>)", "extract(quarter FROM <ts>)",
			"extract(day FROM <iv>)", "extract(year FROM <iv>)", "(<json> #>> '{b,1}')::numeric",
		},
		aggregates: []string{
			"sum(<num>)", "avg(<num>)", "round(min(<num>), 3)", "round(max(<num>), 3)", "stddev_pop(<num>)", "sum(<num>) / nullif(count(*), 0)", "sum(<num>) FILTER (WHERE <bool>)",
			"round(percentile_disc(0.3) WITHIN GROUP (ORDER BY <num> DESC), 9)",
		},
		key: "round(%s, 3)",
	},
	// dec keeps to the numerics of known scale, which DuckDB computes itself.
	"dec": {
		columns:  [][2]string{{"d0", "numeric(9)"}, {"d2", "numeric(8,2)"}, {"d5", "numeric(20,5)"}},
		literals: []string{"0::numeric", "0.00", "1.5", "(-2.5)", "0.005", "(-0.05)", "99.995", "10000.0", "10001::numeric", "(-987654.321)", "0.0001"},
		forms: []string{
			"(<dec> + <dec>)", "(<dec> - <int>)", "(<dec> * <dec>)", "(<dec> * <int>)", "(- <dec>)", "abs(<dec>)", "round(<dec>)", "round(<dec>, 2)", "floor(<dec>)", "ceil(<dec>)",
			"trunc(<dec>)", "(<dec> / 100)", "(<dec> / -0.25)", "(<dec> / 20000.0)", "(<dec> / 1)", "round(<dec> / nullif(<dec>, 0), 2)", "floor(<dec> / 7)", "ceil(<dec> / -0.3)",
			"(<dec>)::numeric(38,1)", "(<int>)::numeric", "extract(year FROM <tz>)", "extract(epoch FROM <ts>)",
		},
		aggregates: []string{"sum(<dec>)", "avg(<dec>)", "var_pop(<dec>)", "sum(<dec> / nullif(<dec>, 0))", "avg(<dec> / 7)", "round(max(<dec>), 9)", "round(sum(DISTINCT <dec>), 9)", "round(sum(<dec>) / nullif(sum(<dec>), 0), 3)"},
		key:        "round(%s, 4)",
	},
	"float": {
		columns:  [][2]string{{"f8", "float8"}},
		literals: []string{"0.5::float8", "2.5::float8", "(-1.25)::float8", "3::float8", "100.125::float8"},
		forms:    []string{"(<float> + <float>)", "(<float> - <int>)", "(<float> / 4)", "abs(<float>)", "(<int>)::float8", "date_part('day', <ts>)", "(round(<float>) + 1)"},
		aggregates: []string{
			"sum(<float>)", "avg(<float>)", "max(<float>) + 0", "percentile_cont(0.25) WITHIN GROUP (ORDER BY <float>) + 0",
			"round(var_pop(a.f8) + 0.123)", "round(covar_samp(a.f8, a.id) + 0.123) + 0", "round(regr_slope(a.id, a.f8) * 100 + 0.123) + 0",
		},
		key: "(%s + 0)", // which drops a zero's sign
	},
	"text": {
		columns:  [][2]string{{"tx", "text"}, {"vc", "varchar(12)"}, {"ch", "char(12)"}, {"tx2", "text"}, {"vc2", "varchar"}, {"tx3", "text"}, {"cc", `text COLLATE "C"`}},
		literals: []string{"''::text", "'a'::text", "'Ab'::text", "'ab '::text", "'é'::text", "'É ß'::text", "'50%'::text", "'a_b'::text", "'it''s'::text", "'日本'::text", "'b,a'::text"},
		forms: []string{
			"(<text> || <text>)", "upper(<text>)", "lower(<text>)", "initcap(<text>)", "greatest((<text>)::text, <text>)", "substr(<text>, (<int> % 5)::int, 3)", "left(<text>, (<int> % 4)::int)", "right(<text>, 2)",
			"btrim(<text>)", "replace(<text>, <text>, 'x')", "lpad(<text>, 5, '*')", "split_part(<text>, ',', 2)", "concat(<text>, <bool>, <num>)", "reverse(<text>)", "md5(<text>)",
			"(<int>)::text", "(<num>)::text", "(<dec>)::text", "(<date>)::text", "(<tz>)::text", "(<iv>)::text", "(<arr>)::text", "(<json> ->> 'a')", "jsonb_typeof(<json>)", "(<text>)::varchar(2)",
			"to_char(<ts>, 'YYYY-MM-DD Dy HH24')", "to_char(<tz>, 'YYYY-MM')", "regexp_replace(<text>, '\\w', '-', 'g')", "translate(<text>, 'ab', 'B')",
		},
		aggregates: []string{"min((<text>)::text)", "max((<text>)::text)", "string_agg(<text>, ',' ORDER BY a.id)", "string_agg(DISTINCT (<text>)::text, '|')", "mode() WITHIN GROUP (ORDER BY (<text>)::text)"},
		key:        "(%s)::text",
	},
	"bool": {
		columns:  [][2]string{{"ok", "boolean"}},
		literals: []string{"true", "false"},
		forms: []string{
			"(<int> < <int>)", "(<int> = <num>)", "(<num> >= <num>)", "(<dec> < <dec>)", "(<dec> = <dec>)", "(<dec> IN (1.50, 0, <num>))", "(<float> > <num>)", "(<text> = <text>)", "(<text> < <text>)", "(<date> <= <ts>)", "(<ts> < <tz>)", "(<iv> > <iv>)",
			"(<bool> AND <bool>)", "(<bool> OR <bool>)", "(NOT <bool>)", "(<num> IS NULL)", "(<bool> IS NOT TRUE)", "(<text> IS DISTINCT FROM <text>)", "(<int> IN (1, 2, <int>))",
			"(<num> BETWEEN <int> AND <num>)", "(<text> LIKE 'a%')", `(<text> < <text> COLLATE "C")`, "(<text> ~* 'É')", "(<date> > <tz>)", "(<text> LIKE '%\\%')", "(<text> ILIKE '%é_%')", "(<text> ~ '^[a-z]')", "(<int> = ANY (<arr>))", "(<arr> && <arr>)",
			"(<json> @> '{\"a\": 1}')", "(<json> ? 'b')", "(<json> = <json>)", "(<arr> < <arr>)", "((<int>, <text>) > (<int>, <text>))",
			"(<arr> @> ARRAY[1])", "(<arr> && ARRAY[2, 7])", "(ARRAY[1, 2] <@ <arr>)", "(1 = ANY (<arr>))", "(7 <> ALL (<arr>))", `(<json> @> '{"b": [2.5]}')`, `(<json> @> '[1]')`,
			`('{"a": {"a": true}}' <@ <json>)`, `(<text> ~ '\w\s*$')`, `(<text> !~* '^(a|é).?\M')`, `(<text> ~ '[^[:alpha:]]|b+')`, "(<text> >= 'ab')", "('É' > <text>)",
		},
		aggregates: []string{"bool_and(<bool>)", "bool_or(<bool>)"},
		key:        "%s",
	},
	"date": {
		columns:    [][2]string{{"d", "date"}},
		literals:   []string{"date '2024-01-31'", "date '2024-02-29'", "date '2023-12-31'", "date '2024-03-10'", "date '1969-07-20'"},
		forms:      []string{"(<date> + (<int> % 400)::int)", "(<ts>)::date", "(<tz>)::date", "least(<date>, <date>)"},
		aggregates: []string{"min(<date>)", "percentile_disc(0.5) WITHIN GROUP (ORDER BY <date>)"},
		key:        "%s",
	},
	"ts": {
		columns:  [][2]string{{"ts", "timestamp"}},
		literals: []string{"timestamp '2024-01-31 23:59:59.999999'", "timestamp '2024-03-10 02:30'", "timestamp '2024-11-03 01:30'", "timestamp '1965-06-01 12:00:00.5'"},
		forms: []string{
			"(<ts> + <iv>)", "(<date> - <iv>)", "date_trunc('month', <ts>)", "date_trunc('week', <ts>)", "date_trunc('second', <ts>)", "(<tz> AT TIME ZONE 'Asia/Kolkata')", "(<tz>)::timestamp",
			"(<ts>)::timestamp(0)",
		},
		aggregates: []string{"max(<ts>)"},
		key:        "%s",
	},
	"tz": {
		columns:    [][2]string{{"tz", "timestamptz"}},
		literals:   []string{"timestamptz '2024-03-10 06:59:59+00'", "timestamptz '2024-11-03 05:30+00'", "timestamptz '2024-01-01 00:00+09'", "timestamptz '1999-12-31 23:00:00.25-05'"},
		forms:      []string{"(<tz> + <iv>)", "date_trunc('day', <tz>)", "date_trunc('hour', <tz>)", "(<tz> - interval '1 month 1 hour')", "date_trunc('quarter', <date>)", "(<ts> AT TIME ZONE 'America/New_York')", "(<ts>)::timestamptz"},
		aggregates: []string{"min(<tz>)"},
		key:        "%s",
	},
	"iv": {
		columns:    [][2]string{{"iv", "interval"}},
		literals:   []string{"interval '1 month'", "interval '30 days'", "interval '1 day'", "interval '24 hours'", "interval '-90 minutes'", "interval '1 year -2 days 0.5 seconds'"},
		forms:      []string{"(<iv> + <iv>)", "(- <iv>)", "(<iv> * 1.5)", "(<iv> / 4)", "(<ts> - <ts>)", "(<tz> - <tz>)", "age(<ts>, <ts>)", "justify_hours(<iv>)"},
		aggregates: []string{"sum(<iv>)", "avg(<iv>)", "percentile_cont(0.5) WITHIN GROUP (ORDER BY <ts> - <ts>)"},
		key:        "(%s)::text",
	},
	"json": {
		columns:    [][2]string{{"js", "jsonb"}},
		literals:   []string{`'{"a": 1, "b": [1, 2.50]}'::jsonb`, `'{"a": "x"}'::jsonb`, `'[1, null]'::jsonb`, `'null'::jsonb`, `'{"a": {"a": true}}'::jsonb`},
		forms:      []string{"(<json> -> 'a')", "(<json> || <json>)", "to_jsonb(<text>)", "jsonb_build_object('a', <int>, 'b', <tz>)", "(<json> #> '{b,1}')"},
		aggregates: []string{"jsonb_agg(<num> ORDER BY a.id)"},
		key:        "(%s)::text",
	},
	"arr": {
		columns:    [][2]string{{"ar", "int[]"}},
		literals:   []string{"'{}'::int[]", "ARRAY[1, 2]", "ARRAY[3, NULL, 1]", "ARRAY[7]"},
		forms:      []string{"(<arr> || <arr>)", "array_append(<arr>, (<int>)::int)", "ARRAY[(<int>)::int, 2]", "(<arr>)[2:3]", "array_remove(<arr>, 1)"},
		aggregates: []string{"array_agg(<int> ORDER BY a.id)", "array_agg(DISTINCT <int>)"},
		key:        "%s",
	},
}

// extremes are the values at the edges of each column's type.
var extremes = map[string][]string{
	"i2": {"32767", "-32768"}, "i4": {"2147483647", "-2147483648"}, "i8": {"9223372036854775807", "-9223372036854775808", "9007199254740993"},
	"n2": {"99999999.99", "-99999999.99", "NaN"}, "n4": {"99999999999999.9999", "-0.0001"}, "nu": {"NaN", "Infinity", "-Infinity", "1e40", "1e-30"},
	"d0": {"999999999"}, "d2": {"-999999.99"}, "d5": {"999999999999999.99999", "-999999999999999.99999"},
	"f8": {"NaN", "Infinity", "-Infinity", "-0", "0"},
	"tx": {"İǅß", "😀\\", " \t\n"}, "cc": {"Éa É", "ÿ"}, "ch": {"\u00a0 "},
	"d":  {"infinity", "-infinity", "4713-01-01 BC", "0001-01-01", "12345-06-07", "2202020-10-05"},
	"ts": {"infinity", "-infinity", "0001-12-31 23:59:59 BC", "9999-12-31 23:59:59.999999", "1899-12-31 12:00"},
	"tz": {"infinity", "-infinity", "0044-03-15 12:00+00 BC", "2050-01-01 00:00+00", "1883-11-18 17:00+00"},
	"iv": {"1000 years", "-1 mon 30 days", "0.000001 seconds", "100000 hours"},
	"js": {`1e40`, `{"a": -0.0, "": {}}`, `"\u00e9"`},
	"ar": {"[0:1]={1,2}", "{NULL}", "{2147483647}"},
}

var (
	directions   = []string{"", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"}
	groupingSets = []string{
		"ROLLUP (k, j)", "CUBE (k, j)", "k, ROLLUP (j)", "GROUPING SETS ((k), (j), (k), ())", "DISTINCT ROLLUP (k, j), ROLLUP (k)", "GROUPING SETS ((k, j), ROLLUP (j))",
	}
	// windowAggregates have the same result in any order of a frame's rows.
	windowAggregates = []string{
		"count(*)", "sum(a.id)", "min(<int>)", "sum(<num>)", "avg(<dec>)", "max((<text>)::text)", "count(<text>) FILTER (WHERE <bool>)", "bit_or(a.id)", "max(<ts>)",
	}
	ranges = []struct {
		key     string
		offsets []string
	}{
		{"<int>", []string{"0", "1", "5", "9223372036854775807"}},
		{"a.n2", []string{"0", "1.5", "10.01"}},
		{"<float>", []string{"0", "2", "'inf'"}},
		{"<ts>", []string{"'0 days'", "'40 days'", "'1 month'", "'36 hours'"}},
		{"<date>", []string{"'1 day'", "'1 year'"}},
		{"<iv>", []string{"'1 day'", "'1 month'"}},
	}
)

// shapes are whole queries. In them <any> is an expression of any kind, <key> one that can be grouped, and
// <agg> an aggregate; <sets>, <dir>, <over> and the frames are parts of clauses;
// <int@b> reads table b alone. Each has one right answer, up to the order of its rows.
var shapes = []string{
	"SELECT a.id, <any@a>, <any@a>, <any@a> FROM a WHERE <bool@a> ORDER BY a.id",
	"SELECT a.id, <any@a> FROM a ORDER BY <any@a> DESC, <any@a> NULLS FIRST, a.id LIMIT 9 OFFSET 2",
	"SELECT <agg@a>, <agg@a>, <agg@a> FROM a WHERE <bool@a>",
	"SELECT <key@a>, <agg@a>, <agg@a> FROM a GROUP BY 1 HAVING count(*) > 1 OR bool_or(<bool@a>)",
	"SELECT k, j, grouping(k, j), <agg@a> FROM (SELECT *, <key@a> AS k, <key@a> AS j FROM a) a GROUP BY ROLLUP (k, j)",
	"SELECT DISTINCT <key@a>, <key@a> FROM a",
	"SELECT DISTINCT ON (2) a.id, <key@a> FROM a ORDER BY 2, <any@a>, a.id",
	"SELECT a.id, b.id, <any> FROM a JOIN b ON <int@a> = <int@b> WHERE <bool>",
	"SELECT a.id, b.id, <any> FROM a LEFT JOIN b ON <text@a> = <text@b> AND <bool>",
	"SELECT a.id, b.id FROM a FULL JOIN b ON a.nu = b.n2 WHERE <bool>",
	"SELECT a.id, (SELECT sum(<num@b> + b.id) FROM b WHERE <bool>) FROM a",
	"SELECT a.id, <int@a> IN (SELECT <int@b> FROM b WHERE <bool@b>), <num@a> > ALL (SELECT <num@b> FROM b WHERE b.id < a.id) FROM a",
	"SELECT a.id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE <text@a> = <text@b> AND <bool>) OR <bool@a>",
	"SELECT a.id, l.* FROM a LEFT JOIN LATERAL (SELECT b.id, <any> FROM b WHERE <bool> ORDER BY <any@b>, b.id LIMIT 2) l ON true",
	"SELECT a.id, rank() OVER (PARTITION BY <any@a> ORDER BY <any@a> DESC), lag(<any@a>) OVER (ORDER BY a.id) FROM a",
	"SELECT a.id, sum(<num@a>) OVER (ORDER BY <any@a>), avg(<int@a>) OVER (ORDER BY a.id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) FROM a",
	"SELECT a.id, count(*) OVER (ORDER BY <ts@a> RANGE BETWEEN interval '40 days' PRECEDING AND CURRENT ROW) FROM a",
	"SELECT <int@a>, (<text@a>)::text FROM a UNION SELECT <int@b>, (<text@b>)::text FROM b",
	"SELECT round(<num@a>, 1) FROM a EXCEPT ALL SELECT round(<num@b>, 1) FROM b",
	"SELECT <num@a> FROM a UNION ALL SELECT <int@b> FROM b",
	"WITH c AS (SELECT <key@a> AS k, <agg@a> AS v FROM a GROUP BY 1) SELECT * FROM c WHERE k IS NOT NULL",
	"SELECT a.id, <dec@a>, <dec@a>, <dec@a> FROM a",
	"SELECT a.ok, sum(<dec@a>), avg(<dec@a>) FROM a GROUP BY 1",
	"WITH c AS (SELECT a.id, <dec@a> AS v FROM a UNION ALL SELECT b.id, <dec@b> FROM b) SELECT x.id, x.v * y.v, coalesce(y.v, 0) FROM c x LEFT JOIN c y ON x.id = y.id + 1",
	"SELECT a.id, sum(<dec@a>) OVER (PARTITION BY <key@a> ORDER BY <any@a>), array_agg(<int@a>) OVER (ORDER BY a.id), last_value(<any@a>) OVER (ORDER BY a.id ROWS 1 PRECEDING) FROM a",
	"SELECT a.id, (SELECT <any> FROM b WHERE b.id = a.id + 3), ARRAY(SELECT <num> FROM b WHERE <bool> ORDER BY b.id DESC LIMIT 3) FROM a",
	"SELECT b.id, s.* FROM b, LATERAL (SELECT <agg@a>, <agg@a> FROM a WHERE <bool>) s",
	"SELECT b.id, s.* FROM b, LATERAL (SELECT DISTINCT <key>, count(*) OVER () FROM a WHERE <bool>) s",
	"SELECT b.id, (SELECT sum(r) FROM (SELECT sum(<num>) OVER (PARTITION BY a.ok ORDER BY a.id) AS r FROM a WHERE <bool>) s) FROM b",
	"SELECT a.id, b.id FROM a RIGHT JOIN b ON <dec@a> = <dec@b> AND <bool@a> IN (SELECT <bool@b> FROM b)",
	"SELECT k, j, grouping(j, k), <agg@a> FROM (SELECT *, <key@a> AS k, <key@a> AS j FROM a) a GROUP BY <sets>",
	"SELECT <key@a> AS k, <key@a> AS j, <agg@a> FROM a GROUP BY <sets> HAVING count(*) <> 2",
	"SELECT k, j, rank() OVER (PARTITION BY grouping(k) ORDER BY count(*)), k IS NULL FROM (SELECT <key@a> AS k, <key@a> AS j FROM a) a GROUP BY <sets>",
	"SELECT a.id, <over@a> OVER (ORDER BY <range@a>) FROM a",
	"SELECT a.id, <over@a> OVER (PARTITION BY a.ok ORDER BY <range@a>) FROM a",
	"SELECT a.id, <over@a> OVER (ORDER BY <any@a><dir> <frame>) FROM a",
	"SELECT a.id, <over@a> OVER w, nth_value(<any@a>, 2) OVER w, array_agg(a.id) OVER w FROM a WINDOW w AS (ORDER BY <any@a><dir>, a.id <rows>)",
	"SELECT a.id, a.i4 IS DISTINCT FROM 7 OR (SELECT <bool> FROM b WHERE b.id = a.i4 OR a.i4 <> 7) FROM a",
	"SELECT a.id, CASE WHEN a.i2 = 3 THEN (SELECT <any@b> FROM b WHERE b.id % a.i2 = 0 AND b.id <= 3) END FROM a",
	"SELECT a.id, a.id < 3 AND (SELECT b.id FROM b WHERE b.id < a.id) = 1 OR <bool@a> FROM a",
	"SELECT a.id FROM a WHERE a.id = 2 AND (SELECT <bool> FROM b WHERE b.id < a.id)",
	"SELECT a.id, CASE WHEN a.i4 <> 0 THEN (SELECT max(b.id / a.i4) FROM b WHERE <bool>) END FROM a",
	`SELECT a.id, upper(<text@a> COLLATE "C") FROM a ORDER BY <text@a> COLLATE "C"<dir>, a.id`,
	`SELECT s.id FROM (SELECT a.id, <text@a> COLLATE "C" AS t FROM a ORDER BY 2, 1 LIMIT 12) s ORDER BY t || 'é'<dir>, id`,
	"SELECT DISTINCT ON (2) a.id, <key@a>, unnest(<arr@a>) FROM a ORDER BY 2, a.id",
	"SELECT a.id, to_jsonb(s), (s).x FROM a LEFT JOIN (SELECT b.id, <any@b> FROM b) s (id, x) ON s.id = a.i2",
	"SELECT a.id, u.* FROM a, unnest(<arr@a>) WITH ORDINALITY u WHERE <bool@a>",
	"SELECT u, count(*), <agg@a> FROM a, unnest(<arr@a>) u GROUP BY 1",
	"SELECT a.id, u.* FROM a LEFT JOIN regexp_split_to_table(<text@a>, '[ ,]') WITH ORDINALITY u ON <bool@a>",
	"SELECT a.id, jsonb_array_elements_text(<json@a> -> 'b') FROM a",
	"SELECT a.id, <text@a> FROM a ORDER BY 2<dir>, 1 LIMIT 5",
	"SELECT a.ok, min((<text@a>)::text), max((<text@a>)::text) FROM a GROUP BY 1",
	"SELECT a.id, s.v, s.v IS NULL FROM a LEFT JOIN (SELECT b.id, <any@b> AS v FROM b) s ON s.id = a.i2 ORDER BY 2<dir>, 1",
}
