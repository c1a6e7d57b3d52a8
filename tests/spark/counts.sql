-- Each query follows the number of rows that Spark gave for it on the two files here. record.py writes the numbers.

-- 25
SELECT * FROM orders WHERE amount BETWEEN 50 AND 200 AND status <> 'void'

-- 14
select * from ORDERS where `Status` = "paid" and not (ITEMS > 1 or amount < 100)

-- 61
SELECT * FROM orders WHERE items IN (1, 5) OR items IS NULL

-- 0
SELECT * FROM orders WHERE items NOT IN (1, NULL)

-- 13
SELECT * FROM orders WHERE items <=> NULL

-- 45
SELECT * FROM orders WHERE items IS DISTINCT FROM 1 AND (amount > 99) IS NOT FALSE

-- 20
SELECT * FROM orders WHERE (status, items) IN (('paid', 1L), ('open', 2L))

-- 39
SELECT * FROM orders WHERE id % 7 == 3 OR id DIV 10 = 4 OR id & 24 = 24 OR shiftleft(id, 1) = 2

-- 34
SELECT * FROM orders WHERE amount * (1 - 0.1) > 150.5D AND id < 80L AND items != 2Y

-- 29
SELECT * FROM orders WHERE round(amount, -1) >= 200 AND floor(amount / 50) < 7 AND abs(-id) > ceil(amount / 20)

-- 46
SELECT * FROM orders WHERE CASE status WHEN 'paid' THEN amount WHEN 'open' THEN amount / 2 END > 100

-- 34
SELECT * FROM orders WHERE if(items > 1, 'many', 'one') = 'one' AND nvl(items, 0) + coalesce(nullif(id, 4), 0) > 20

-- 0
SELECT * FROM orders WHERE id > '45' AND CAST(amount AS INT) % 2 = 0 AND string(id) LIKE '_1'

-- 48
SELECT * FROM orders WHERE greatest(items, id % 4) = 3 OR least(items, id % 3) = 0

-- 26
SELECT * FROM orders WHERE day >= '2025-01-01' AND day < DATE '2025-01-01' + INTERVAL 1 MONTH

-- 24
SELECT * FROM orders WHERE day > date_sub('2025-02-01', 30) AND placed_at < TIMESTAMP '2025-02-01 12:00:00' - INTERVAL '1 12' DAY TO HOUR

-- 39
SELECT * FROM orders WHERE placed_at > TIMESTAMP '2024-12-01' + INTERVAL 2 WEEKS 3 HOURS AND placed_at < DATE '2025-02-01' - INTERVAL '5 days'

-- 23
SELECT * FROM orders WHERE year(day) = 2024 AND dayofweek(day) IN (1, 7) OR extract(HOUR FROM placed_at) < 3

-- 21
SELECT * FROM orders WHERE date_format(placed_at, 'yyyy-MM') = '2024-12' AND to_date(placed_at) > to_date('20241210', 'yyyyMMdd')

-- 23
SELECT * FROM orders WHERE datediff('2025-02-20', day) < 40 AND timestampdiff(HOUR, day, placed_at) > 8

-- 34
SELECT * FROM orders WHERE day = last_day(day) OR add_months(day, 1) < '2025-01-01' OR unix_timestamp(placed_at) % 7 = 0

-- 13
SELECT DISTINCT date_trunc('week', placed_at) FROM orders

-- 15
SELECT DISTINCT trunc(day, 'MM'), quarter(day), weekofyear(day) FROM orders

-- 11
SELECT * FROM customers WHERE name LIKE '%O\'Neil' OR name ILIKE 'a%'

-- 9
SELECT * FROM customers WHERE email LIKE ANY ('%.org', '%.edu') AND email NOT LIKE ALL ('%1@%', '%2@%')

-- 13
SELECT * FROM customers WHERE email RLIKE '^user\\d@' OR email REGEXP r'2\d@.*\.com$'

-- 3
SELECT DISTINCT split(email, '@')[1], substring_index(email, '.', -1), regexp_extract(email, '@(\\w+)', 1) FROM customers

-- 24
SELECT DISTINCT upper(left(name, 1)) || lpad(length(trim(name)), 3, '0'), concat_ws('-', country, substr(name, -2)) FROM customers

-- 8
SELECT * FROM customers WHERE instr(name, ' ') = 4 AND replace(lower(name), 'smith', '') <> lower(name) OR startswith(email, 'user2')

-- 6
SELECT * FROM customers WHERE address.city = 'Lyon' AND customers.address.zip > 110

-- 9
SELECT address.* FROM customers WHERE size(tags) > 1 AND array_contains(tags, 'vip') OR try_element_at(tags, 1) = 'new'

-- 23
SELECT id, tag FROM customers LATERAL VIEW explode(tags) t AS tag WHERE tag <> 'late'

-- 41
SELECT id, tag FROM customers LATERAL VIEW OUTER explode(tags) t AS tag

-- 4
SELECT tag, count(*) FROM (SELECT explode(tags) AS tag FROM customers) GROUP BY tag

-- 34
SELECT c.id, t.* FROM customers c, LATERAL posexplode(c.tags) t

-- 31
SELECT explode(sequence(DATE '2025-01-01', DATE '2025-01-31'))

-- 180
SELECT id, stack(2, 'amount', amount, 'items', double(items)) AS (what, how_much) FROM orders

-- 2
SELECT * FROM VALUES (1, 'a'), (2, 'b'), (3, NULL) AS v(n, letter) WHERE letter IS NOT NULL

-- 13
SELECT * FROM range(5, 100, 7) r JOIN orders o ON r.id = o.id

-- 1
SELECT 1 AS a, a + 1 AS b

-- 34
SELECT * FROM orders o JOIN customers c ON o.customer_id = c.id WHERE c.country = 'US'

-- 16
SELECT * FROM orders o, customers c, customers d WHERE o.customer_id = d.id AND c.id = d.id + 1 AND c.country = d.country

-- 78
SELECT * FROM orders o LEFT JOIN customers c ON o.customer_id = c.id AND c.country = 'DE' WHERE c.id IS NULL

-- 40
SELECT * FROM orders o LEFT JOIN customers c ON o.customer_id = c.id WHERE coalesce(c.country, 'none') = 'none'

-- 30
SELECT * FROM orders o RIGHT JOIN customers c ON o.customer_id = c.id AND o.amount > 300

-- 103
SELECT * FROM orders o FULL OUTER JOIN customers c ON o.customer_id = c.id AND o.status = 'open'

-- 39
SELECT id FROM (SELECT id FROM orders WHERE id > 15) FULL JOIN customers USING (id) WHERE id < 40

-- 24
SELECT * FROM orders NATURAL JOIN customers

-- 14
SELECT * FROM customers c LEFT SEMI JOIN orders o ON c.id = o.customer_id AND o.amount > 250

-- 13
SELECT * FROM customers c ANTI JOIN orders o ON c.id = o.customer_id AND o.status = 'open'

-- 198
SELECT * FROM customers a JOIN customers b ON a.country <=> b.country

-- 150
SELECT * FROM orders a JOIN orders b ON a.customer_id = b.customer_id AND a.day < b.day

-- 702
SELECT * FROM orders o CROSS JOIN customers c WHERE o.amount < c.address.zip OR o.id = c.id

-- 42
SELECT * FROM orders o JOIN customers c ON (o.customer_id = c.id AND c.country = 'US' AND amount > 99) OR (o.customer_id = c.id AND items = 1)

-- 76
SELECT /*+ BROADCAST(c), REPARTITION(4, status) */ status FROM orders o JOIN customers c ON o.customer_id = c.id

-- 12
SELECT * FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE amount > 300)

-- 18
SELECT * FROM customers c JOIN orders o ON c.id = o.customer_id WHERE c.id IN (SELECT items FROM orders)

-- 0
SELECT * FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)

-- 52
SELECT * FROM orders WHERE customer_id NOT IN (SELECT id FROM customers WHERE country = 'US')

-- 8
SELECT * FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer_id = c.id AND amount > c.address.zip * 2)

-- 13
SELECT * FROM customers c WHERE country = 'FR' OR EXISTS (SELECT * FROM orders WHERE customer_id = c.id AND status = 'void')

-- 44
SELECT * FROM orders WHERE amount > (SELECT avg(amount) FROM orders WHERE status = 'paid')

-- 1
SELECT * FROM orders WHERE day = (SELECT max(day) FROM orders WHERE status = 'void')

-- 26
SELECT * FROM orders o WHERE amount = (SELECT max(amount) FROM orders WHERE customer_id = o.customer_id)

-- 13
SELECT * FROM customers c WHERE (SELECT count(*) FROM orders WHERE customer_id = c.id AND status = 'open') = 0

-- 44
SELECT * FROM customers c, LATERAL (SELECT amount FROM orders WHERE customer_id = c.id ORDER BY amount DESC LIMIT 2)

-- 35
WITH orders AS (SELECT * FROM orders WHERE status = 'paid'), big (who) AS (SELECT customer_id FROM orders WHERE amount > 200) SELECT * FROM big a JOIN big b USING (who)

-- 15
SELECT status, items, sum(amount) FROM orders GROUP BY 1, items

-- 4
SELECT month(day) AS m, count(*) AS n FROM orders GROUP BY m HAVING n > 15

-- 14
SELECT customer_id, sum(amount) AS amount FROM orders GROUP BY ALL HAVING amount > 600 ORDER BY max(day)

-- 12
SELECT customer_id FROM orders GROUP BY customer_id HAVING count(DISTINCT status) = 2 AND count_if(items > 1) > 0

-- 15
SELECT customer_id FROM orders GROUP BY customer_id HAVING count(*) FILTER (WHERE status = 'paid') >= 2

-- 1
SELECT count(*), max(amount) FROM orders WHERE false

-- 19
SELECT status, items, count(*) FROM orders GROUP BY ROLLUP (status, items)

-- 24
SELECT status, items, grouping_id() FROM orders GROUP BY status, items WITH CUBE

-- 10
SELECT status, year(day) FROM orders GROUP BY GROUPING SETS ((status, year(day)), status, ())

-- 51
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY customer_id ORDER BY day DESC) AS n FROM orders) WHERE n <= 2

-- 52
SELECT * FROM (SELECT dense_rank() OVER w AS a, rank() OVER w AS b FROM orders WINDOW w AS (PARTITION BY status ORDER BY items)) WHERE a = 2 OR b > 20

-- 44
SELECT * FROM (SELECT amount, avg(amount) OVER (PARTITION BY status) AS mean FROM orders) WHERE amount > mean

-- 3
SELECT status, sum(sum(amount)) OVER (ORDER BY status ROWS UNBOUNDED PRECEDING), lag(min(day)) IGNORE NULLS OVER (ORDER BY status) FROM orders GROUP BY status

-- 115
SELECT id FROM customers UNION ALL SELECT customer_id FROM orders UNION ALL SELECT 99

-- 28
SELECT id FROM customers UNION SELECT customer_id FROM orders ORDER BY 1

-- 11
SELECT customer_id FROM orders INTERSECT SELECT id FROM customers WHERE country = 'US'

-- 4
(SELECT customer_id FROM orders) MINUS (SELECT id FROM customers)

-- 12
SELECT * FROM (SELECT customer_id, status, amount FROM orders) PIVOT (sum(amount) FOR status IN ('open', 'paid' AS settled)) WHERE settled > 300

-- 180
SELECT * FROM (SELECT id, amount, amount * 2 AS twice FROM orders) UNPIVOT (value FOR name IN (amount, twice))

-- 5
SELECT * EXCEPT (placed_at) FROM orders ORDER BY amount DESC NULLS LAST LIMIT 10 OFFSET 85

-- 12
SELECT * FROM orders TABLESAMPLE (12 ROWS)

-- 14
SELECT * FROM orders WHERE status = 'open' DISTRIBUTE BY customer_id SORT BY day

-- 14
SELECT * FROM IDENTIFIER('orders') WHERE items = 2 CLUSTER BY status

-- 24
TABLE customers

-- 24
SELECT transform(tags, t -> t || name), exists(tags, t -> t = 'vip'), named_struct('a', id).a, struct(id AS b).b, map('k', id)['k'], CAST(NULL AS ARRAY<STRUCT<x: INT, y: MAP<STRING, INT>>>), id AS 7d_total FROM customers

-- 29
SELECT window.start, window.end, count(*) FROM orders GROUP BY window(placed_at, '3 days')

-- 6
SELECT top, grouping__id FROM (SELECT items AS top FROM orders sample) start GROUP BY ROLLUP (top)

-- 89
SELECT window.start, count(*) FROM orders GROUP BY window(placed_at, '3 days', '1 day')

-- 289
SELECT window.start, status, count(*) FROM orders GROUP BY status, window(placed_at, '1 day', '6 hours')

-- 163
SELECT * FROM (SELECT id, items, customer_id FROM orders) UNPIVOT (value FOR name IN (items, customer_id))

-- 180
SELECT * FROM (SELECT id, items, customer_id FROM orders) UNPIVOT INCLUDE NULLS (v FOR n IN (items, customer_id))

-- 5000
SELECT explode(sequence(1, 5000))

-- 135090
SELECT id, explode(sequence(3000, -3000, -4)) FROM orders

-- 402000
SELECT id, explode(sequence(1, items * 2000)) FROM orders

-- 402090
SELECT id, explode_outer(sequence(0, items * 2000)) FROM orders

-- 9132
SELECT explode(sequence(DATE'2000-01-01', DATE'2024-12-31'))

-- 1500
SELECT explode(sequence(DATE'1900-01-01', DATE'2024-12-01', INTERVAL 1 MONTH))

-- 259290
SELECT id, explode(sequence(placed_at, placed_at + INTERVAL 2 DAYS, INTERVAL 1 MINUTE)) FROM orders

-- 328993
SELECT id, d FROM orders LATERAL VIEW explode(sequence(DATE'2015-01-01', day)) days AS d

-- 72000
SELECT explode(numbers) FROM (SELECT transform(sequence(1, 3000), n -> n * 2) AS numbers FROM customers)

-- 135000
SELECT id, explode(array_repeat(status, 1500)) FROM orders

-- 2500
SELECT posexplode(split(space(2499), ' '))

-- 9000
SELECT explode(sequence(1, (SELECT max(id) * 100 FROM orders)))
