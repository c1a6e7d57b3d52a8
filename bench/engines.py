#!/usr/bin/env python3
"""Times mixed workflows with `platform="auto"`, beside plain Spark and each fixed choice of engines.

A time runs from adding the first task until every result is a pandas DataFrame, so it includes planning. The repeats
are interleaved, and follow one round that warms the JVM. Every result of every run must equal that of plain Spark.
The server has no statistics, as for a new user. The bars: 3 times as fast as plain Spark, and within 15% of the best
fixed choice.

Needs Java, Maven, `cargo build --release` and `pip install './clients/python[spark,duckdb]' tpcgen-cli`.
"""

import inspect
import logging
import random
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagcast
import pandas
import tpcds
from engines_cases import CASES, Case, Step
from local_spark import start_spark
from pyspark.sql import SparkSession
from server import command_line, serve

PLAIN, AUTO, BY_HAND = "plain Spark", "auto", "by hand"
Results = dict[str, pandas.DataFrame]


def inputs(step: Step, steps: Mapping[str, Step]) -> list[str]:
    if isinstance(step, str):
        return [name for name in re.findall(r"(?:FROM|JOIN) (\w+)", step) if name in steps]
    return list(inspect.signature(step).parameters)


def results(steps: Mapping[str, Step]) -> list[str]:
    read = {name for step in steps.values() for name in inputs(step, steps)}
    return [name for name in steps if name not in read]


def as_pandas(frame: Any) -> pandas.DataFrame:
    return frame if isinstance(frame, pandas.DataFrame) else frame.toPandas()


def run_plainly(spark: SparkSession, steps: Mapping[str, Step]) -> Results:
    """As a script without dagcast would. No output has two readers, so none is cached."""
    frames: dict[str, Any] = {}
    for name, step in steps.items():
        read = inputs(step, steps)
        if isinstance(step, str):
            for view in read:
                frame = frames[view]
                (spark.createDataFrame(frame) if isinstance(frame, pandas.DataFrame) else frame).createTempView(view)
            frames[name] = spark.sql(step)
            for view in read:
                spark.catalog.dropTempView(view)
        else:
            frames[name] = step(*(as_pandas(frames[it]) for it in read))
    return {name: as_pandas(frames[name]) for name in results(steps)}


def run_flow(flow: dagcast.Workflow, case: Case, steps: Mapping[str, Step], choice: str) -> tuple[Results, str]:
    """Also says where the SQL ran."""
    for name, step in steps.items():
        if isinstance(step, str):
            by_hand = "spark" if name in case.large else "duckdb"
            platform: Any = by_hand if choice == BY_HAND else choice
            flow.sql(name, step, platform=platform)
        else:
            flow.pandas(step, id=name)
    with flow.run(progress=False, **case.options) as run:
        stayed = [f"{it.task} ({it.seconds:.1f} s; {it.reason})" for it in run.tasks.values() if it.reason]
        engines = Counter(it.platform for it in run.tasks.values() if it.platform != "python")
        return {name: as_pandas(run[name]) for name in results(steps)}, f"{dict(engines)} {', '.join(stayed)}"


def assert_equal(found: Results, expected: Results) -> None:
    def in_order(frame: pandas.DataFrame) -> pandas.DataFrame:
        return frame.sort_values(list(frame.columns), ignore_index=True)

    for name, frame in expected.items():
        pandas.testing.assert_frame_equal(in_order(found[name]), in_order(frame), check_exact=True, obj=name)


def measure(spark: SparkSession, client: dagcast.Client, name: str, queries: Mapping[str, str], repeats: int) -> None:
    case = CASES[name]
    steps = {task: queries.get(step, step) if isinstance(step, str) else step for task, step in case.steps.items()}
    choices = [PLAIN, "spark", "duckdb", *([BY_HAND] if case.large else []), AUTO]
    expected, places = run_plainly(spark, steps), {}
    seconds: dict[str, list[float]] = defaultdict(list)
    for repeat in range(1 + repeats):
        # The run for `expected` has warmed Spark's queries.
        for choice in random.Random(repeat).sample(choices, len(choices)) if repeat else ["duckdb"]:
            began = time.perf_counter()
            if choice == PLAIN:
                found = run_plainly(spark, steps)
            else:
                flow = dagcast.Workflow(f"{name}, {choice}", spark, client=client)
                found, places[choice] = run_flow(flow, case, steps, choice)
            seconds[choice] += [time.perf_counter() - began] * bool(repeat)
            assert_equal(found, expected)

    medians = {choice: statistics.median(seconds[choice]) for choice in choices}
    print(f"\n{name}")
    for choice in choices:
        spread = f"{min(seconds[choice]):.2f} to {max(seconds[choice]):.2f}"
        print(f"  {choice:12}{medians[choice]:6.2f} s ({spread})  {places.get(choice, '')}")
    best = min(medians[choice] for choice in choices if choice != AUTO)
    speedup, behind = medians[PLAIN] / medians[AUTO], medians[AUTO] / best - 1
    print(
        f"  auto is {speedup:.1f} times as fast as plain Spark, and {behind:+.0%} on the best fixed choice", flush=True
    )


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--data", type=Path, help="a folder with TPC-DS's Parquet files; by default, scale 1 is made")
    parser.add_argument("--queries", type=Path, help="a folder that keeps the jar with the queries")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=CASES, action="append")
    args = parser.parse_args()
    logging.getLogger("dagcast").setLevel(logging.ERROR)
    with TemporaryDirectory() as temporary, serve(args.binary) as url:
        data = args.data or Path(temporary)
        if args.data is None:
            tpcds.generate(data)
        queries = tpcds.queries(args.queries or Path(temporary))
        spark = start_spark(data.glob("*.parquet"), {"spark.sql.execution.arrow.pyspark.enabled": "true"})
        for name in args.only or CASES:
            measure(spark, dagcast.Client(url, patience_seconds=60), name, queries, args.repeats)


if __name__ == "__main__":
    main()
