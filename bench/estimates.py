#!/usr/bin/env python3
"""SQL estimates against a real local Spark, on the TPC-H tables at scale 1.

  speed     the time to estimate the 22 queries over HTTP, against the time that a warm Spark takes to plan them
  accuracy  the errors of both models on the 22 queries, before and after learning from the other queries beside
            this file; takes about 15 minutes on two cores

Needs Java, `cargo build --release` and `pip install pyspark tpchgen-cli`.
"""

import argparse
import http.client
import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from pyspark.sql import SparkSession

HERE = Path(__file__).resolve().parent
SPEED_BAR = 10
WARM_UP_ROUNDS = 15
CONF = {"spark.master": f"local[{os.cpu_count()}]", "spark.driver.memory": "6g"}
STRATEGIES = {
    "BroadcastHashJoin": "broadcast_hash",
    "SortMergeJoin": "sort_merge",
    "ShuffledHashJoin": "shuffle_hash",
    "BroadcastNestedLoopJoin": "broadcast_nested_loop",
    "CartesianProduct": "cartesian",
}


class Dagcast:
    """A client that keeps its connection open, as Spark's does."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def send(self, method: str, path: str, body: bytes) -> bytes:
        self.connection.request(method, path, body)
        reply = self.connection.getresponse()
        answer = reply.read()
        if reply.status >= 300:
            sys.exit(f"{method} {path}: {answer.decode()}")
        return answer

    def ask(self, sql: str, model: str = "staged") -> bytes:
        return self.send("POST", "/v1/estimates/sql", json.dumps({"sql": sql, "model": model}).encode())

    def estimate(self, sql: str, model: str = "staged") -> Any:
        return json.loads(self.ask(sql, model))


def read_queries(file: str) -> dict[str, str]:
    parts = re.split(r"^-- name: (\S+)\n", (HERE / file).read_text(), flags=re.MULTILINE)
    return {name: text.strip().rstrip(";") for name, text in zip(parts[1::2], parts[2::2], strict=True)}


@contextmanager
def serving(binary: Path, folder: Path, tables: list[Path]) -> Iterator[Dagcast]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(binary.resolve()), "serve", "--listen", f"127.0.0.1:{port}", "--database", f"sqlite://{folder}/db"]
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        dagcast = Dagcast(port)
        dagcast.send("PUT", "/v1/clusters/default", json.dumps({"spark_conf": CONF}).encode())
        for table in tables:
            dagcast.send("PUT", f"/v1/tables/{table.stem}/data", table.read_bytes())
        yield dagcast
    finally:
        server.terminate()
        server.wait()


def start_spark(tables: list[Path]) -> SparkSession:
    builder = SparkSession.builder
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    for key, value in {**CONF, **local, "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}.items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    for table in tables:
        spark.read.parquet(str(table)).createOrReplaceTempView(table.stem)
    return spark


def spark_plan(spark: SparkSession, sql: str) -> Any:
    """Parses, analyses, optimises and plans. The plan stays in the JVM."""
    return spark._jsparkSession.sql(sql).queryExecution().executedPlan()


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def speed(dagcast: Dagcast, spark: SparkSession, rounds: int) -> bool:
    queries = read_queries("estimates_tpch.sql")
    ours: dict[str, list[float]] = {name: [] for name in queries}
    theirs: dict[str, list[float]] = {name: [] for name in queries}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name, sql in queries.items():
            theirs[name].append(seconds_of(partial(spark_plan, spark, sql)))
        for name, sql in queries.items():
            ours[name].append(seconds_of(partial(dagcast.ask, sql)))

    print(f"{'query':8}{'Spark ms':>10}{'dagcast ms':>12}{'ratio':>8}  join strategies")
    spark_total = our_total = 0.0
    for name, sql in queries.items():
        spark_ms, our_ms = (1000 * median(times[name][WARM_UP_ROUNDS:]) for times in (theirs, ours))
        spark_total, our_total = spark_total + spark_ms, our_total + our_ms
        joins = re.findall("|".join(STRATEGIES), spark_plan(spark, sql).toString())
        same = sorted(STRATEGIES[join] for join in joins) == sorted(dagcast.estimate(sql)["join_strategies"])
        print(f"{name:8}{spark_ms:10.1f}{our_ms:12.2f}{spark_ms / our_ms:8.1f}  {'as Spark' if same else 'DIFFER'}")
    print(f"{'all':8}{spark_total:10.1f}{our_total:12.2f}{spark_total / our_total:8.1f}  (bar: {SPEED_BAR})")
    return spark_total / our_total >= SPEED_BAR


def time_on_spark(spark: SparkSession, queries: dict[str, str], rounds: int) -> dict[str, float]:
    """Medians of shuffled rounds, after one that only warms the JVM."""
    times: dict[str, list[float]] = {name: [] for name in queries}
    for seed in range(1 + rounds):
        for name in random.Random(seed).sample(list(queries), len(queries)):
            times[name].append(seconds_of(spark.sql(queries[name]).write.format("noop").mode("overwrite").save))
    return {name: median(runs[1:]) for name, runs in times.items()}


def accuracy(dagcast: Dagcast, spark: SparkSession, rounds: int) -> None:
    scored, taught = read_queries("estimates_tpch.sql"), read_queries("estimates_shapes.sql")
    actual = time_on_spark(spark, scored | taught, rounds)

    def report(title: str, model: str) -> None:
        answers = [(dagcast.estimate(sql, model), actual[name]) for name, sql in scored.items()]
        error = fmean(abs(seconds - answer["seconds"]) / seconds for answer, seconds in answers)
        inside = fmean(answer["seconds_low"] <= seconds <= answer["seconds_high"] for answer, seconds in answers)
        width = median(answer["seconds_high"] / answer["seconds_low"] for answer, _ in answers)
        print(f"{title:28}{error:8.0%}{inside:20.0%}{width:12.2f}")

    print(f"{'model':28}{'error':>8}{'inside the interval':>20}{'high / low':>12}")
    report("classic", "classic")
    report("staged, no history", "staged")
    lessons = [{"sql": sql, "seconds": actual[name]} for name, sql in taught.items()]
    random.Random(0).shuffle(lessons)
    for known, batch in ((10, lessons[:10]), (len(lessons), lessons[10:])):
        dagcast.send("POST", "/v1/clusters/default/observations", json.dumps({"observations": batch}).encode())
        report(f"staged, {known} observations", "staged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", nargs="?", choices=["speed", "accuracy"], default="speed")
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and the rest; by default, generated")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/dagcast")
    parser.add_argument("--rounds", type=int, help="timed rounds; by default 15 for speed and 3 for accuracy")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if args.data is None:
            beside_python = Path(sys.executable).with_name("tpchgen-cli")
            tool = str(beside_python) if beside_python.exists() else "tpchgen-cli"
            subprocess.run([tool, "parquet", "-s", "1", "--output-dir", temporary], check=True)
        tables = sorted((args.data or folder).glob("*.parquet"))
        with start_spark(tables) as spark, serving(args.binary, folder, tables) as dagcast:
            if args.measure == "accuracy":
                accuracy(dagcast, spark, args.rounds or 3)
            elif not speed(dagcast, spark, args.rounds or 15):
                sys.exit("below the bar")


if __name__ == "__main__":
    main()
