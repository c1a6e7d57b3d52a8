-- Each query follows the fingerprint that version 0.1.0 stored for it. Every table has the columns a, b and s.

-- 4145282929613601577
SELECT a FROM t WHERE a = 1 AND b <> 2 AND (a < b OR a <= 5 OR b > 7 OR b >= a) AND a <=> b

-- 636872445844120037
SELECT a FROM shop.t WHERE a IN (1, 2) AND s LIKE 'x%' AND s IS NOT NULL AND rand() < 0.5

-- 6392422318710579494
SELECT CASE WHEN a > 0 AND b > 0 THEN CAST(a AS string) ELSE substring(s, 1, 2) END, my_udf(a), a + b FROM t

-- 4007960679107433304
SELECT s, count(DISTINCT a), sum(a), avg(a), min(a), max(a), first(a), collect_list(a), stddev(a) FROM t GROUP BY s

-- 406708594902081131
SELECT row_number() OVER w, rank() OVER w, dense_rank() OVER w FROM t WINDOW w AS (PARTITION BY a ORDER BY b)

-- 6487033184354834774
SELECT t.s FROM t JOIN u ON t.a = u.a LEFT JOIN v ON t.b = v.b

-- 2509639830100811226
SELECT t.s FROM t RIGHT JOIN u ON t.a = u.a FULL JOIN v ON t.b = v.b

-- 12965226618758548566
SELECT s FROM t WHERE a IN (SELECT a FROM u) AND b NOT IN (SELECT b FROM v) AND NOT EXISTS (SELECT * FROM w WHERE w.s = t.s)

-- 10099538869551324534
SELECT s FROM t WHERE a > (SELECT max(a) FROM u) OR b IN (SELECT b FROM v)

-- 5921494743772660010
SELECT DISTINCT s FROM t UNION ALL SELECT s FROM u ORDER BY 1 LIMIT 5

-- 4035441597500888741
SELECT a, explode(split(s, ',')), transform(array(a), x -> x + b) FROM t

-- 8439899429093315699
SELECT a, b, count(*) FROM t GROUP BY ROLLUP (a, b)

-- 11530468845790452782
SELECT /*+ REPARTITION(a), REPARTITION_BY_RANGE(b), REBALANCE(s), COALESCE(2) */ * FROM t

-- 6702771878797417609
CREATE TABLE u AS SELECT * FROM t

-- 13890715851068513034
INSERT INTO u SELECT * FROM t

-- 13580608707202207488
INSERT OVERWRITE u PARTITION (s = 'x') SELECT a, b FROM t

-- 14120754813670701239
MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *

-- 3933217939484495808
SELECT * FROM VALUES (1), (2) v(n) JOIN t ON n = a

-- 15149567723740034469
== Optimized Logical Plan ==
BatchEvalPython [<lambda>(s#3)#5], [pythonUDF0#6]
+- Relation spark_catalog.default.t[a#1L,b#2L,s#3] parquet

-- 3995079521551325074
== Optimized Logical Plan ==
FlatMapGroupsInPandas [a#1L], fit(a#1L, b#2L)#9, [a#10L]
+- Relation spark_catalog.default.t[a#1L,b#2L,s#3] parquet
