#!/usr/bin/env python3
"""Measures what a sweep, an edit and one more observation cost beside a whole plan, over uploaded TPC-H tables.

Each pipeline of the workflow filters `lineitem`, joins `orders` and aggregates. No two queries are equal, and each
plan or sweep that counts as cold has literals that the server has not seen. Needs `pip install tpchgen-cli`, or --data.
"""

import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tpch
from server import Json, Server, command_line, start

TABLES = ("lineitem", "orders")
CLUSTERS = 50
OBSERVATIONS = "/v1/clusters/default/observations"
UNSEEN = itertools.count(1)


class Bench:
    def __init__(self, server: Server, by_cpu: bool, repeats: int) -> None:
        self.server, self.by_cpu, self.repeats = server, by_cpu, repeats

    def clock(self) -> float:
        # Linux's id for the CPU clock of another process, as `clock_getcpuclockid` computes it.
        return time.clock_gettime(~self.server.pid << 3 | 2) if self.by_cpu else time.perf_counter()

    def seconds(self, path: str, request: Json) -> float:
        began = self.clock()
        self.server.send("POST", path, request)
        return self.clock() - began

    def plan(self, request: Json) -> float:
        return self.seconds("/v1/workflows?dry_run=true", request)

    def median(self, measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(self.repeats))


def first_query() -> str:
    columns = "l_orderkey, l_partkey, l_shipmode, l_extendedprice * (1 - l_discount) AS revenue"
    return f"SELECT {columns} FROM lineitem WHERE l_shipdate > '1995-01-01' AND l_extendedprice > {next(UNSEEN)}"


def workflow(tasks: int, writes: bool) -> Json:
    """With `writes`, each task writes a table, as in dbt. Without, outputs are held, so an order must be searched."""
    listed: list[Json] = []
    for n in range(tasks // 3):
        queries = {
            f"lines_{n}": first_query(),
            f"sales_{n}": f"SELECT o_custkey, o_orderpriority, l_shipmode, revenue FROM lines_{n} "
            "JOIN orders ON l_orderkey = o_orderkey WHERE o_orderstatus <> 'P'",
            f"mart_{n}": f"SELECT o_custkey, l_shipmode, sum(revenue) AS revenue FROM sales_{n} GROUP BY 1, 2",
        }
        listed += [{"id": name, "sql": sql} | ({"writes": name} if writes else {}) for name, sql in queries.items()]
    return {"name": "bench", "tasks": listed}


def report(what: str, figure: float, bar: float, unit: str) -> bool:
    print(f"{what:<62}{figure:9.3f} {unit:<6} (bar {bar:g}){'' if figure < bar else '  MISSED'}", flush=True)
    return figure < bar


def plans(bench: Bench, tasks: int, writes: bool) -> list[bool]:
    def sweep() -> float:
        return bench.seconds("/v1/sweeps", {"workflow": workflow(tasks, writes), "nodes": [*range(1, CLUSTERS + 1)]})

    def after_an_edit() -> float:
        request["tasks"][0]["sql"] = first_query()
        return bench.plan(request)

    cold = bench.median(lambda: bench.plan(workflow(tasks, writes)))
    print(f"{tasks} tasks that {'write tables' if writes else 'hold their outputs'}: a plan takes {cold:.3f} s")
    swept = report(f"  a sweep of {CLUSTERS} clusters", bench.median(sweep) / cold, 3, "plans")
    request = workflow(tasks, writes)
    bench.plan(request)
    return [swept, report("  planning again after one edit", bench.median(after_an_edit) / cold, 0.2, "plans")]


def one_task(bench: Bench, tasks: int) -> bool:
    """The table gets a new version each time, so that the server cannot reuse the workflow's plan."""
    request = workflow(tasks, writes=True)
    cold = bench.plan(request)
    run = {"workflow_name": "bench", "task": "mart_0", "seconds": 5}

    def observe() -> float:
        bench.server.send("PATCH", "/v1/tables/lineitem", {"files": next(UNSEEN)})
        bench.plan(workflow(3, writes=True))
        return bench.seconds(OBSERVATIONS, {"observations": [run]})

    bench.server.post("/v1/workflows", request)
    return report(f"observing one of {tasks} tasks, whose table changed", bench.median(observe) / cold, 0.2, "plans")


def one_more_run(bench: Bench, arrivals: int) -> bool:
    rng = random.Random(1)
    columns = [{"name": f"c{n}", "type": "bigint", "distinct": 10 ** (1 + n % 7)} for n in range(40)]
    bench.server.send("PUT", "/v1/tables/declared", {"rows": 1e8, "columns": columns})
    shapes = ("SELECT c{}, sum(c{}) FROM declared GROUP BY 1", "SELECT c{}, c{} FROM declared ORDER BY 1")
    queries = [shape.format(a, b) for shape in shapes for a in range(20) for b in range(20, 25)]
    modelled = {sql: bench.server.post("/v1/estimates/sql", {"sql": sql})["seconds"] for sql in queries}

    def runs(count: int) -> Json:
        chosen = rng.choices(queries, k=count)
        return {"observations": [{"sql": it, "seconds": modelled[it] * rng.lognormvariate(0.4, 0.2)} for it in chosen]}

    def estimate() -> float:
        return bench.seconds("/v1/estimates/sql", {"sql": queries[0]})

    bench.server.post(OBSERVATIONS, runs(2000))
    usual = statistics.median(estimate() for _ in range(20))
    added = [1000 * (bench.seconds(OBSERVATIONS, runs(1)) + estimate() - usual) for _ in range(arrivals)]
    print(f"one more run among 2,000, posted and used: mean {statistics.mean(added):.1f} ms, max {max(added):.0f} ms")
    return report(f"  the median of {arrivals}", statistics.median(added), 10, "ms")


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and orders.parquet")
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--arrivals", type=int, default=200, help="how many runs to post one by one")
    parser.add_argument("--cpu", action="store_true", help="count the server's CPU time, on a busy Linux machine")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, start(args.binary) as server:
        folder = args.data or Path(temporary)
        if not args.data:
            tpch.generate(folder, 0.1, *TABLES)
        for table in TABLES:
            server.upload(table, folder / f"{table}.parquet")
        bench = Bench(server, args.cpu, args.repeats)
        # The first plan loads the tables.
        bench.plan(workflow(3, writes=True))
        held = [*plans(bench, args.tasks, writes=True), *plans(bench, args.tasks, writes=False)]
        held += [one_task(bench, args.tasks), one_more_run(bench, args.arrivals)]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
