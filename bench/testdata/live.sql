CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, region text NOT NULL, visits int NOT NULL);
CREATE TABLE products (id int PRIMARY KEY, category text NOT NULL);
CREATE TABLE orders (
  id bigint PRIMARY KEY, tenant int NOT NULL, customer int NOT NULL, product int NOT NULL, status text NOT NULL,
  quantity int NOT NULL, amount numeric(10,2) NOT NULL, created_at timestamptz NOT NULL
);
-- Indexes
CREATE INDEX ON orders (customer)
