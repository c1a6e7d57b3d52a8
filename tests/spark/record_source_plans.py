"""Have real Spark print plans whose filters are run by the source, into source-plans.json.gz.

Needs: pip install pyspark, with the jars of Iceberg and Delta on its class path. JDBC reads go to Spark's own Derby.
"""

import gzip
import json
import os
import tempfile
from collections.abc import Iterator

from pyspark.sql import DataFrame, SparkSession
from record_plans import HERE, ORDERS, Case, printed

FILTERS = {
    "day": "day = '2024-11-26'",
    "range": "day >= '2025-01-02' AND day < '2025-01-20' AND amount > 20",
    "text": "status = 'paid'",
    "list": "status IN ('paid', 'open') AND items <> 2",
    "either": "status = 'open' OR day = '2024-11-26'",
    "neither": "NOT (status IN ('paid', 'it''s, (odd)'))",
    "null": "status IS NULL",
    "prefix": "status LIKE 'pa%'",
    "moment": "placed_at >= TIMESTAMP '2025-01-02 00:00:00'",
}


def filtered(source: str, orders: DataFrame) -> Iterator[tuple[str, Case]]:
    for name, condition in FILTERS.items():
        frame = orders.filter(condition).select("id")
        yield f"{source}/{name}", printed(frame, rows=frame.count())


def cases(spark: SparkSession, folder: str) -> Iterator[tuple[str, Case]]:
    orders = spark.read.csv(str(HERE / "orders.csv"), schema=ORDERS, header=True)
    orders.writeTo("ice.shop.orders").partitionedBy("day").create()
    yield from filtered("iceberg", spark.table("ice.shop.orders"))

    url = "jdbc:derby:memory:shop;create=true"
    orders.write.option("createTableColumnTypes", "status VARCHAR(20)").jdbc(url, "orders")
    yield from filtered("jdbc", spark.read.jdbc(url, "orders"))

    vectors = orders.unionAll(orders.limit(1).selectExpr("-1", *orders.columns[1:])).coalesce(1).write.format("delta")
    vectors.option("delta.enableDeletionVectors", "true").saveAsTable("orders")
    spark.sql("DELETE FROM orders WHERE id = -1")
    paid = spark.table("orders").filter(FILTERS["text"]).select("id")
    yield "delta/deletion_vectors", printed(paid, rows=paid.count())

    root = f"{folder}/lake/orders"
    orders.filter("day < '2024-12-01'").write.partitionBy("day").parquet(root)
    for name, frame in {
        "one": spark.read.parquet(f"{root}/day=2024-11-26"),
        "based": spark.read.option("basePath", root).parquet(f"{root}/day=2024-11-26"),
        "several": spark.read.parquet(*(f"{root}/day=2024-11-{day}" for day in (22, 23, 26))),
    }.items():
        yield f"folders/{name}", printed(frame, rows=frame.count())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "1",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.ice.type": "hadoop",
            "spark.sql.catalog.ice.warehouse": f"{folder}/ice",
        }
        spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        text = json.dumps(dict(cases(spark, folder)), indent=1).replace(folder, "/data")
        (HERE / "source-plans.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        spark.stop()


if __name__ == "__main__":
    main()
