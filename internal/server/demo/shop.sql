CREATE TABLE customers (
  id serial PRIMARY KEY,
  name text NOT NULL,
  country char(2) NOT NULL,
  tier text NOT NULL DEFAULT 'basic'
);
CREATE TABLE products (
  id serial PRIMARY KEY,
  name text NOT NULL,
  category text NOT NULL,
  price numeric(8,2) NOT NULL CHECK (price >= 0)
);
CREATE TABLE orders (
  id serial PRIMARY KEY,
  customer_id int NOT NULL REFERENCES customers,
  product_id int NOT NULL REFERENCES products,
  quantity int NOT NULL,
  status text NOT NULL,
  placed_at timestamptz NOT NULL
);

INSERT INTO customers (name, country)
SELECT 'Customer ' || n, (ARRAY['US', 'DE', 'JP', 'BR', 'IN', 'FR', 'NG'])[1 + n * n % 13 % 7]
FROM generate_series(1, 2000) n;

INSERT INTO products (name, category, price)
SELECT style || ' ' || item, category, base * factor
FROM (VALUES ('green tea', 'drinks', 7.5), ('coffee', 'drinks', 12), ('kettle', 'kitchen', 39), ('pan', 'kitchen', 45),
             ('lamp', 'home', 29), ('blanket', 'home', 55), ('notebook', 'office', 4), ('pen', 'office', 2.5)) items (item, category, base),
     (VALUES ('Plain', 1), ('Classic', 1.3), ('Deluxe', 2.1)) styles (style, factor)
ORDER BY item, factor;

INSERT INTO orders (customer_id, product_id, quantity, status, placed_at)
SELECT 1 + n * 7919 % 2000, 1 + n * 31 % 101 % 24, 1 + n % 7 % 4,
       CASE WHEN n <= 500 THEN 'paid' ELSE 'delivered' END, now() - n * interval '10 minutes'
FROM generate_series(1, 50000) n;
