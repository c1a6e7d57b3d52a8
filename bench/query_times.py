#!/usr/bin/env python3
"""Table 3 of Xu et al. 2021: the error of predicted query times, after `dagcast.calibrate` alone.

The queries of query_times.sql run on TPC-H at scale 1, once to warm the JVM and then in shuffled rounds. Each round
gives formula (12), the mean of |actual - estimate| / actual, for each kind of query. A query's kind follows the join
that Spark plans for it. Takes about 7 minutes on two cores.

Needs Java, `cargo build --release` and `pip install ./clients/python pyspark tpchgen-cli`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import dagcast
import tpch
from local_spark import mirror_spark, spark_plan, start_spark, time_rounds
from server import command_line, start

KINDS = ("Scan", "Broadcast join", "Shuffle join")
Times = Mapping[str, float]


def kind_of(spark: Any, sql: str) -> str:
    plan = spark_plan(spark, sql).toString()
    return "Broadcast join" if "BroadcastHashJoin" in plan else "Shuffle join" if "Join" in plan else "Scan"


def error(predicted: Times, actual: Times, names: list[str]) -> float:
    return fmean(abs(actual[name] - predicted[name]) / actual[name] for name in names)


def scaled_to_fit(predicted: Times, actual: Times) -> Times:
    """By the factor of least error, which makes one of the predictions exact."""
    factors = (actual[name] / predicted[name] for name in actual)
    candidates = ({name: seconds * factor for name, seconds in predicted.items()} for factor in factors)
    return min(candidates, key=lambda candidate: error(candidate, actual, list(actual)))


def measure(spark: Any, client: dagcast.Client, repeats: int) -> None:
    queries = tpch.read_queries("query_times.sql")

    def predict(model: str, cluster: str) -> Times:
        def ask(sql: str) -> Any:
            return client.request("POST", "/v1/estimates/sql", {"sql": sql, "model": model, "cluster": cluster})

        return {name: ask(sql)["seconds"] for name, sql in queries.items()}

    classic, staged, untaught = predict("classic", "taught"), predict("staged", "taught"), predict("staged", "default")
    rounds = time_rounds(spark, queries, repeats)
    usual = {name: median(times[name] for times in rounds) for name in queries}
    kinds = {name: kind_of(spark, sql) for name, sql in queries.items()}
    for name in queries:
        runs = " ".join(f"{times[name]:5.2f}" for times in rounds)
        print(f"{name:32}{kinds[name]:16}classic {classic[name]:5.2f}  staged {staged[name]:5.2f}  runs {runs}")

    groups = {kind: [name for name in queries if kinds[name] == kind] for kind in KINDS} | {"All": list(queries)}
    print(f"\n| | {' | '.join(f'{kind} ({len(names)})' for kind, names in groups.items())} |")
    print("| --- " * (len(groups) + 1) + "|")
    for title, predicted in {
        "`classic`": classic,
        "`classic`, scaled with hindsight": scaled_to_fit(classic, usual),
        "`staged`": staged,
        "`staged`, not calibrated": untaught,
        "Noise: each query's own median": usual,
    }.items():
        errors = ([error(predicted, times, names) for times in rounds] for names in groups.values())
        print(
            f"| {title} | {' | '.join(f'{fmean(e):.0%} ({100 * min(e):.0f} to {100 * max(e):.0f})' for e in errors)} |"
        )


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("step", nargs="?", choices=["calibrate", "measure"], help="only this step; needs --folder")
    parser.add_argument("--folder", type=Path, help="keeps the server's database from one step to the next")
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and the rest; by default, generated")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if args.step and not args.folder:
        parser.error("a single step needs --folder")
    with TemporaryDirectory() as temporary:
        data = args.data or Path(temporary)
        if args.data is None:
            tpch.generate(data)
        tables = sorted(data.glob("*.parquet")) if args.step != "calibrate" else []
        with start_spark(tables) as spark, start(args.binary, folder=args.folder) as server:
            mirror_spark(server, tables)
            client = dagcast.Client(server.url, patience_seconds=60)
            if args.step != "measure":
                spark.sql(f"CREATE DATABASE scratch LOCATION '{temporary}/scratch'")
                # As long as the default call gives its queries. Its fits teach another model.
                taught = dagcast.calibrate(
                    spark, cluster="taught", seconds=144, fits=False, database="scratch", client=client
                )
                if not taught:
                    sys.exit("the calibration failed")
            if args.step != "calibrate":
                measure(spark, client, args.repeats)


if __name__ == "__main__":
    main()
