#!/usr/bin/env python3
"""Times cluster_times.sql on a standalone Spark with two small workers and a slow link, for refit.py.

Writes cluster-timings.json, with Spark's counters. Takes about four minutes on two idle cores.

Needs Java, what network.py needs, and `pip install pyspark tpchgen-cli`.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import network
import standalone
import tpch
from local_spark import run_stages, seconds_of, start_spark
from server import Json

WORKERS = 2
LINK_BYTES_PER_S = 20 << 20
CONF = {
    "spark.master": standalone.MASTER,
    "spark.driver.memory": "1g",
    "spark.executor.memory": "1g",
    "spark.executor.cores": "1",
    "spark.memory.fraction": "0.12",
    "spark.sql.shuffle.partitions": "4",
}
NETWORK = {"spark.driver.host": standalone.DRIVER, "spark.driver.bindAddress": standalone.DRIVER}
PATIENCE_SECONDS = 120


def wait_for_executors(spark: Any) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while len(spark.sparkContext._jsc.statusTracker().getExecutorInfos()) <= WORKERS:
        if time.monotonic() > deadline:
            raise TimeoutError("the executors did not start")
        time.sleep(0.1)


def run(spark: Any, label: str, sql: str) -> tuple[float, Json]:
    spark.sparkContext.setJobGroup(label, label)
    seconds = seconds_of(lambda: spark.sql(sql).write.format("noop").mode("overwrite").save())
    stages = run_stages(spark, label)
    counters = {
        "shuffle_bytes": sum(stage.shuffleWriteBytes() for stage in stages),
        "spill_bytes": sum(stage.diskBytesSpilled() for stage in stages),
    }
    print(f"{label:32}{seconds:6.1f} s {counters}", flush=True)
    return round(seconds, 2), counters


def measure(data: Path, rounds: int) -> Json:
    queries = tpch.read_queries("cluster_times.sql")
    with start_spark(conf={**CONF, **NETWORK}) as spark:
        wait_for_executors(spark)
        for table in ["lineitem", "orders", "partsupp"]:
            spark.read.parquet(str(data / f"{table}.parquet")).createOrReplaceTempView(table)
        for name, sql in queries.items():
            run(spark, f"{name} warm-up", sql)
        runs = [{name: run(spark, f"{name} {turn}", sql) for name, sql in queries.items()} for turn in range(rounds)]
        cluster = {"nodes": WORKERS, "network_bytes_per_s": LINK_BYTES_PER_S, "spark_version": spark.version}
    timings = []
    for name, sql in queries.items():
        seconds = [of_round[name][0] for of_round in runs]
        timing = {"id": name, "dataset": "tpch", "sql": sql, "seconds": median(seconds), "runs": seconds}
        timings.append({**timing, "metrics": runs[0][name][1]})
    return {"cluster": {**cluster, "spark_conf": CONF}, "timings": timings}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and the rest; by default, generated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("cluster-timings.json"))
    args = parser.parse_args()
    network.enter_own_network()
    with TemporaryDirectory() as temporary:
        if args.data is None:
            tpch.generate(Path(temporary), 1, "lineitem", "orders", "partsupp")
        with standalone.cluster(WORKERS, LINK_BYTES_PER_S, Path(temporary)):
            recorded = measure((args.data or Path(temporary)).resolve(), args.rounds)
    args.output.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
