"""Run TPC-H on real Spark, and write down the rows of each filter, join and aggregate for the golden files.

Needs: pip install pyspark tpchgen-cli
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent.parent / "bench"))
import tpch  # noqa: E402

SCALES = ["0.02", "1"]
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "4",
    # Each of these would hide an operator, or drop rows below it.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.exchange.reuse": "false",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
}


def walk(node, rows):
    """Add the rows of `node` and of all below it under their keys. Returns the tables that it reads."""
    name = node.nodeName()
    if name.startswith("Scan"):
        return [Path(node.relation().location().rootPaths().head().toString()).stem]
    children = node.children()
    tables = sorted(table for index in range(children.size()) for table in walk(children.apply(index), rows))
    kind = "join" if name.endswith("Join") else "filter" if name == "Filter" else None
    # Only the final phase of an aggregate asks for a distribution.
    if name.endswith("Aggregate") and node.requiredChildDistributionExpressions().isDefined():
        kind = "aggregate"
    if kind:
        rows[f"{kind}: {' '.join(tables)}"].append(node.metrics().apply("numOutputRows").value())
    return tables


def true_rows(spark, sql):
    # A sort without a limit samples its input first, which would count the operators below it twice.
    frame, rows = spark.sql(sql).limit(100_000), defaultdict(list)
    plan = frame._jdf.queryExecution().executedPlan()
    count = len(frame.collect())
    walk(plan, rows)
    # A key that several operators share would not say which is meant.
    return {"query": count, **{key: counts[0] for key, counts in rows.items() if len(counts) == 1}}


def main():
    spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
    recorded = {}
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as folder:
            tpch.generate(Path(folder), float(scale))
            for file in Path(folder).iterdir():
                spark.read.parquet(str(file)).createOrReplaceTempView(file.stem)
            recorded[scale] = [true_rows(spark, sql) for sql in tpch.read_queries("estimates_tpch.sql").values()]
    (HERE / "tpch-rows.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
