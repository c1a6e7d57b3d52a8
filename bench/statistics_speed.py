"""Times the statistics of TPC-H lineitem in dagcast, DuckDB and Spark, and measures dagcast's memory.

    pip install duckdb pyspark tpchgen-cli
    cargo build --release
    python bench/statistics_speed.py DIR

DIR keeps the generated tables (2.7 GB) between runs. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

MB = 1e6
TIMES_FASTER_THAN_DUCKDB = 1
TIMES_FASTER_THAN_SPARK = 5
MOST_MEMORY_BYTES = 512 * MB


class Server:
    """A `dagcast serve` with an empty database."""

    def __init__(self, binary: Path, scratch: Path) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        database = Path(tempfile.mkdtemp(dir=scratch), "db")
        command = [str(binary), "serve", "--listen", address, "--database", f"sqlite://{database}"]
        self.url = f"http://{address}"
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.peak_bytes = 0

    def __enter__(self) -> "Server":
        while self.process.poll() is None:
            try:
                urllib.request.urlopen(f"{self.url}/readyz").close()
                return self
            except urllib.error.URLError:
                time.sleep(0.05)
        raise RuntimeError("the server did not start")

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.process.terminate()
        _, _, usage = os.wait4(self.process.pid, 0)
        self.peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def upload(self, file: Path) -> Any:
        """Returns once the file has been sent, summarised and stored."""
        with file.open("rb") as body:
            headers = {"Content-Length": str(file.stat().st_size)}
            blocks = iter(lambda: body.read(1 << 20), b"")
            request = urllib.request.Request(f"{self.url}/v1/tables/lineitem/data", blocks, headers, method="PUT")
            with urllib.request.urlopen(request) as answer:
                return json.load(answer)


def lineitem(folder: Path, scale: int) -> Path:
    file = folder / f"sf{scale}" / "lineitem.parquet"
    if not file.exists():
        options = ["--scale-factor", str(scale), "--tables", "lineitem", "--output-dir", str(file.parent)]
        subprocess.run(["tpchgen-cli", "parquet", *options], check=True)
    return file


def fastest(runs: int, work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(seconds() for _ in range(runs))


def time_duckdb(file: Path, runs: int) -> tuple[str, float]:
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.read_parquet(str(file)).create_view("lineitem")
    return f"DuckDB {duckdb.__version__}, SUMMARIZE", fastest(
        runs, lambda: connection.sql("SUMMARIZE lineitem").fetchall()
    )


def time_spark(file: Path, scratch: Path, runs: int) -> tuple[str, float]:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.statistics.histogram.enabled": "true",
    }
    spark = SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate()
    try:
        spark.catalog.createTable("lineitem", str(file), "parquet")
        # Compiles Spark's hot code before the clock starts.
        spark.table("lineitem").limit(200_000).write.saveAsTable("warm_up")
        spark.sql("ANALYZE TABLE warm_up COMPUTE STATISTICS FOR ALL COLUMNS")
        seconds = fastest(runs, lambda: spark.sql("ANALYZE TABLE lineitem COMPUTE STATISTICS FOR ALL COLUMNS"))
        return f"Spark {spark.version}, ANALYZE with histograms", seconds
    finally:
        spark.stop()


def worst_distinct_error(file: Path, columns: list[dict[str, Any]]) -> float:
    import duckdb

    table = duckdb.read_parquet(str(file))
    counts = (table.select(column["name"]).distinct().shape[0] for column in columns)
    return float(max(abs(column["distinct"] / count - 1) for column, count in zip(columns, counts, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/dagcast")
    parser.add_argument("--runs", type=int, default=3, help="of dagcast and DuckDB; the fastest counts")
    parser.add_argument("--spark-runs", type=int, default=1)
    arguments = parser.parse_args()
    small, large = (lineitem(arguments.folder.resolve(), scale) for scale in (1, 10))

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # A child's peak starts at its parent's, so memory is measured before any peer is loaded.
        with Server(arguments.binary, scratch) as server:
            table = server.upload(small)
            ours = fastest(arguments.runs, lambda: server.upload(small))
        print(
            f"dagcast, {table['rows']:,} rows on {os.cpu_count()} cores: {ours:.2f} s, {server.peak_bytes / MB:.0f} MB"
        )
        with Server(arguments.binary, scratch) as server:
            seconds = fastest(1, lambda: server.upload(large))
        print(f"dagcast, ten times the rows: {seconds:.1f} s, {server.peak_bytes / MB:.0f} MB (target: under 512)")
        holds = server.peak_bytes < MOST_MEMORY_BYTES

        for (peer, theirs), target in (
            (time_duckdb(small, arguments.runs), TIMES_FASTER_THAN_DUCKDB),
            (time_spark(small, scratch, arguments.spark_runs), TIMES_FASTER_THAN_SPARK),
        ):
            print(f"{peer}: {theirs:.2f} s, {theirs / ours:.1f} times ours (target: over {target})")
            holds &= theirs / ours > target
    print(f"largest error of a distinct count: {worst_distinct_error(small, table['columns']):.2%}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
