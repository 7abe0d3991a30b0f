-- The cases in this file are model-written.
-- case: clinic-whole-tables
SELECT * FROM clinic.staff ORDER BY id;
SELECT * FROM clinic.visits ORDER BY id;
TABLE clinic.wards;
-- case: clinic-numeric-arithmetic
SELECT id, charge / 7, charge * 1.075, charge % 3, -charge, charge - 0.005, div(charge, 3) FROM clinic.visits ORDER BY id;
SELECT id, salary / 12, salary / fte, salary * fte, round(salary / 52 / 37.5, 2), trunc(salary, -3), salary::bigint FROM clinic.staff ORDER BY id;
SELECT id, budget / 3, budget * budget, budget::numeric(9,1), budget::float8, budget::text, scale(budget), trim_scale(budget), min_scale(budget) FROM clinic.wards ORDER BY id;
SELECT id, ln(salary), log(salary), sqrt(salary), salary ^ 0.5, exp(fte::numeric), power(salary, 2), log(2, salary), cbrt(salary) FROM clinic.staff ORDER BY id;
SELECT id, "order" / 2, "order" % -2, "order"::numeric / 4, "order" * 1.0 / 3, abs("order"), gcd("order", 6), lcm("order", 4), "order" >> 1, "order" # 5 FROM clinic.visits ORDER BY id;
SELECT id, round(temp_c), ceil(temp_c), trunc(temp_c), sign(temp_c), temp_c::numeric, temp_c::real, temp_c::text, round(temp_c::numeric, 1), temp_c / 3 FROM clinic.visits ORDER BY id;
-- case: clinic-numeric-aggregates
SELECT sum(charge), avg(charge), min(charge), max(charge), stddev(charge), variance(charge), sum(cents), avg(cents), avg("order"), sum("order") FROM clinic.visits;
SELECT ward, sum(salary) / count(*), avg(salary)::numeric(10,3), sum(salary * 2) / nullif(sum(id), 0), stddev_pop(salary), var_samp(id), avg(fte), max(fte) FROM clinic.staff GROUP BY 1 ORDER BY 1;
SELECT bit_and("order"), bit_or("order"), bit_xor(id), every(cents > 0), count(DISTINCT charge), sum(DISTINCT charge), count(DISTINCT waited) FROM clinic.visits;
SELECT covar_pop(salary, id), covar_samp(salary, id), regr_intercept(salary, id), regr_r2(salary, id), regr_count(salary, id), regr_avgx(salary, id) FROM clinic.staff;
SELECT mode() WITHIN GROUP (ORDER BY level), mode() WITHIN GROUP (ORDER BY "order" DESC), percentile_cont(0.3) WITHIN GROUP (ORDER BY waited), percentile_disc(ARRAY[0, 0.5, 1]) WITHIN GROUP (ORDER BY arrived) FROM clinic.visits;
SELECT staff_id, percentile_cont(0.5) WITHIN GROUP (ORDER BY temp_c DESC) FILTER (WHERE id < 8), rank(2) WITHIN GROUP (ORDER BY "order") FROM clinic.visits GROUP BY 1 ORDER BY 1;
SELECT min(level), max(level), min(booked), max(left_at), min(remark), sum(waited), avg(waited), min(waited), avg(booked) FROM clinic.visits;
SELECT min(code), max(code), string_agg(code, '|' ORDER BY code), array_agg(code ORDER BY id), max(ARRAY[id, parent]) FROM clinic.wards;
SELECT string_agg(photo, '\x00' ORDER BY id), min(skills), max(shifts), count(DISTINCT profile), bool_or(on_call) FROM clinic.staff;
-- case: clinic-errors-at-run-time
-- error: 22003
SELECT cents + 1 FROM clinic.visits;
-- error: 22003
SELECT "order" + 1::smallint FROM clinic.visits;
-- error: 22003
SELECT "order" * 100000 FROM clinic.visits;
-- error: 22003
SELECT id::int FROM clinic.visits;
-- error: 22012
SELECT charge / "order" FROM clinic.visits;
-- error: 22012
SELECT temp_c / "order" FROM clinic.visits;
-- error: 22P02
SELECT remark::int FROM clinic.visits;
-- error: 2201F
SELECT sqrt(temp_c) FROM clinic.visits;
-- error: 2201E
SELECT ln(charge) FROM clinic.visits;
-- error: 22003
SELECT temp_c::int FROM clinic.visits;
-- error: 22003
SELECT charge::numeric(6,2) FROM clinic.visits;
-- error: 22P02
SELECT (profile ->> 'grade')::int FROM clinic.staff;
-- error: 22023
SELECT jsonb_array_length(profile) FROM clinic.staff;
-- error: 22003
SELECT abs(shifts[1]) FROM clinic.staff;
-- error: 22007
SELECT full_name::date FROM clinic.staff;
-- error: 22P02
SELECT remark::uuid FROM clinic.visits;
-- error: 22P02
SELECT remark::clinic.triage FROM clinic.visits;
-- error: 22P02
SELECT remark::jsonb FROM clinic.visits;
-- error: 22008
SELECT make_date(2023, 2, id + 25) FROM clinic.staff;
-- error: 21000
SELECT (SELECT id FROM clinic.visits v WHERE v.staff_id = s.id) FROM clinic.staff s;
-- error: 2201W
SELECT id FROM clinic.staff LIMIT -1;
-- error: 2201X
SELECT id FROM clinic.staff OFFSET -1;
-- error: 22014
SELECT ntile(0) OVER () FROM clinic.staff;
-- error: 2201B
SELECT id FROM clinic.visits WHERE remark ~ '(';
-- error: 22023
SELECT split_part(remark, ',', 0) FROM clinic.visits;
-- error: 22023
SELECT date_trunc('fortnight', arrived) FROM clinic.visits;
-- error: 22023
SELECT arrived AT TIME ZONE 'Mars/Olympus' FROM clinic.visits;
-- error: 0A000
SELECT extract(hour FROM hired) FROM clinic.staff;
-- error: 22003
SELECT percentile_cont(2) WITHIN GROUP (ORDER BY id) FROM clinic.staff;
-- error: 22003
SELECT sum(cents)::bigint FROM clinic.visits;
-- error: 2202E
SELECT array_agg(skills) FROM clinic.staff WHERE id IN (1, 5);
-- error: 22023 before 16, then 22004
SELECT json_object_agg(remark, id) FROM clinic.visits;
-- case: clinic-guards-prevent-errors
SELECT id, CASE WHEN remark ~ '^\d+$' THEN remark::int END, CASE WHEN "order" <> 0 THEN charge / "order" ELSE 0 END, coalesce(id, 1 / ("order" - "order")) FROM clinic.visits ORDER BY id;
SELECT remark::int + 1 FROM clinic.visits WHERE remark ~ '^[0-9]+$';
SELECT id FROM clinic.visits WHERE "order" <> 0 AND 10 / "order" > 2 ORDER BY id;
SELECT id FROM clinic.visits WHERE "order" = 0 OR 10 / "order" > 2 ORDER BY id;
SELECT sum(10 / "order") FILTER (WHERE "order" <> 0), sum(CASE WHEN "order" = 0 THEN 0 ELSE 10 % "order" END) FROM clinic.visits;
SELECT id, jsonb_array_length(profile) FROM clinic.staff WHERE jsonb_typeof(profile) = 'array';
SELECT staff_id, 100 / sum("order") FROM clinic.visits GROUP BY 1 HAVING sum("order") <> 0 ORDER BY 1;
SELECT EXISTS (SELECT 1 / "order" FROM clinic.visits), (SELECT count(*) FROM (SELECT 1 / "order" FROM clinic.visits) s);
-- case: clinic-errors-in-binding
-- error: 42702
SELECT id FROM clinic.staff, clinic.visits;
-- error: 42703
SELECT floor FROM clinic.wards;
-- error: 42P01
SELECT s.id FROM clinic.staff;
-- error: 42883
SELECT sum(full_name) FROM clinic.staff;
-- error: 42883
SELECT max(badge) FROM clinic.staff;
-- error: 42883
SELECT max(on_call) FROM clinic.staff;
-- error: 42883
SELECT DISTINCT raw FROM clinic.staff;
-- error: 42883
SELECT id FROM clinic.staff WHERE raw = '[]';
-- error: 42883
SELECT id FROM clinic.staff WHERE on_call = 1;
-- error: 42883
SELECT id FROM clinic.staff WHERE badge LIKE '0%';
-- error: 42883
SELECT id FROM clinic.visits WHERE level = remark;
-- error: 42803
SELECT id FROM clinic.staff WHERE count(*) > 1;
-- error: 42804
SELECT id FROM clinic.staff WHERE id;
-- error: 42804
SELECT coalesce(hired, 0) FROM clinic.staff;
-- error: 42804
SELECT id FROM clinic.staff UNION SELECT remark FROM clinic.visits;
-- error: 42803
SELECT ward, salary FROM clinic.staff GROUP BY ward;
-- error: 42P10
SELECT DISTINCT ward FROM clinic.staff ORDER BY id;
-- error: 42703
SELECT id + 1 AS n FROM clinic.staff ORDER BY n + 1;
-- error: 42883
SELECT ifnull(id, 0), strftime('%Y', hired) FROM clinic.staff;
-- case: clinic-later-versions
-- error: 42601 before 16
SELECT * FROM (SELECT 1);
-- error: 42601 before 16
SELECT 0x10, 1_000;
-- error: 42601 before 16
SELECT count(*), max(id) + 0b11 FROM clinic.staff WHERE salary > 1_000.5;
-- error: 42883 before 16
SELECT any_value(id) FROM clinic.staff WHERE id = 1;
-- error: 22P02 before 16
SELECT ('0x' || id)::int FROM clinic.staff;
SELECT id AS x0b1_0, '0x10 1_000' FROM clinic.staff;
-- case: clinic-dates
SELECT id, hired + 1, hired - interval '1 year', hired + time '10:00', date '2024-06-01' - hired, age(timestamp '2025-03-31', hired), hired::timestamptz, isfinite(hired) FROM clinic.staff ORDER BY id;
SELECT id, extract(epoch FROM hired), extract(quarter FROM hired), extract(century FROM hired), extract(decade FROM hired), extract(julian FROM hired), date_part('week', hired), date_part('epoch', hired) FROM clinic.staff ORDER BY id;
SELECT id, (date_trunc('month', hired) + interval '1 month - 1 day')::date, date_trunc('year', hired)::date, hired - extract(dow FROM hired)::int, to_char(hired, 'FMDay, FMDDth "of" FMMonth YYYY, Q WW DDD J') FROM clinic.staff ORDER BY id;
SELECT id, left_at - arrived, extract(epoch FROM left_at - arrived) / 3600, justify_interval(left_at - arrived), age(left_at, arrived), left_at::time, left_at::timestamp(0), arrived::timetz FROM clinic.visits ORDER BY id;
SELECT id, waited * 2.5, waited / 7, -waited, justify_hours(waited), justify_days(waited), extract(epoch FROM waited), extract(day FROM waited), date_trunc('hour', waited), to_char(waited, 'HH24:MI:SS'), waited > '1 day' FROM clinic.visits ORDER BY id;
SELECT id, arrived + waited, left_at - waited, booked + waited, booked - time '12:00', extract(minute FROM booked), booked::interval, arrived + "order" * interval '1 day', make_interval(days => "order"), ("order" || ' hours')::interval FROM clinic.visits ORDER BY id;
SELECT id, (arrived, left_at) OVERLAPS (date '2024-01-01', date '2024-03-15'), date_bin('7 days', arrived, '2001-01-01'), to_char(arrived, 'HH12:MI:SS.MS AM TZ OF'), date_trunc('milliseconds', arrived), greatest(arrived, left_at) FROM clinic.visits ORDER BY id;
SELECT waited, count(*) FROM clinic.visits WHERE id <> 6 GROUP BY 1 ORDER BY 1;
-- error: 22008
SELECT to_timestamp('2024-13-01', 'YYYY-MM-DD');
SELECT to_timestamp(cents / 7.0), make_timestamp(2024, 2, 29, 1, 2, "order"), make_time(1, 2, temp_c) FROM clinic.visits WHERE id < 4 ORDER BY id;
SELECT id FROM clinic.visits WHERE arrived < 'infinity' AND left_at > '-infinity' AND arrived::date <> 'epoch' AND arrived < now() - interval '1 day' AND left_at < current_date ORDER BY id;
-- case: clinic-zones
SET TIME ZONE 'Australia/Lord_Howe';
SELECT id, arrived, arrived::date, arrived::text, left_at::timestamptz, date_trunc('day', arrived), date_trunc('week', arrived), extract(hour FROM arrived), extract(timezone FROM arrived), arrived + interval '6 months', to_json(arrived) FROM clinic.visits ORDER BY id;
SET TIME ZONE 'Europe/London';
SELECT id, date_trunc('hour', arrived), date_trunc('day', arrived, 'Asia/Kathmandu'), arrived AT TIME ZONE 'UTC' AT TIME ZONE 'America/Sao_Paulo', left_at::timestamptz, timezone('+05:30', arrived), arrived AT TIME ZONE interval '-8 hours', age(arrived, '2020-01-01') FROM clinic.visits ORDER BY id;
SET TIME ZONE -3.5;
SELECT arrived::date, count(*), min(arrived), array_agg(arrived ORDER BY id) FROM clinic.visits GROUP BY 1 ORDER BY 1;
SET datestyle = 'SQL, DMY';
SET intervalstyle = iso_8601;
SELECT id, arrived, left_at::text, waited, waited::text, concat(arrived::date) FROM clinic.visits WHERE arrived > '02/01/2024' ORDER BY id;
-- case: clinic-calendar-series
SELECT d::date, count(v.id), coalesce(sum(v.charge), 0) FROM generate_series(date '2023-10-01', date '2024-04-01', interval '1 month') d LEFT JOIN clinic.visits v ON date_trunc('month', v.arrived) = d GROUP BY 1 ORDER BY 1;
SELECT d FROM generate_series((SELECT min(left_at) FROM clinic.visits WHERE id < 4), (SELECT max(left_at) FROM clinic.visits WHERE id < 4), '1 day') d ORDER BY 1;
SELECT s.id, g FROM clinic.staff s, generate_series(s.id, 1, -2) g ORDER BY 1, 2;
SELECT generate_series(0, 1, 0.25), generate_series(1, 3);
SELECT id, generate_series(1, "order") FROM clinic.visits WHERE id < 6 ORDER BY 1, 2 LIMIT 6;
-- case: clinic-strings
SELECT id, upper(full_name), lower(full_name), initcap(full_name), reverse(full_name), length(full_name), bit_length(full_name), ascii(full_name), md5(full_name), quote_literal(full_name), quote_ident(full_name) FROM clinic.staff ORDER BY id;
SELECT id, lpad(full_name, 5, 'xy'), rpad(full_name, 20, '-='), left(full_name, id - 3), right(full_name, id - 3), substr(full_name, id - 2, 3), overlay(full_name PLACING '**' FROM 2 FOR 3), repeat(left(full_name, 1), id - 2), strpos(full_name, ''), starts_with(full_name, 'dr') FROM clinic.staff ORDER BY id;
SELECT id, trim(remark), rtrim(remark, '\c'), replace(remark, '', 'x'), translate(remark, 'aeÜ', '4'), split_part(remark, ',', 3), split_part(remark, '', 1), string_to_array(remark, ',', ''), chr(id::int + 200), to_hex(cents) FROM clinic.visits WHERE id < 10 ORDER BY id;
SELECT id, format('%-8s|%5s|%I|%L|%1$s', level, "order", coalesce(remark, 'none'), booked), concat(charge, temp_c, waited, arrived), concat_ws(', ', level, NULL, cents), id || ':' || level || charge, quote_nullable(remark) FROM clinic.visits ORDER BY id;
SELECT id, code || '|', code::text, code::varchar(2), length(code), upper(code), code = 'ER ', code < 'ER!', code LIKE 'ER', code ~ 'R$', lpad(code, 6, '*'), code IN ('icu', 'MAIN'), nullif(code, ''), coalesce(code, 'x'), to_json(code) FROM clinic.wards ORDER BY wards.code;
SELECT id, encode(photo, 'hex'), encode(photo, 'base64'), encode(photo, 'escape'), length(photo), photo || '\x01', substring(photo FROM 2), md5(photo), sha256(photo), photo::text, convert_to(full_name, 'UTF8'), position('\xff' IN photo) FROM clinic.staff ORDER BY photo, id;
SELECT id, to_char(charge, 'FM999G999G990D00'), to_char(cents, '9999999PR'), to_char(temp_c, 'S990.9'), to_char("order", 'RN'), to_char(charge, 'L9999.99'), to_char(charge, '9.99EEEE') FROM clinic.visits ORDER BY id;
SELECT to_number('1,234.50-', '9G999D99S'), normalize('é', NFD) IS NFC NORMALIZED, U&'\00e9', E'\x41\101', $$a'b$$, unistr('\0041'), pg_size_pretty(123456789::bigint), num_nulls(1, NULL), parse_ident('a."B"');
-- case: clinic-patterns
SELECT id, remark LIKE '%\\', remark ILIKE '%ÜBER%', remark NOT LIKE '_%', remark LIKE '%one_line%', remark SIMILAR TO '%[0-9]{2,}%', remark ~ 'one.line', remark ~* '\mb\d\M', remark !~* '^\s', remark LIKE '%' || "order" || '%', remark ^@ 'see' FROM clinic.visits ORDER BY id;
SELECT id, regexp_replace(remark, '\s+', ' ', 'g'), regexp_replace(remark, '(\d+)', '<\1\&>'), regexp_replace(remark, '^', '>', 'gn'), regexp_replace(remark, '[[:alpha:]]*?', '-'), regexp_match(remark, '(\w)(\d+)(x)?'), substring(remark FROM '\d+'), substring(remark SIMILAR '%#"[0-9]+#"' ESCAPE '#') FROM clinic.visits ORDER BY id;
SELECT id, regexp_split_to_array(remark, '[ ,;]+'), regexp_count(remark, '[a-e]'), regexp_instr(remark, '\d'), regexp_substr(remark, '\w+', 1, 2), regexp_like(remark, 'BP(?= )') FROM clinic.visits ORDER BY id;
SELECT id, m[1], n FROM clinic.visits, regexp_matches(remark, '([a-z])(\d+)', 'gi') WITH ORDINALITY t (m, n) ORDER BY id, n;
SELECT w, count(*) FROM clinic.visits, regexp_split_to_table(lower(remark), '\W+') w GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 6;
SELECT id, string_to_table(remark, ',') FROM clinic.visits WHERE id IN (3, 4, 8);
SELECT id FROM clinic.staff WHERE full_name ILIKE '%STRASSE%' OR full_name ILIKE '%iz%' OR full_name NOT LIKE ALL (ARRAY['%a%', '%n%']) ORDER BY id;
-- case: clinic-json
SELECT id, profile -> 'pay', profile #>> '{pay,bonus}', profile -> -1, profile ->> 1, profile['langs'][0], profile ? 'two', profile ?| ARRAY['ok', 'x'], profile ?& '{grade,pay}', profile @> '{"langs": ["en"]}', '1' <@ profile, jsonb_typeof(profile -> 'grade') FROM clinic.staff ORDER BY profile, id;
SELECT id, raw -> 'a', raw ->> 'b', raw #> '{a,1}', raw::jsonb, raw::text, json_typeof(raw), raw #>> '{}', json_strip_nulls(raw) FROM clinic.staff ORDER BY id;
SELECT id, profile - 'pay', profile #- '{langs,0}', profile || '{"n": 1}', jsonb_set(profile, '{pay,x}', to_jsonb(salary)), jsonb_insert(profile, '{langs,0}', '"x"'), jsonb_strip_nulls(profile), jsonb_pretty(profile), (profile -> 'pay' -> 'bonus')::numeric FROM clinic.staff WHERE jsonb_typeof(profile) = 'object' ORDER BY id;
SELECT id, e.key, e.value, t.value FROM clinic.staff, jsonb_each(profile) e JOIN LATERAL jsonb_each_text(profile) t USING (key) WHERE id IN (1, 6) ORDER BY 1, 2;
SELECT l, count(*) FROM clinic.staff s CROSS JOIN LATERAL jsonb_array_elements_text(s.profile -> 'langs') l GROUP BY l ORDER BY l;
SELECT id, jsonb_path_query_array(profile, '$.langs[*] ? (@ starts with "e")'), profile @? '$.pay.bonus ? (@ > 0)', profile @@ '$.grade > 3', jsonb_path_query_first(profile, '$.*.bonus') FROM clinic.staff ORDER BY id;
SELECT row_to_json(v), to_jsonb(v) - 'remark' FROM clinic.visits v ORDER BY id;
SELECT json_agg(s ORDER BY id), jsonb_agg(s.* ORDER BY id DESC) FROM clinic.staff s;
SELECT jsonb_object_agg(code, budget), json_object_agg(id, "Floor" ORDER BY id), json_build_array(count(*), avg(id), NULL, true), array_to_json(array_agg(parent ORDER BY id)) FROM clinic.wards;
SELECT w.id, coalesce(jsonb_agg(jsonb_build_object('n', s.full_name, 'at', s.hired) ORDER BY s.id) FILTER (WHERE s.id IS NOT NULL), '[]'), json_agg(s ORDER BY s.id) FROM clinic.wards w LEFT JOIN clinic.staff s ON s.ward = w.id GROUP BY 1 ORDER BY 1;
SELECT coalesce(json_agg(t), '[]') FROM (SELECT id, level FROM clinic.visits ORDER BY arrived DESC LIMIT 4) t;
SELECT * FROM jsonb_to_recordset('[{"a": 1, "b": "x"}, {"a": "2"}]') AS r (a int, b text) JOIN clinic.wards w ON w.id = r.a ORDER BY a;
SELECT id, r.* FROM clinic.staff, jsonb_to_record(profile) r (grade numeric, langs text[]) WHERE id IN (1, 2, 6) ORDER BY id;
SELECT profile -> 'grade', count(*) FROM clinic.staff GROUP BY 1 ORDER BY 1;
SELECT jsonb_object_keys(profile) k FROM clinic.staff WHERE id = 1 ORDER BY k;
-- case: clinic-arrays
SELECT id, skills[1], skills[2:], shifts[:2], cardinality(skills), array_length(shifts, 1), array_dims(shifts), array_position(skills, 'triage'), array_positions(shifts, 7::smallint), array_remove(skills, NULL), array_replace(skills, 'triage', 'T'), array_to_string(skills, '/', '?') FROM clinic.staff ORDER BY shifts, id;
SELECT id, skills @> '{triage}', skills && ARRAY['X-ray', 'z'], skills <@ '{triage,X-ray}', 3 = ANY (shifts), 3 <> ALL (shifts), 2 < ALL (shifts), skills || 'z'::text, 0::smallint || shifts, shifts::int[] || ARRAY[id], skills = '{}', shifts::text[] FROM clinic.staff ORDER BY id;
SELECT s.id, u.* FROM clinic.staff s LEFT JOIN LATERAL unnest(s.skills, s.shifts) WITH ORDINALITY u (skill, shift, n) ON true ORDER BY 1, n;
SELECT unnest(skills) AS skill, count(*) FROM clinic.staff GROUP BY 1 ORDER BY 1;
SELECT id, (SELECT sum(x) FROM unnest(shifts) x), ARRAY(SELECT DISTINCT x FROM unnest(shifts) x ORDER BY 1), ARRAY(SELECT upper(x) FROM unnest(skills) x) FROM clinic.staff ORDER BY id;
SELECT staff_id, (array_agg(level ORDER BY arrived DESC))[1], array_agg(DISTINCT level), array_agg(charge ORDER BY id), array_agg(waited ORDER BY id), array_agg(ARRAY[id, "order"] ORDER BY id) FROM clinic.visits GROUP BY 1 ORDER BY 1;
SELECT id FROM clinic.visits WHERE level = ANY ('{soon,Critical}') AND id <> ALL (ARRAY(SELECT boss FROM clinic.staff WHERE boss > 2)) ORDER BY array_position(ARRAY[9, 2, 3]::bigint[], id), id;
SELECT enum_range(NULL::clinic.triage), enum_first(level), enum_range(level, NULL), level::text < 'soon', level < 'soon' FROM clinic.visits WHERE id = 2;
SELECT l, count(v.id) FROM unnest(enum_range(NULL::clinic.triage)) l LEFT JOIN clinic.visits v ON v.level = l GROUP BY l ORDER BY l DESC;
-- case: clinic-windows
SELECT id, sum(charge) OVER w, avg(charge) OVER w, min(level) OVER w, count(remark) OVER w, array_agg(id) OVER w, string_agg(level::text, '>') OVER w FROM clinic.visits WINDOW w AS (PARTITION BY staff_id ORDER BY arrived) ORDER BY id;
SELECT id, avg(charge) OVER w, max(charge) OVER w, sum(waited) OVER w, stddev(cents) OVER w, bool_and(cents > 10) OVER w, jsonb_agg(id) OVER w FROM clinic.visits WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) ORDER BY id;
SELECT id, lag(charge, 1, 0) OVER w, charge - lag(charge) OVER w, lead(level) OVER w, lag(id, -1) OVER w, lag(id, "order") OVER w, first_value(remark) OVER w, last_value(waited) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM clinic.visits WINDOW w AS (ORDER BY arrived) ORDER BY id;
SELECT id, count(*) OVER (ORDER BY charge RANGE BETWEEN 10 PRECEDING AND 70.5 FOLLOWING), count(*) OVER (ORDER BY temp_c DESC RANGE 1.5 PRECEDING), sum(id) OVER (ORDER BY "order" NULLS FIRST RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE TIES) FROM clinic.visits ORDER BY id;
SELECT id, sum(salary) OVER (ORDER BY hired RANGE BETWEEN '2 years' PRECEDING AND CURRENT ROW), salary / sum(salary) OVER (), count(*) FILTER (WHERE on_call) OVER (ORDER BY id DESC) FROM clinic.staff ORDER BY id;
SELECT id, count(*) OVER (ORDER BY left_at RANGE BETWEEN '1 month' PRECEDING AND '1 month' FOLLOWING), count(*) OVER (ORDER BY booked RANGE '2 hours' PRECEDING), count(*) OVER (ORDER BY waited RANGE '1 day' PRECEDING) FROM clinic.visits ORDER BY id;
SELECT level, sum(cents), rank() OVER (ORDER BY sum(cents) DESC), sum(sum(cents)) OVER (ORDER BY level), dense_rank() OVER (PARTITION BY grouping(level) ORDER BY count(*)) FROM clinic.visits GROUP BY ROLLUP (level) ORDER BY 1, 2;
SELECT min(id), max(id), count(*) FROM (SELECT id, id - row_number() OVER (ORDER BY id) AS island FROM clinic.visits WHERE level <> 'urgent') s GROUP BY island ORDER BY 1;
SELECT DISTINCT staff_id, first_value(id) OVER (PARTITION BY staff_id ORDER BY charge DESC), count(*) OVER () FROM clinic.visits ORDER BY 1 LIMIT 3;
SELECT id, dense_rank() OVER (ORDER BY charge), rank() OVER (ORDER BY waited), count(*) OVER (PARTITION BY charge), ntile(4) OVER (ORDER BY level DESC, id) FROM clinic.visits ORDER BY row_number() OVER (ORDER BY remark, id);
-- case: clinic-joins
SELECT * FROM (SELECT id, ward FROM clinic.staff) s FULL JOIN (SELECT id AS ward, code FROM clinic.wards) w USING (ward) ORDER BY 1, 2;
SELECT * FROM clinic.wards NATURAL LEFT JOIN (SELECT id, full_name FROM clinic.staff) s ORDER BY 1;
SELECT a.id, b.id FROM clinic.visits a JOIN clinic.visits b ON a.charge = b.charge AND a.id < b.id OR a.waited = b.waited AND a.id > b.id ORDER BY 1, 2;
SELECT a.id, b.id FROM clinic.visits a FULL JOIN clinic.visits b ON a.charge = b.cents / 100 AND a.id <> b.id ORDER BY 1, 2;
SELECT w.id, s.id, v.id FROM clinic.wards w LEFT JOIN (clinic.staff s JOIN clinic.visits v ON v.staff_id = s.id AND v.level > 'soon') ON s.ward = w.id ORDER BY 1, 2, 3;
SELECT s.id, w.id FROM clinic.staff s LEFT JOIN clinic.wards w ON w.id = ANY (s.shifts) AND EXISTS (SELECT FROM clinic.visits v WHERE v.staff_id = s.id AND v."order" = w.id) ORDER BY 1, 2;
SELECT s.id, v.id FROM clinic.staff s LEFT JOIN clinic.visits v ON v.id = (SELECT id FROM clinic.visits WHERE staff_id = s.id ORDER BY charge DESC, id LIMIT 1) ORDER BY 1;
SELECT s.id, x.* FROM clinic.staff s, LATERAL (VALUES ('pay', s.salary), ('fte', s.fte::numeric)) x (k, v) ORDER BY 1, 2;
SELECT s.id, a.y, b.z FROM clinic.staff s, LATERAL (SELECT s.salary / 12 AS y) a, LATERAL (SELECT round(a.y) + s.id AS z WHERE a.y > 1) b ORDER BY 1;
SELECT s.id, t.* FROM clinic.staff s LEFT JOIN LATERAL (SELECT level, sum(charge), rank() OVER (ORDER BY level) FROM clinic.visits WHERE staff_id <= s.id GROUP BY level ORDER BY 2 DESC OFFSET 1 LIMIT 2) t ON t.rank > 1 ORDER BY 1, 2;
SELECT s.id, t.* FROM clinic.staff s JOIN LATERAL (SELECT id FROM clinic.visits WHERE staff_id = s.id UNION SELECT s.boss) t ON true ORDER BY 1, 2;
SELECT s.id, t.id FROM clinic.staff s, LATERAL (SELECT id FROM clinic.visits ORDER BY id LIMIT s.ward) t ORDER BY 1, 2;
SELECT a.id, b.id FROM clinic.staff a JOIN clinic.staff b ON a.boss IS NOT DISTINCT FROM b.ward - 1 ORDER BY 1, 2;
-- case: clinic-subqueries
SELECT id, (ward, boss) IN (SELECT id, parent FROM clinic.wards), (ward, boss) NOT IN (SELECT id, parent FROM clinic.wards), salary >= ALL (SELECT salary FROM clinic.staff o WHERE o.ward = s.ward), ward <> ANY (SELECT parent FROM clinic.wards) FROM clinic.staff s ORDER BY id;
SELECT id FROM clinic.visits v WHERE charge > (SELECT avg(charge) FROM clinic.visits WHERE staff_id = v.staff_id) ORDER BY id;
SELECT id FROM clinic.visits WHERE (staff_id, arrived) = (SELECT staff_id, max(arrived) FROM clinic.visits GROUP BY 1 ORDER BY 1 LIMIT 1);
SELECT ward, (SELECT code FROM clinic.wards WHERE id = ward), (SELECT count(*) FROM clinic.visits WHERE staff_id <= max(s.id)) FROM clinic.staff s GROUP BY ward HAVING count(*) >= (SELECT 1) ORDER BY 1;
SELECT id FROM clinic.wards w WHERE NOT EXISTS (SELECT FROM clinic.staff s WHERE s.ward = w.id AND NOT EXISTS (SELECT FROM clinic.visits v WHERE v.staff_id = s.id AND v."order" >= w."Floor")) ORDER BY (SELECT count(*) FROM clinic.staff WHERE ward = w.id), id;
SELECT id, (WITH mine AS (SELECT * FROM clinic.visits WHERE staff_id = s.id) SELECT string_agg(id::text, ',' ORDER BY id) FROM mine) FROM clinic.staff s ORDER BY id;
SELECT id FROM clinic.visits WHERE charge IN (SELECT cents / 100 FROM clinic.visits) ORDER BY id LIMIT (SELECT count(*) FROM clinic.wards) OFFSET NULL;
(SELECT level, "order" FROM clinic.visits ORDER BY id LIMIT 6) INTERSECT ALL (SELECT level, "order" FROM clinic.visits) EXCEPT SELECT 'soon', 2 ORDER BY 1 DESC, 2;
SELECT hired FROM clinic.staff UNION SELECT left_at FROM clinic.visits UNION SELECT NULL ORDER BY 1;
SELECT code FROM clinic.wards UNION SELECT full_name FROM clinic.staff ORDER BY 1;
SELECT DISTINCT ON (level, staff_id IS NULL) level, charge FROM clinic.visits ORDER BY level DESC, staff_id IS NULL, charge DESC NULLS LAST OFFSET 1;
SELECT staff_id, level, grouping(level, staff_id), avg(charge), string_agg(id::text, '' ORDER BY id), count(DISTINCT "order") FROM clinic.visits GROUP BY CUBE (1, 2) HAVING count(*) > 1 ORDER BY 3, 1, 2;
SELECT extract(year FROM arrived), coalesce(level::text, 'all'), count(*) FROM clinic.visits WHERE false GROUP BY ROLLUP (1, level);
SELECT FROM clinic.wards;
SELECT 1 FROM clinic.wards HAVING true;
-- case: clinic-recursion
WITH RECURSIVE chain AS (SELECT id, ARRAY[id] AS path, full_name::text AS names, salary::numeric AS cost FROM clinic.staff WHERE boss IS NULL UNION ALL SELECT s.id, path || s.id, names || '/' || s.full_name, cost + coalesce(s.salary, 0) / 2 FROM chain c JOIN clinic.staff s ON s.boss = c.id WHERE s.id <> ALL (path)) SELECT * FROM chain ORDER BY path;
WITH RECURSIVE days (d) AS (VALUES (date '2024-02-27') UNION ALL SELECT d + 1 FROM days WHERE d < '2024-03-02') SELECT d, (SELECT count(*) FROM clinic.visits WHERE arrived::date = d) FROM days ORDER BY 1;
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 3;
WITH RECURSIVE f (a, b) AS (SELECT 0::numeric, 1::numeric UNION SELECT b, a + b FROM f WHERE b < 1e40) SELECT max(b), count(*) FROM f;
WITH RECURSIVE up AS (SELECT id, parent FROM clinic.wards WHERE id = 4 UNION ALL SELECT w.id, w.parent FROM up, LATERAL (SELECT * FROM clinic.wards WHERE id = up.parent LIMIT 1) w) SELECT * FROM up ORDER BY 1;
SELECT id, (WITH RECURSIVE up AS (SELECT s.boss AS id UNION SELECT boss FROM clinic.staff JOIN up USING (id)) SELECT count(id) FROM up) FROM clinic.staff s ORDER BY 1;
-- case: clinic-search-and-cycle
WITH RECURSIVE t AS (SELECT id, boss FROM clinic.staff WHERE boss IS NULL UNION ALL SELECT s.id, s.boss FROM clinic.staff s JOIN t ON s.boss = t.id) SEARCH DEPTH FIRST BY id SET place SELECT * FROM t ORDER BY place;
WITH RECURSIVE t AS (SELECT id, boss FROM clinic.staff WHERE boss IS NULL UNION ALL SELECT s.id, s.boss FROM clinic.staff s JOIN t ON s.boss = t.id) SEARCH BREADTH FIRST BY boss, id SET place SELECT * FROM t ORDER BY place;
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n * 2 % 7 FROM r) CYCLE n SET looped USING path SELECT * FROM r ORDER BY path;
-- case: clinic-rows
SELECT ROW(id, code, budget), (id, code)::text, (parent, "Floor") < (1, 2), w IS NOT NULL, (w).code, w::text FROM clinic.wards w ORDER BY (parent, id);
SELECT count(DISTINCT (level, charge)), array_agg((id, level::text) ORDER BY id) FROM clinic.visits;
SELECT pg_typeof(charge / 2), pg_typeof(level)::text, pg_typeof("order" + cents), pg_typeof(arrived - left_at) FROM clinic.visits LIMIT 1;
-- case: clinic-whole-row-result
SELECT w FROM clinic.wards w ORDER BY id;
-- case: clinic-view
SELECT * FROM clinic.workload ORDER BY worst DESC NULLS LAST, id;
SELECT count(s), count(s.*), count(DISTINCT s) FROM clinic.wards w LEFT JOIN clinic.workload s ON s.id = w.id;
