-- Queries on TPC-H of the paper's three kinds. No default cost was fitted to them, and no calibration runs them.

-- name: scan-late-shipments
SELECT l_orderkey, l_linenumber, l_shipmode FROM lineitem WHERE datediff(l_receiptdate, l_commitdate) > 60;
-- name: scan-charge-by-mode
SELECT l_shipmode, sum(l_extendedprice * (1 + l_tax)) FROM lineitem WHERE l_shipdate >= DATE '1997-01-01' GROUP BY l_shipmode;
-- name: scan-volume-by-supplier
SELECT l_suppkey, count(*), max(l_quantity) FROM lineitem WHERE l_returnflag = 'R' GROUP BY l_suppkey;
-- name: scan-urgent-orders
SELECT * FROM orders WHERE o_orderpriority IN ('1-URGENT', '2-HIGH');
-- name: scan-orders-by-month
SELECT trunc(o_orderdate, 'month') AS month, o_orderstatus, avg(o_totalprice) FROM orders GROUP BY month, o_orderstatus;
-- name: scan-stock-comments
SELECT ps_partkey, ps_availqty FROM partsupp WHERE ps_comment LIKE '%final%deposits%';

-- name: broadcast-lines-of-suppliers
SELECT l_orderkey, l_quantity, s_name FROM lineitem JOIN supplier ON l_suppkey = s_suppkey WHERE s_acctbal > 5000;
-- name: broadcast-revenue-by-nation
SELECT s_nationkey, sum(l_extendedprice) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey GROUP BY s_nationkey;
-- name: broadcast-lines-by-container
SELECT p_container, count(*) FROM lineitem JOIN part ON l_partkey = p_partkey WHERE p_size < 20 GROUP BY p_container;
-- name: broadcast-stock-value
SELECT s_name, sum(ps_supplycost * ps_availqty) FROM partsupp JOIN supplier ON ps_suppkey = s_suppkey GROUP BY s_name;
-- name: broadcast-orders-of-segment
SELECT o_orderkey, o_totalprice, o_clerk FROM orders JOIN customer ON o_custkey = c_custkey WHERE c_mktsegment = 'MACHINERY';
-- name: broadcast-customers-abroad
SELECT c_name, c_address, c_phone, n_name FROM customer JOIN nation ON c_nationkey = n_nationkey WHERE n_regionkey <> 1;

-- name: shuffle-lines-of-a-year
SELECT l_partkey, l_quantity, o_custkey FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE l_shipdate >= DATE '1995-01-01' AND l_shipdate < DATE '1996-01-01' AND o_orderstatus <> 'P' AND o_totalprice > 20000;
-- name: shuffle-delay-by-priority
SELECT o_orderpriority, avg(datediff(l_shipdate, o_orderdate)) FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE l_shipinstruct = 'NONE' GROUP BY o_orderpriority;
-- name: shuffle-margin-of-bulk
SELECT sum(l_extendedprice - ps_supplycost * l_quantity) FROM lineitem JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey WHERE l_quantity > 40;
-- name: shuffle-orders-with-customers
SELECT o_orderkey, o_orderdate, c_name, c_address, c_phone, c_comment, c_mktsegment FROM orders JOIN customer ON o_custkey = c_custkey;
-- name: shuffle-trucked-orders
SELECT o_orderkey, o_comment, l_shipdate FROM orders LEFT JOIN lineitem ON l_orderkey = o_orderkey AND l_shipmode = 'TRUCK';
-- name: shuffle-stock-of-shipped
SELECT l_orderkey, ps_availqty, ps_comment FROM lineitem JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey WHERE l_shipdate < DATE '1993-01-01';
