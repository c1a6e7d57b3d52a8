-- Less common forms of Spark SQL, each after the rows that Spark returns. `record.py forms.sql` writes those.

-- 0
SELECT status, day, count(*) FROM orders GROUP BY status, day GROUPING SETS ((status))

-- 0
SELECT status, items, count(*) FROM orders GROUP BY GROUPING SETS (ROLLUP(status, items), (items))

-- 0
SELECT status, items, count(*) FROM orders GROUP BY GROUPING SETS (CUBE(status, items), GROUPING SETS (status, ()))

-- 0
SELECT status, items FROM orders GROUP BY CUBE(status, items) HAVING grouping_id() = 1

-- 0
SELECT status, items FROM orders GROUP BY ROLLUP(status, items) HAVING grouping(items) = 0

-- 0
SELECT * FROM (SELECT day, status, amount FROM orders) PIVOT (CAST(avg(amount) AS DECIMAL(10, 2)) FOR status IN ('paid'))

-- 0
SELECT col1 FROM VALUES (1 AS a, 2 AS b), (3 AS a, 4 AS b) WHERE col2 > 2

-- 0
SELECT o.id FROM orders o CROSS JOIN customers c ON o.customer_id = c.id

-- 0
SELECT customer_id IN (SELECT id FROM customers), count(*) FROM orders GROUP BY customer_id IN (SELECT id FROM customers)

-- 0
SELECT * EXCEPT (address.zip, name) FROM customers

-- 0
SELECT id FROM orders WHERE placed_at >= TIMESTAMP_LTZ '2025-01-01 00:00:00' AND day > DATE 'epoch' AND day < DATE '2025-02'

-- 0
SELECT day + CAST(items AS INTERVAL DAY), day + INTERVAL -'-1' DAY, id >>> 2 FROM orders

-- 0
SELECT k, v FROM explode(map('a', 1, 'b', 2)) AS t(k, v)

-- 0
SELECT * FROM customers c, LATERAL (SELECT c.*)

-- 0
SELECT id, tag FROM customers, LATERAL (SELECT explode(tags) AS tag)

-- 0
SELECT IDENTIFIER('coal' || 'esce')(amount, 0) FROM IDENTIFIER(concat('ord', 'ers'))

-- 0
SELECT concat_ws('-', status, id) FROM orders ORDER BY `concat_ws(-, status, id)`

-- 0
SELECT p.plan FROM (SELECT from_json(name, schema_of_json('{"plan":"x"}')) AS p FROM customers)

-- 0
SELECT id FROM orders o WHERE EXISTS (SELECT count(*) FROM customers c WHERE c.id = o.id)

-- 0
SELECT x FROM (SELECT TRANSFORM(id, status) USING 'cat' AS (x STRING, y STRING) FROM orders)

-- 0
FROM orders |> WHERE status = 'paid' |> AGGREGATE count(*) AS n GROUP BY customer_id |> WHERE n > 1

-- 0
FROM orders o |> JOIN customers c ON o.customer_id = c.id |> WHERE o.items > 2 |> SELECT c.name |> ORDER BY name |> LIMIT 7

-- 0
FROM orders |> EXTEND items * 2 AS twice |> SET twice = twice + 1 |> DROP items |> AS t |> WHERE t.twice > 5

-- 0
SELECT status FROM orders |> UNION DISTINCT (SELECT country FROM customers)
