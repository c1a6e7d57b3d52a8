name: nightly
tasks:
  - id: sales
    sql: SELECT region, :day AS day, sum(total) AS total FROM orders JOIN shops USING (shop) GROUP BY region
    writes: daily_sales
