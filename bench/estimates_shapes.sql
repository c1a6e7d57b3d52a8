-- Queries on the TPC-H tables that each stress one or two of Spark's operators.

-- name: scan-nothing
SELECT count(*) FROM region;
-- name: scan-one-column
SELECT max(l_linenumber) FROM lineitem;
-- name: scan-numbers
SELECT l_orderkey, l_partkey, l_suppkey, l_linenumber, l_shipdate, l_commitdate, l_receiptdate FROM lineitem;
-- name: scan-decimals
SELECT l_quantity, l_extendedprice, l_discount, l_tax FROM lineitem;
-- name: scan-flags
SELECT l_returnflag, l_linestatus, l_shipinstruct, l_shipmode FROM lineitem;
-- name: scan-text
SELECT l_comment FROM lineitem;
-- name: scan-and-drop
SELECT * FROM lineitem WHERE l_linenumber = 7 AND l_tax = 0.01;
-- name: scan-offers
SELECT * FROM partsupp;
-- name: scan-key-range
SELECT * FROM lineitem WHERE l_orderkey < 900000;
-- name: filter-lists
SELECT count(*) FROM lineitem WHERE l_shipmode IN ('MAIL', 'AIR', 'FOB') AND l_shipinstruct <> 'NONE' OR l_tax > 0.05;
-- name: filter-contains
SELECT count(*) FROM lineitem WHERE l_comment LIKE '%slyly%';
-- name: filter-pattern
SELECT count(*) FROM lineitem WHERE l_comment LIKE '%final%pack_ges%';
-- name: filter-regex
SELECT count(*) FROM partsupp WHERE ps_comment RLIKE 'bold (ideas|foxes)';
-- name: compute-text
SELECT upper(o_comment), concat(o_clerk, '-', o_orderpriority), substring(o_comment, 3, 10) FROM orders;
-- name: compute-replace
SELECT regexp_replace(o_comment, '[aeiou]+', '_') FROM orders;
-- name: compute-hash
SELECT md5(o_comment) FROM orders;
-- name: compute-dates
SELECT year(l_shipdate), month(l_commitdate), datediff(l_receiptdate, l_shipdate) FROM lineitem;
-- name: compute-format
SELECT date_format(o_orderdate, 'yyyy-MM'), CAST(o_orderkey AS string) FROM orders;
-- name: compute-product
SELECT l_extendedprice * (1 - l_discount) FROM lineitem;
-- name: compute-quotient
SELECT l_extendedprice / l_quantity FROM lineitem WHERE l_linenumber < 3;
-- name: compute-case
SELECT sum(CASE WHEN l_shipmode = 'AIR' THEN 1 ELSE 0 END), sum(CASE WHEN l_linenumber > 2 THEN l_partkey END),
       avg(l_suppkey * 2.5D + l_linenumber) FROM lineitem;
-- name: total-decimal
SELECT sum(l_quantity), sum(l_extendedprice) FROM lineitem;
-- name: total-product
SELECT sum(l_extendedprice * l_tax) FROM lineitem;
-- name: total-moments
SELECT stddev(l_extendedprice), corr(l_quantity, l_discount) FROM lineitem;
-- name: group-integer
SELECT l_linenumber, count(*) FROM lineitem GROUP BY 1;
-- name: group-text
SELECT l_shipmode, l_returnflag, count(*) FROM lineitem GROUP BY 1, 2;
-- name: group-sum
SELECT l_linenumber, sum(l_quantity) FROM lineitem GROUP BY 1;
-- name: group-sums
SELECT l_linenumber, sum(l_quantity), sum(l_tax), avg(l_extendedprice) FROM lineitem GROUP BY 1;
-- name: group-extremes
SELECT l_linenumber, min(l_quantity), max(l_tax), max(l_shipdate), min(l_partkey) FROM lineitem GROUP BY 1;
-- name: group-suppliers
SELECT l_suppkey, count(*) FROM lineitem GROUP BY 1;
-- name: group-parts
SELECT l_partkey, count(*) FROM lineitem GROUP BY 1;
-- name: group-ordered-key
SELECT l_orderkey, max(l_linenumber) FROM lineitem GROUP BY 1;
-- name: group-unique
SELECT o_custkey, o_orderdate, count(*) FROM orders GROUP BY 1, 2;
-- name: group-long-text
SELECT DISTINCT o_comment FROM orders;
-- name: group-by-sorting
SELECT o_custkey, max(o_clerk) FROM orders GROUP BY 1;
-- name: group-collect
SELECT o_custkey, collect_list(o_orderkey) FROM orders GROUP BY 1;
-- name: group-percentile
SELECT o_orderpriority, percentile_approx(o_totalprice, 0.5) FROM orders GROUP BY 1;
-- name: distinct-one
SELECT l_shipmode, count(DISTINCT l_suppkey) FROM lineitem GROUP BY 1;
-- name: distinct-two
SELECT o_orderpriority, count(DISTINCT o_custkey), count(DISTINCT o_clerk) FROM orders GROUP BY 1;
-- name: rollup
SELECT l_returnflag, l_shipmode, count(*) FROM lineitem GROUP BY ROLLUP (l_returnflag, l_shipmode);
-- name: cube
SELECT o_orderstatus, o_orderpriority, o_clerk, sum(o_totalprice) FROM orders
GROUP BY CUBE (o_orderstatus, o_orderpriority, o_clerk);
-- name: shuffle-narrow
SELECT l_partkey FROM lineitem DISTRIBUTE BY l_partkey;
-- name: shuffle-wide
SELECT * FROM orders DISTRIBUTE BY o_custkey;
-- name: shuffle-many
SELECT /*+ REPARTITION(400, s_suppkey) */ * FROM supplier;
-- name: sort-local
SELECT l_partkey, l_suppkey FROM lineitem SORT BY l_partkey;
-- name: sort-number
SELECT o_orderkey, o_totalprice FROM orders ORDER BY o_totalprice;
-- name: sort-ties
SELECT o_orderkey, o_orderpriority, o_orderdate FROM orders ORDER BY o_orderpriority, o_orderdate;
-- name: sort-text
SELECT * FROM partsupp ORDER BY ps_comment;
-- name: top
SELECT l_orderkey, l_extendedprice FROM lineitem ORDER BY l_extendedprice DESC LIMIT 100;
-- name: top-wide
SELECT * FROM orders ORDER BY o_orderdate, o_custkey LIMIT 20;
-- name: first-rows
SELECT * FROM lineitem LIMIT 1000;
-- name: window-running
SELECT o_orderkey, sum(o_totalprice) OVER (PARTITION BY o_custkey ORDER BY o_orderdate) FROM orders;
-- name: window-whole
SELECT ps_suppkey, max(ps_availqty) OVER (PARTITION BY ps_partkey) FROM partsupp;
-- name: window-lag
SELECT o_orderkey, lag(o_orderdate) OVER w, rank() OVER w FROM orders
WINDOW w AS (PARTITION BY o_clerk ORDER BY o_orderkey);
-- name: window-one-task
SELECT o_orderkey, row_number() OVER (ORDER BY o_custkey) FROM orders;
-- name: window-first
SELECT * FROM (SELECT o_custkey, o_totalprice, rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) AS r
               FROM orders) WHERE r = 1;
-- name: explode-words
SELECT word, count(*) FROM part LATERAL VIEW explode(split(p_name, ' ')) t AS word GROUP BY 1;
-- name: union-all
SELECT day, count(*) FROM (SELECT l_shipdate AS day FROM lineitem UNION ALL SELECT o_orderdate FROM orders) GROUP BY 1;
-- name: intersect
SELECT o_custkey FROM orders WHERE o_orderstatus = 'F' INTERSECT SELECT o_custkey FROM orders WHERE o_orderstatus = 'O';
-- name: scalar-subquery
SELECT count(*) FROM lineitem WHERE l_partkey > (SELECT avg(ps_partkey) FROM partsupp);
-- name: broadcast-tiny
SELECT n_name, c_custkey FROM customer JOIN nation ON c_nationkey = n_nationkey;
-- name: broadcast-small
SELECT max(s_nationkey) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey;
-- name: broadcast-medium
SELECT max(p_size) FROM lineitem JOIN part ON l_partkey = p_partkey;
-- name: broadcast-large
SELECT /*+ BROADCAST(orders) */ max(o_custkey) FROM supplier JOIN orders ON s_suppkey = o_orderkey;
-- name: broadcast-two-keys
SELECT /*+ BROADCAST(partsupp) */ max(ps_availqty) FROM lineitem
JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey;
-- name: broadcast-text-key
SELECT count(*) FROM orders a JOIN (SELECT DISTINCT concat('Clerk#00000', substring(s_name, 15)) AS clerk FROM supplier) b
ON a.o_clerk = b.clerk;
-- name: broadcast-fan-out
SELECT max(s_suppkey + c_custkey) FROM customer JOIN supplier ON c_nationkey = s_nationkey;
-- name: broadcast-outer
SELECT o_orderkey, c_mktsegment FROM orders LEFT JOIN customer ON o_custkey = c_custkey AND c_acctbal > 5000;
-- name: not-in
SELECT count(*) FROM customer WHERE c_custkey NOT IN (SELECT o_custkey FROM orders WHERE o_totalprice > 200000);
-- name: nested-loop
SELECT count(*) FROM part JOIN supplier ON p_partkey < s_suppkey * 2 AND s_suppkey <= 1000;
-- name: merge-ordered
SELECT /*+ MERGE(orders) */ max(o_custkey) FROM lineitem JOIN orders ON l_orderkey = o_orderkey;
-- name: merge-unordered
SELECT /*+ MERGE(part) */ max(p_size) FROM lineitem JOIN part ON l_partkey = p_partkey;
-- name: merge-full
SELECT c_name, o_orderdate FROM customer FULL JOIN orders ON c_custkey = o_custkey;
-- name: merge-then-group
SELECT /*+ MERGE(customer) */ c_custkey, count(o_orderkey) FROM customer LEFT JOIN orders ON c_custkey = o_custkey
GROUP BY 1;
-- name: hash-shuffled
SELECT /*+ SHUFFLE_HASH(customer) */ max(c_nationkey) FROM orders JOIN customer ON o_custkey = c_custkey;
-- name: merge-to-broadcast
SELECT l_partkey, o_clerk FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE o_totalprice > 400000;
-- name: shared-exchange
WITH spend AS (SELECT o_custkey, o_orderstatus, max(o_totalprice) AS most FROM orders GROUP BY 1, 2)
SELECT count(*) FROM spend a JOIN spend b ON a.o_custkey = b.o_custkey AND a.most < b.most;
