-- case: totals
SELECT max(id), count(*), sum(amount), avg(amount), count(*) FILTER (WHERE status = 'refunded') FROM orders;

-- case: by-status
SELECT status, count(*), sum(amount), min(amount), max(amount) FROM orders GROUP BY 1 ORDER BY 1;

-- case: monthly-running-total
SELECT date_trunc('month', created_at), sum(amount), sum(sum(amount)) OVER (ORDER BY date_trunc('month', created_at))
FROM orders WHERE status <> 'refunded' GROUP BY 1 ORDER BY 1;

-- case: last-30-days
SELECT created_at::date, count(*), sum(amount) / sum(quantity) FROM orders WHERE created_at >= <now> - interval '30 days' GROUP BY 1 ORDER BY 1;

-- case: one-tenant
SELECT status, count(*), avg(amount) FROM orders WHERE tenant = <tenant> GROUP BY 1 ORDER BY 1;

-- case: region-and-category
SELECT c.region, p.category, sum(o.amount) FROM orders o JOIN customers c ON c.id = o.customer LEFT JOIN products p ON p.id = o.product
GROUP BY 1, 2 ORDER BY 1, 2;

-- case: top-customers
SELECT c.id, c.name, sum(o.amount) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY c.id HAVING count(*) > 5 ORDER BY 3 DESC, 1 LIMIT 10;

-- case: buyers
SELECT status, count(DISTINCT customer) FROM orders GROUP BY 1 ORDER BY 1;
