
-- A threshold with more digits than the column, on it, beside it and beyond its range.
SELECT id, price > (SELECT avg(price) FROM sale), price <= (SELECT avg(s.price) / 3 FROM sale s WHERE s.team = sale.team) FROM sale
SELECT t.id, x, budget > (SELECT x), budget >= (SELECT x), budget < (SELECT x), budget <= (SELECT x) FROM team t, unnest('{250.5,250.499,250.501,-12.25,-12.251,-12.249,0.001,-0.001,1e30,-1e30,NaN,Infinity,-Infinity,NULL}'::numeric[]) x
