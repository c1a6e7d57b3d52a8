-- Less common forms of Spark SQL, each after the rows that Spark returns. `record.py forms.sql` writes those.

-- 3
SELECT status, day, count(*) FROM orders GROUP BY status, day GROUPING SETS ((status))

-- 24
SELECT status, items, count(*) FROM orders GROUP BY GROUPING SETS (ROLLUP(status, items), (items))

-- 28
SELECT status, items, count(*) FROM orders GROUP BY GROUPING SETS (CUBE(status, items), GROUPING SETS (status, ()))

-- 3
SELECT status, items FROM orders GROUP BY CUBE(status, items) HAVING grouping_id() = 1

-- 15
SELECT status, items FROM orders GROUP BY ROLLUP(status, items) HAVING grouping(items) = 0

-- 58
SELECT * FROM (SELECT day, status, amount FROM orders) PIVOT (CAST(avg(amount) AS DECIMAL(10, 2)) FOR status IN ('paid'))

-- 1
SELECT col1 FROM VALUES (1 AS a, 2 AS b), (3 AS a, 4 AS b) WHERE col2 > 2

-- 76
SELECT o.id FROM orders o CROSS JOIN customers c ON o.customer_id = c.id

-- 2
SELECT customer_id IN (SELECT id FROM customers), count(*) FROM orders GROUP BY customer_id IN (SELECT id FROM customers)

-- 24
SELECT * EXCEPT (address.zip, name) FROM customers

-- 26
SELECT id FROM orders WHERE placed_at >= TIMESTAMP_LTZ '2025-01-01 00:00:00' AND day > DATE 'epoch' AND day < DATE '2025-02'

-- 90
SELECT day + CAST(items AS INTERVAL DAY), day + INTERVAL -'-1' DAY, id >>> 2 FROM orders

-- 2
SELECT k, v FROM explode(map('a', 1, 'b', 2)) AS t(k, v)

-- 24
SELECT * FROM customers c, LATERAL (SELECT c.*)

-- 34
SELECT id, tag FROM customers, LATERAL (SELECT explode(tags) AS tag)

-- 90
SELECT IDENTIFIER('coal' || 'esce')(amount, 0) FROM IDENTIFIER(concat('ord', 'ers'))

-- 90
SELECT concat_ws('-', status, id) FROM orders ORDER BY `concat_ws(-, status, id)`

-- 24
SELECT p.plan FROM (SELECT from_json(name, schema_of_json('{"plan":"x"}')) AS p FROM customers)

-- 90
SELECT id FROM orders o WHERE EXISTS (SELECT count(*) FROM customers c WHERE c.id = o.id)

-- 90
SELECT x FROM (SELECT TRANSFORM(id, status) USING 'cat' AS (x STRING, y STRING) FROM orders)

-- 15
FROM orders |> WHERE status = 'paid' |> AGGREGATE count(*) AS n GROUP BY customer_id |> WHERE n > 1

-- 7
FROM orders o |> JOIN customers c ON o.customer_id = c.id |> WHERE o.items > 2 |> SELECT c.name |> ORDER BY name |> LIMIT 7

-- 35
FROM orders |> EXTEND items * 2 AS twice |> SET twice = twice + 1 |> DROP items |> AS t |> WHERE t.twice > 5

-- 7
SELECT status FROM orders |> UNION DISTINCT (SELECT country FROM customers)
