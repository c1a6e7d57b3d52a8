#!/usr/bin/env python3
"""SQL estimates against a real local Spark, on the TPC-H tables at scale 1.

  speed     the time to estimate the 22 queries over HTTP, against the time that a warm Spark takes to plan them
  accuracy  the errors of both models on the 22 queries, before and after learning from the other queries beside
            this file; takes about 15 minutes on two cores

Needs Java, `cargo build --release` and `pip install pyspark tpchgen-cli`.
"""

import random
import re
import sys
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import tpch
from local_spark import mirror_spark, seconds_of, spark_plan, start_spark, time_rounds
from pyspark.sql import SparkSession
from server import Server, command_line, start

ESTIMATES = "/v1/estimates/sql"
SPEED_BAR = 10
WARM_UP_ROUNDS = 15
STRATEGIES = {
    "BroadcastHashJoin": "broadcast_hash",
    "SortMergeJoin": "sort_merge",
    "ShuffledHashJoin": "shuffle_hash",
    "BroadcastNestedLoopJoin": "broadcast_nested_loop",
    "CartesianProduct": "cartesian",
}


def speed(server: Server, spark: SparkSession, rounds: int) -> bool:
    queries = tpch.read_queries("estimates_tpch.sql")
    times: dict[str, list[list[float]]] = {name: [] for name in queries}
    for turn in range(WARM_UP_ROUNDS + rounds):
        # The server keeps the rows of a query that it has seen, so each round's queries return one more constant.
        new = {name: re.sub("(?m)^SELECT ", f"SELECT {turn} AS turn, ", sql, count=1) for name, sql in queries.items()}
        theirs = [seconds_of(partial(spark_plan, spark, sql)) for sql in new.values()]
        first, again = (
            [seconds_of(partial(server.send, "POST", ESTIMATES, {"sql": sql})) for sql in new.values()]
            for _ in range(2)
        )
        for name, *seconds in zip(queries, theirs, first, again, strict=True):
            times[name].append(seconds)

    def row(name: str, spark_ms: float, first_ms: float, again_ms: float) -> str:
        return f"{name:8}{spark_ms:10.1f}" + "".join(f"{ms:12.2f}{spark_ms / ms:8.1f}" for ms in (first_ms, again_ms))

    print(f"{'query':8}{'Spark ms':>10}{'dagcast ms':>12}{'ratio':>8}{'again ms':>12}{'ratio':>8}  join strategies")
    medians = {name: [1000 * median(of) for of in zip(*times[name][WARM_UP_ROUNDS:], strict=True)] for name in queries}
    for name, sql in queries.items():
        joins = re.findall("|".join(STRATEGIES), spark_plan(spark, sql).toString())
        predicted = server.post(ESTIMATES, {"sql": sql})["join_strategies"]
        same = sorted(STRATEGIES[join] for join in joins) == sorted(predicted)
        print(row(name, *medians[name]), " as Spark" if same else " DIFFER")
    totals = list(map(sum, zip(*medians.values(), strict=True)))
    print(row("all", *totals))
    return totals[0] / totals[1] >= SPEED_BAR


def accuracy(server: Server, spark: SparkSession, rounds: int) -> None:
    scored, taught = tpch.read_queries("estimates_tpch.sql"), tpch.read_queries("estimates_shapes.sql")
    timed = time_rounds(spark, scored | taught, rounds)
    actual = {name: median(times[name] for times in timed) for name in scored | taught}

    def report(title: str, model: str) -> None:
        answers = [(server.post(ESTIMATES, {"sql": sql, "model": model}), actual[name]) for name, sql in scored.items()]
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
        server.post("/v1/clusters/default/observations", {"observations": batch})
        report(f"staged, {known} observations", "staged")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("measure", nargs="?", choices=["speed", "accuracy"], default="speed")
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and the rest; by default, generated")
    parser.add_argument("--rounds", type=int, help="timed rounds; by default 15 for speed and 3 for accuracy")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        data = args.data or Path(temporary)
        if args.data is None:
            tpch.generate(data)
        tables = sorted(data.glob("*.parquet"))
        with start_spark(tables) as spark, start(args.binary) as server:
            mirror_spark(server, tables)
            if args.measure == "accuracy":
                accuracy(server, spark, args.rounds or 3)
            elif not speed(server, spark, args.rounds or 15):
                sys.exit("below the bar")


if __name__ == "__main__":
    main()
