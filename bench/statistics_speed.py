#!/usr/bin/env python3
"""Times the statistics of TPC-H lineitem in dagcast, DuckDB and Spark, and measures dagcast's memory.

Needs Java, Linux, `cargo build --release` and `pip install duckdb pyspark tpchgen-cli`. Exits 1 if a target is missed.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import tpch
from local_spark import seconds_of, start_spark
from server import Json, command_line, memory_bytes, start

MB = 1e6
TIMES_FASTER_THAN_DUCKDB = 1
TIMES_FASTER_THAN_SPARK = 5
MAX_MEMORY_BYTES = 512 * MB


def lineitem(folder: Path, scale: int) -> Path:
    file = folder / f"sf{scale}" / "lineitem.parquet"
    if not file.exists():
        tpch.generate(file.parent, scale, "lineitem")
    return file


def fastest(runs: int, work: Callable[[], object]) -> float:
    return min(seconds_of(work) for _ in range(runs))


def time_dagcast(binary: Path, file: Path, runs: int) -> tuple[Json, float, int]:
    """The table, the seconds until it is stored, and the server's peak memory."""
    with start(binary) as server:
        seconds = fastest(runs, lambda: server.upload("lineitem", file))
        return json.loads(server.send("GET", "/v1/tables/lineitem")), seconds, memory_bytes(server.pid, "VmHWM")


def time_duckdb(file: Path, runs: int) -> tuple[str, float]:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.read_parquet(str(file)).create_view("lineitem")
    seconds = fastest(runs, lambda: connection.sql("SUMMARIZE lineitem").fetchall())
    return f"DuckDB {duckdb.__version__}, SUMMARIZE", seconds


def time_spark(file: Path, runs: int) -> tuple[str, float]:
    conf = {"spark.driver.memory": "4g", "spark.sql.statistics.histogram.enabled": "true"}
    with TemporaryDirectory() as warehouse, start_spark(conf=conf | {"spark.sql.warehouse.dir": warehouse}) as spark:
        spark.catalog.createTable("lineitem", str(file), "parquet")
        # Compiles Spark's hot code before the clock starts.
        spark.table("lineitem").limit(200_000).write.saveAsTable("warm_up")
        spark.sql("ANALYZE TABLE warm_up COMPUTE STATISTICS FOR ALL COLUMNS")
        seconds = fastest(runs, lambda: spark.sql("ANALYZE TABLE lineitem COMPUTE STATISTICS FOR ALL COLUMNS"))
        return f"Spark {spark.version}, ANALYZE with histograms", seconds


def worst_distinct_error(file: Path, columns: list[Json]) -> float:
    table = duckdb.read_parquet(str(file))
    counts = (table.select(column["name"]).distinct().shape[0] for column in columns)
    return float(max(abs(column["distinct"] / count - 1) for column, count in zip(columns, counts, strict=True)))


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path, help="keeps the generated tables (2.7 GB) between runs")
    parser.add_argument("--runs", type=int, default=3, help="of dagcast and DuckDB; the fastest counts")
    parser.add_argument("--spark-runs", type=int, default=1)
    arguments = parser.parse_args()
    small, large = (lineitem(arguments.folder.resolve(), scale) for scale in (1, 10))

    table, ours, peak_bytes = time_dagcast(arguments.binary, small, arguments.runs)
    print(f"dagcast, {table['rows']:,} rows on {os.cpu_count()} cores: {ours:.2f} s, {peak_bytes / MB:.0f} MB")
    _, seconds, peak_bytes = time_dagcast(arguments.binary, large, 1)
    print(f"dagcast, ten times the rows: {seconds:.1f} s, {peak_bytes / MB:.0f} MB (target: under 512)")
    holds = peak_bytes < MAX_MEMORY_BYTES

    for (peer, theirs), target in (
        (time_duckdb(small, arguments.runs), TIMES_FASTER_THAN_DUCKDB),
        (time_spark(small, arguments.spark_runs), TIMES_FASTER_THAN_SPARK),
    ):
        print(f"{peer}: {theirs:.2f} s, {theirs / ours:.1f} times ours (target: over {target})")
        holds &= theirs / ours > target
    print(f"largest error of a distinct count: {worst_distinct_error(small, table['columns']):.2%}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
