#!/usr/bin/env python3
"""Table 2 of Xu et al. 2021: the peak memory and the time of a mixed workflow in four orders, on real Spark.

Usage: bench/workflows.py figure-1|marts|text [--scale 1] [--repeats 5] [--bind]
       bench/workflows.py second-run [--repeats 5]

It needs the Python client with its extra `spark`, and tpchgen-cli. The workflow's tables, as Arrow holds them, are 1.2
times the memory given, which is the plan's `memory_limit_bytes`. Two runs warm Spark and teach the planner. Then
the orders take turns, each round starting one further on.

With `--bind`, Spark's own pool for tasks and cache is cut to that memory too, so that it evicts and spills by itself.
`figure-1 --scale 10 --bind` is the size for the paper's comparison.

`second-run` runs the first example of docs/python.md twice on a new server, and compares prediction and time.
"""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import dagcast
import numpy
import pandas
import pyarrow.parquet
from local_spark import start_spark
from pyspark.sql import DataFrame, SparkSession
from workflows_cases import CASES

ORDERS = ("kahn", "platform_first", "search", "least memory")
DATA_OVER_MEMORY = 1.2
HEAP_OVER_DATA = 16
MIB = 1 << 20
RESERVED_BYTES = 300 * MIB


@dataclass
class Measured:
    plan: dagcast.Plan
    peak_bytes: int
    on_disk_bytes: int
    seconds: float
    results: list[float]


def python_bytes(value: Any) -> int:
    return int(value.memory_usage(deep=True).sum()) if isinstance(value, pandas.DataFrame) else len(pickle.dumps(value))


def measure(flow: dagcast.Workflow, spark: SparkSession, order: str, memory_bytes: int) -> Measured:
    """Memory is read from Spark and from the objects, not from the wrapper's own accounts. Reading it is not timed."""
    context = spark.sparkContext._jsc.sc()
    objects: dict[str, int] = {}
    peak_bytes, on_disk_bytes, reading_seconds = 0, 0, 0.0

    def read_memory(run: dagcast.Run, task: str) -> None:
        nonlocal peak_bytes, on_disk_bytes, reading_seconds
        began = time.monotonic()
        objects[task] = 0 if isinstance(run[task], DataFrame) else python_bytes(run[task])
        context.listenerBus().waitUntilEmpty()
        stored = [(rdd.memSize(), rdd.diskSize()) for rdd in context.getRDDStorageInfo()]
        cached = sum(map(sum, stored))
        on_disk_bytes = max(on_disk_bytes, sum(on_disk for _, on_disk in stored))
        peak_bytes = max(peak_bytes, cached + sum(objects[held] for held in run.outputs))
        reading_seconds += time.monotonic() - began

    # Within a limit the search minimises switches, so the lowest peak is asked for without one.
    limited: dict[str, Any] = {"scheduler": order, "memory_limit_bytes": memory_bytes}
    options: dict[str, Any] = {"objective": "memory"} if order == "least memory" else limited
    with flow.run(**options, on_finish=read_memory, progress=False) as run:
        if run.plan is None:
            sys.exit("the run had no plan")
        results = []
        for _, value in sorted(run.outputs.items()):
            results += numpy.ravel(sorted(value.collect()) if isinstance(value, DataFrame) else value).tolist()
        return Measured(run.plan, peak_bytes, on_disk_bytes, run.seconds - reading_seconds, results)


def compare_orders(case: str, folder: Path, scale: float, repeats: int, binds: bool) -> None:
    write_tables, add_tasks = CASES[case]
    write_tables(folder, scale)
    files = sorted(folder.glob("*.parquet"))
    data_bytes = sum(pyarrow.parquet.read_table(file).nbytes for file in files)
    memory_bytes = round(data_bytes / DATA_OVER_MEMORY)
    conf = {
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    if binds:
        # The heap stays ample, since every conversion to pandas passes through it, outside the pool.
        heap_bytes = max(2048 * MIB, HEAP_OVER_DATA * data_bytes)
        conf["spark.driver.memory"] = f"{heap_bytes // MIB}m"
        conf["spark.driver.maxResultSize"] = "0"
        conf["spark.memory.fraction"] = f"{memory_bytes / (heap_bytes - RESERVED_BYTES):.4f}"
    spark = start_spark(files, conf)
    flow = dagcast.Workflow(case, spark, client=dagcast.Client(patience_seconds=60))
    add_tasks(flow)

    first, _ = (measure(flow, spark, "kahn", memory_bytes) for _ in range(2))
    runs: dict[str, list[Measured]] = {order: [] for order in ORDERS}
    for repeat in range(repeats):
        for turn in range(len(ORDERS)):
            order = ORDERS[(repeat + turn) % len(ORDERS)]
            runs[order].append(last := measure(flow, spark, order, memory_bytes))
            numpy.testing.assert_allclose(last.results, first.results, rtol=1e-6, atol=1e-9)
            print(order, f"{last.seconds:.2f} s, {last.peak_bytes / MIB:.1f} MiB:", *last.plan.order, file=sys.stderr)
    spark.stop()

    print(f"{case}: {data_bytes / MIB:.0f} MiB of data, {memory_bytes / MIB:.0f} MiB given; median (least to most)")
    print(
        f"Before any run: predicted peak {first.plan.peak_bytes / MIB:.1f} MiB, measured {first.peak_bytes / MIB:.1f}"
    )
    print("| Order | Switches | Peak, MiB | Against Kahn | Predicted peak | Cache on disk, MiB ", end="")
    print("| Seconds | Against Kahn | Predicted seconds |")
    print("| --- " * 9 + "|")
    for order, measured in runs.items():
        pairs = list(zip(measured, runs["kahn"], strict=True))
        cells = (
            order,
            spread([it.plan.switches for it in measured], "{:.0f}"),
            spread([it.peak_bytes / MIB for it in measured], "{:.1f}"),
            spread([it.peak_bytes / kahn.peak_bytes - 1 for it, kahn in pairs], "{:+.0%}"),
            spread([it.plan.peak_bytes / it.peak_bytes - 1 for it in measured], "{:+.0%}"),
            spread([it.on_disk_bytes / MIB for it in measured], "{:.0f}"),
            spread([it.seconds for it in measured], "{:.1f}"),
            spread([it.seconds / kahn.seconds - 1 for it, kahn in pairs], "{:+.0%}"),
            spread([it.plan.seconds / it.seconds - 1 for it in measured], "{:+.0%}"),
        )
        print(f"| {' | '.join(cells)} |")


def spread(values: list[float], form: str) -> str:
    least, middle, most = (form.format(value) for value in (min(values), median(values), max(values)))
    return middle if least == most else f"{middle} ({least} to {most})"


def predict_second_runs(folder: Path, repeats: int) -> None:
    manual = (Path(__file__).resolve().parents[1] / "docs" / "python.md").read_text()
    example = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0]
    for repeat in range(repeats):
        variables = {**os.environ, "DAGCAST_HOME": str(folder / str(repeat))}
        for _ in range(2):
            printed = subprocess.check_output([sys.executable, "-c", example], cwd=folder, env=variables, text=True)
            print(printed, file=sys.stderr)
        [(seconds, predicted)] = re.findall(r"succeeded: ([\d.]+) s, predicted ([\d.]+) s\n", printed)
        print(f"second run: {seconds} s, predicted {predicted} s, {float(predicted) / float(seconds) - 1:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=[*CASES, "second-run"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--bind", action="store_true", help="cut Spark's memory pool to the memory given")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DAGCAST_URL", None)
        os.environ["DAGCAST_HOME"] = folder
        if arguments.case == "second-run":
            predict_second_runs(Path(folder), arguments.repeats)
        else:
            compare_orders(arguments.case, Path(folder), arguments.scale, arguments.repeats, arguments.bind)


if __name__ == "__main__":
    main()
