-- Fills a table, indexes it, and joins it with itself.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 1200000)
INSERT INTO orders
SELECT n, n * 7919 % 200003, printf('item-%05d', n * 31 % 50021), n % 997 / 10.0 FROM counter;
CREATE INDEX by_customer ON orders(customer);
SELECT item, count(*), sum(price) FROM orders GROUP BY item ORDER BY 3 DESC LIMIT 3;
SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.item < b.item AND a.price < 40;
SELECT count(DISTINCT upper(item) || customer % 10) FROM orders;
