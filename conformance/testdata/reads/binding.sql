-- The cases in this file are model-written. They cover how names, clauses and query levels are resolved.

-- case: group-by-subquery
SELECT (SELECT c.country FROM customers c WHERE c.id = o.customer_id) AS k, count(*) FROM orders o GROUP BY (SELECT c.country FROM customers c WHERE c.id = o.customer_id);

-- case: group-correlated-on-key
SELECT customer_id, (SELECT name FROM customers c WHERE c.id = o.customer_id), sum(shipping) FROM orders o GROUP BY customer_id;

-- case: group-correlated-ungrouped
-- error: 42803
SELECT (SELECT name FROM customers c WHERE c.id = o.customer_id) FROM orders o GROUP BY status;

-- case: group-outer-aggregate
SELECT status, (SELECT count(*) FROM payments p WHERE p.order_id = max(o.id)) FROM orders o GROUP BY status;

-- case: group-expression-inside-larger
SELECT upper(name) || '!', count(*) FROM customers GROUP BY upper(name);

-- case: group-by-output-alias
SELECT price > 20 AS dear, count(*) FROM products GROUP BY dear ORDER BY count(*), dear;

-- case: group-by-set-function
SELECT unnest(tags), count(*) FROM products GROUP BY 1;

-- case: group-by-constant
SELECT 'all', count(*) FROM products WHERE false GROUP BY 1;

-- case: group-empty-set
SELECT count(*) FROM products WHERE false GROUP BY ();

-- case: group-having-alone
SELECT 1 FROM products HAVING count(*) > 1;

-- case: group-distinct-sets
SELECT status, customer_id, count(*) FROM orders GROUP BY DISTINCT ROLLUP (status, customer_id), ROLLUP (status);

-- case: group-by-aggregate
-- error: 42803
SELECT count(*) FROM products GROUP BY 1;

-- case: aggregate-in-where
-- error: 42803
SELECT id FROM products WHERE count(*) > 1;

-- case: aggregate-nested
-- error: 42803
SELECT max(count(*)) FROM products;

-- case: aggregate-distinct-varchar
SELECT string_agg(DISTINCT method, ',' ORDER BY method DESC) FROM payments;

-- case: aggregate-hypothetical
SELECT rank(15) WITHIN GROUP (ORDER BY price), dense_rank(20) WITHIN GROUP (ORDER BY price DESC), percent_rank(4) WITHIN GROUP (ORDER BY rating), cume_dist(15) WITHIN GROUP (ORDER BY price) FROM products;

-- case: aggregate-of-whole-row
SELECT c.id, json_agg(p ORDER BY p.id), count(p) FROM categories c LEFT JOIN (SELECT id, category_id FROM products) p ON p.category_id = c.id GROUP BY c.id;

-- case: whole-row
SELECT c::text, to_jsonb(c), (c).title FROM categories c;

-- case: window-in-where
-- error: 42P20
SELECT id FROM products WHERE row_number() OVER () = 1;

-- case: window-inherits
SELECT id, sum(price) OVER (w ORDER BY id), count(*) OVER w FROM products WINDOW w AS (PARTITION BY category_id);

-- case: window-in-order-by
SELECT id FROM products ORDER BY rank() OVER (ORDER BY price DESC), id;

-- case: order-by-ambiguous
-- error: 42702
SELECT id AS x, price AS x FROM products ORDER BY x;

-- case: order-by-position-out-of-range
-- error: 42P10
SELECT id FROM products ORDER BY 2;

-- case: order-by-output-over-input
SELECT -id AS id FROM products ORDER BY id;

-- case: order-by-json
-- error: 42883
SELECT to_json(id) FROM products ORDER BY 1;

-- case: distinct-order-not-selected
-- error: 42P10
SELECT DISTINCT category_id FROM products ORDER BY price;

-- case: distinct-on-mismatch
-- error: 42P10
SELECT DISTINCT ON (category_id) id FROM products ORDER BY price;

-- case: limit-forms
SELECT id FROM products ORDER BY id LIMIT (SELECT 2) OFFSET 1.6;

-- case: limit-null
SELECT id FROM products ORDER BY id LIMIT NULL OFFSET NULL;

-- case: limit-negative
-- error: 2201W
SELECT id FROM products LIMIT -1;

-- case: limit-column
-- error: 42P10
SELECT id FROM products LIMIT id;

-- case: join-full-using
SELECT * FROM (SELECT id, title FROM categories) a FULL JOIN (SELECT id, name FROM products) b USING (id);

-- case: join-natural
SELECT * FROM (SELECT order_id, qty FROM order_items) i NATURAL JOIN payments;

-- case: join-nested-alias
SELECT j.title, j.name FROM (categories c JOIN (SELECT category_id, name FROM products) p ON p.category_id = c.id) j;

-- case: join-nested-right
SELECT c.id, o.id, p.id FROM customers c LEFT JOIN (orders o JOIN payments p ON p.order_id = o.id) ON o.customer_id = c.id;

-- case: join-comma-then-right
SELECT k.id, c.id, o.id FROM categories k, customers c RIGHT JOIN orders o ON o.customer_id = c.id WHERE k.id < 3;

-- case: join-ambiguous
-- error: 42702
SELECT id FROM products, categories;

-- case: join-same-name-twice
-- error: 42712
SELECT 1 FROM products, products;

-- case: join-on-cannot-see-earlier
-- error: 42P01
SELECT 1 FROM products p, categories c JOIN orders o ON o.id = p.id;

-- case: from-hidden-name
-- error: 42P01
SELECT products.id FROM products p;

-- case: from-not-lateral
-- error: 42P01
SELECT 1 FROM products p, (SELECT p.id) s;

-- case: from-column-aliases
SELECT a, b, title FROM categories c (a, b);

-- case: from-rows-from
SELECT * FROM ROWS FROM (generate_series(1, 3), unnest(ARRAY['a', 'b'])) WITH ORDINALITY;

-- case: from-scalar-function
SELECT * FROM upper('a'), current_schema(), coalesce(NULL, 2) c;

-- case: from-record-definition
SELECT * FROM json_to_record('{"a": 1, "b": "x"}') AS r (a int, b text), jsonb_to_recordset('[{"c": 1.50}, {}]') AS (c numeric);

-- case: from-tablesample
SELECT count(*) FROM products TABLESAMPLE BERNOULLI (100), categories c TABLESAMPLE SYSTEM (100);

-- case: select-nothing
SELECT FROM categories;

-- case: table-command
TABLE categories;

-- case: sets-in-lockstep
SELECT generate_series(1, 2), generate_series(1, 3), unnest(ARRAY[generate_series(7, 8)]);

-- case: set-untyped-literals
SELECT NULL, '1' UNION ALL SELECT 1, 2.5 UNION ALL SELECT '3', NULL;

-- case: set-mismatch
-- error: 42804
SELECT 1 UNION SELECT 'a'::text;

-- case: set-with-limits
(SELECT id FROM products ORDER BY id LIMIT 2) UNION ALL (SELECT id FROM categories ORDER BY id DESC LIMIT 2) ORDER BY id DESC LIMIT 3;

-- case: set-order-by-expression
-- error: 0A000
SELECT 1 AS n UNION SELECT 2 ORDER BY n + 1;

-- case: values-sorted
VALUES (2, 'b'), (1.5, NULL), (NULL, 'c') ORDER BY 1 LIMIT 2;

-- case: cte-forward-reference
WITH RECURSIVE a AS (SELECT n + 1 AS n FROM b), b AS (SELECT 1 AS n) SELECT * FROM a;

-- case: cte-used-twice
WITH c (k) AS (SELECT id FROM categories) SELECT x.k, y.k FROM c x JOIN c y ON y.k = x.k + 8;

-- case: cte-in-subquery
SELECT id, (WITH o AS (SELECT * FROM orders WHERE customer_id = c.id) SELECT count(*) FROM o) FROM customers c;

-- case: cte-recursive-type-mismatch
-- error: 42804
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1::bigint FROM r WHERE n < 3) SELECT * FROM r;

-- case: subquery-row-compare
SELECT id FROM products WHERE (category_id, price) = (SELECT category_id, price FROM products WHERE id = 7);

-- case: subquery-row-in
SELECT id, (category_id, price) IN (SELECT category_id, max(price) FROM products GROUP BY 1) FROM products;

-- case: subquery-too-wide
-- error: 42601
SELECT 1 IN (SELECT 1, 2);

-- case: subquery-names
SELECT (SELECT max(id) FROM products), EXISTS (SELECT 1), ARRAY(SELECT 1), (SELECT 1)::text, current_date - current_date, ROW(1, 'a');
