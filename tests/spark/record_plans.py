"""Have real Spark print the plans that the tests read, into plans-VERSION.json.gz. Run it with each version.

Needs: pip install pyspark pandas pyarrow, and the TPC-H tables at scale 1 as TABLE.parquet in the folder given.
"""

import argparse
import contextlib
import gzip
import io
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as f

HERE = Path(__file__).resolve().parent
ORDERS = "id BIGINT, customer_id BIGINT, status STRING, amount DOUBLE, items BIGINT, day DATE, placed_at TIMESTAMP"
TPCH = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
MODES = ["extended", "formatted", "cost", "simple"]
Case = dict[str, object]


def printed(frame: DataFrame, **facts: object) -> Case:
    case = dict(facts)
    for mode in MODES:
        with contextlib.redirect_stdout(io.StringIO()) as text:
            frame.explain(mode)
        case[mode] = text.getvalue()
    return case


def tpch(spark: SparkSession, data: Path) -> Iterator[tuple[str, Case]]:
    for table in TPCH:
        spark.read.parquet(str(data / f"{table}.parquet")).createOrReplaceTempView(table)
    queries = re.findall(r"-- name: (\w+)\n(.*?);", (HERE.parents[1] / "bench/estimates_tpch.sql").read_text(), re.S)
    for name, sql in queries:
        yield f"tpch/{name}", printed(spark.sql(sql), sql=sql)
    # Without adaptive execution, a plan shows the exchanges that it reuses.
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    for name, sql in queries:
        if name in ("q02", "q11", "q15", "q18"):
            yield f"tpch/{name}-static", printed(spark.sql(sql), sql=sql)
    spark.conf.unset("spark.sql.adaptive.enabled")
    wide = "lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey"
    sql = f"SELECT DISTINCT * FROM {wide} WHERE c_mktsegment = 'BUILDING'"
    yield "wide/distinct", printed(spark.sql(sql), sql=sql)
    derived = f"SELECT *, CAST(c_phone AS BIGINT) AS k FROM {wide} DISTRIBUTE BY l_partkey"
    sql = f"SELECT * FROM ({derived}) JOIN nation ON k = n_nationkey"
    yield "wide/hidden_key", printed(spark.sql(sql), sql=sql)


def counted_queries(spark: SparkSession) -> Iterator[tuple[str, Case]]:
    for number, case in enumerate((HERE / "counts.sql").read_text().strip().split("\n\n")[1:]):
        count, sql = case.split("\n", 1)
        # Spark 3.5 refuses a few of them.
        with contextlib.suppress(AnalysisException, ParseException):
            yield f"counts/{number:03}", printed(spark.sql(sql), sql=sql, rows=int(count.removeprefix("-- ")))


def frames(spark: SparkSession, orders: DataFrame, customers: DataFrame) -> Iterator[tuple[str, Case]]:
    """DataFrame code, with the number of rows that it returns."""
    latest = Window.partitionBy("customer_id").orderBy(f.desc("day"), "id")
    paid = orders.filter(f.col("status") == "paid")
    cached = paid.withColumn("twice", f.col("items") * 2).cache()
    filled = orders.groupBy("status").count().cache()
    filled.count()
    for name, frame in {
        "join": paid.join(customers, paid.customer_id == customers.id).groupBy("country").agg(f.sum("amount")),
        "renamed": orders.withColumnRenamed("status", "state (now), [x]").filter("`state (now), [x]` = 'paid'"),
        "strings": orders.filter(f.col("status").isin("paid", "a AND b", "Brand#45", "") | (f.col("status") == "f(x)")),
        "long_list": orders.filter(f.col("id").isin(*range(0, 60, 2)) & f.col("status").rlike("^(p|o)[a-z]{1,9}")),
        "line_break": orders.filter(f.concat("status", f.lit("\n")) != "paid\n"),
        "latest": orders.withColumn("place", f.row_number().over(latest)).filter("place = 1"),
        "deduplicated": orders.dropDuplicates(["customer_id"]),
        "exploded": customers.select("id", f.explode("tags")),
        "nested": customers.filter(f.col("address.zip") > 20000),
        "pivot": orders.groupBy("customer_id").pivot("status", ["paid", "open"]).sum("amount"),
        "hourly": orders.groupBy(f.window("placed_at", "12 hours")).count(),
        "paged": orders.orderBy(f.desc("amount"), "id").offset(5).limit(10),
        "ranges": spark.range(0, 100, 3).join(spark.range(50), "id"),
        "nothing": orders.filter("1 = 0"),
        "cached": cached.filter("twice > 2").join(cached.select(f.col("id").alias("other")), f.expr("id = other")),
        "filled_cache": filled.filter("count > 15"),
    }.items():
        yield f"frames/{name}", printed(frame, rows=frame.count())
    spark.catalog.clearCache()
    sql = "SELECT status, count(*) FROM orders WHERE amount > (SELECT min(amount) FROM orders) GROUP BY status"
    ran = spark.sql(f"({sql}) UNION ALL ({sql}) ORDER BY 1")
    yield "frames/ran", printed(ran, rows=len(ran.collect()))


def jobs(spark: SparkSession, orders: DataFrame, customers: DataFrame) -> Iterator[tuple[str, Case]]:
    """What is printed but not run."""
    by_customer = orders.select("customer_id", "amount").groupBy("customer_id")
    median = f.pandas_udf(lambda it: it, "double", f.PandasUDFType.GROUPED_AGG)
    is_ok, label = f.udf(lambda it: it, "boolean"), f.udf(lambda it: it)
    on_customer = orders.customer_id == customers.id
    for name, frame in {
        "udf": orders.filter(is_ok("status")).select("*", label("status").alias("label")),
        "pandas_udf": orders.select(f.pandas_udf(lambda it: it, "double")("amount").alias("scored")),
        "map_in_pandas": orders.mapInPandas(lambda it: it, "status string, scored double"),
        "apply_in_pandas": by_customer.applyInPandas(lambda it: it, "customer_id long, scored double"),
        "cogroup": by_customer.cogroup(customers.groupBy("id")).applyInPandas(lambda a, _: a, "scored double"),
        "pandas_aggregate": by_customer.agg(median("amount")),
        "pandas_window": orders.select(median("amount").over(Window.partitionBy("customer_id"))),
        "broadcast": orders.join(f.broadcast(customers), on_customer),
        "merge": orders.join(customers.hint("merge"), on_customer),
        "shuffle_hash": orders.join(customers.hint("shuffle_hash"), on_customer),
        "repartitioned": orders.repartition(7, "status").sample(0.5, 1),
        "typed_in": spark.createDataFrame([(1, "a")], "id long, label string").join(orders, "id"),
        "values": spark.sql("SELECT * FROM VALUES (1L), (2L), (3L) t(id)"),
        "table": spark.table("shop.events").filter("day = '2025-01-02'"),
    }.items():
        yield f"jobs/{name}", printed(frame)
    for name, sql in {
        "overwrite": "INSERT OVERWRITE shop.events SELECT id, day FROM orders",
        "append": "INSERT INTO shop.events SELECT id, day FROM orders WHERE status = 'paid'",
        "create": "CREATE TABLE shop.paid USING parquet AS SELECT * FROM orders WHERE status = 'paid'",
    }.items():
        modes = {mode: spark.sql(f"EXPLAIN {mode.removesuffix('simple')} {sql}").collect()[0][0] for mode in MODES}
        yield f"jobs/{name}", {**modes, "sql": sql}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tpch", type=Path)
    data = parser.parse_args().tpch.resolve()
    with tempfile.TemporaryDirectory() as warehouse:
        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.warehouse.dir": warehouse,
        }
        spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        cases = dict(tpch(spark, data))
        spark.conf.set("spark.sql.shuffle.partitions", "2")
        spark.sql("CREATE DATABASE shop")
        spark.sql("CREATE TABLE shop.events (id BIGINT, day DATE) USING parquet PARTITIONED BY (day)")
        orders = spark.read.csv(str(HERE / "orders.csv"), schema=ORDERS, header=True)
        customers = spark.read.json(str(HERE / "customers.jsonl"))
        orders.createOrReplaceTempView("orders")
        customers.createOrReplaceTempView("customers")
        cases.update([*counted_queries(spark), *frames(spark, orders, customers), *jobs(spark, orders, customers)])
        text = json.dumps(cases, indent=1)
        for folder, stand_in in [(data, "/data/tpch"), (HERE, "/data/shop"), (warehouse, "/warehouse")]:
            text = text.replace(str(folder), stand_in)
        version = ".".join(spark.version.split(".")[:2])
        (HERE / f"plans-{version}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        spark.stop()


if __name__ == "__main__":
    main()
