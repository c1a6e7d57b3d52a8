"""For each limit on a request: how soon an input past it is refused, and what ten times an input below it costs.

Each measurement has a fresh server with the default limits. Costs are the server's CPU time, the least of three
requests, so that other load on the machine matters little. Needs Linux.
"""

import gzip
import http.client
import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from server import Json, Server, command_line, memory_bytes, start

MIB = 1 << 20
PLAN = "/v1/workflows?dry_run=true"
ESTIMATE = "/v1/estimates/sql"
TABLE = {"rows": 10**8, "columns": [{"name": "id", "type": "bigint", "distinct": 10**7, "min": 0, "max": 10**7}]}


@dataclass
class Request:
    method: str
    path: str
    body: bytes


def post(path: str, body: Json) -> Request:
    return Request("POST", path, json.dumps(body).encode())


def tasks(count: int, parents: int = 2, scheduler: str = "platform_first") -> Request:
    def task(number: int) -> Json:
        return {
            "id": f"t{number}",
            "platform": ("spark", "python")[number * 7 % 11 % 2],
            "depends_on": [f"t{parent}" for parent in range(max(number - 2 * parents, 0), number, 2)],
            "cost": {"seconds": 1 + number % 9, "output_bytes": 1000 * (1 + number % 13)},
        }

    return post(PLAN, {"tasks": [task(number) for number in range(count)], "scheduling": {"scheduler": scheduler}})


def edges(count: int) -> Request:
    """Between two layers of 4,000 tasks."""
    layer = 4000
    first = [{"id": f"{number}"} for number in range(layer)]
    second = [
        {"id": f"b{number}", "depends_on": [f"{(number + step) % layer}" for step in range(count // layer)]}
        for number in range(layer)
    ]
    return post(PLAN, {"tasks": first + second, "scheduling": {"scheduler": "platform_first"}})


def sql_tasks(count: int) -> Request:
    chain = [{"id": f"t{n}", "sql": f"SELECT id FROM t{n // 2} WHERE id > {n}"} for n in range(1, count + 1)]
    return post(PLAN, {"tables": {"t0": TABLE}, "tasks": chain, "scheduling": {"scheduler": "platform_first"}})


def wide_table(count: int) -> Json:
    return {"rows": 10**6, "columns": [{"name": f"c{n}", "type": "bigint", "distinct": 1000} for n in range(count)]}


def declared_columns(count: int) -> Request:
    return Request("PUT", "/v1/tables/t", json.dumps(wide_table(count)).encode())


def queried_columns(count: int) -> Request:
    sums = ", ".join(f"sum(c{number}) AS s{number}" for number in range(1, count))
    return post(ESTIMATE, {"sql": f"SELECT c0, {sums} FROM t GROUP BY c0", "tables": {"t": wide_table(count)}})


def uploaded_columns(count: int) -> Request:
    rows = [",".join(str((row * 31 + column) % 97) for column in range(count)) for row in range(100)]
    return Request("PUT", "/v1/tables/t/data", "\n".join([",".join(f"c{n}" for n in range(count)), *rows]).encode())


def estimate(sql: str) -> Request:
    return post(ESTIMATE, {"sql": sql, "tables": {"t": TABLE}})


def in_list(size: int) -> Request:
    return estimate(f"SELECT * FROM t WHERE id IN ({', '.join(str(1_000_000 + n) for n in range(size // 9))})")


def unions(count: int) -> Request:
    return estimate(" UNION ALL ".join(f"SELECT * FROM t WHERE id = {number}" for number in range(count)))


def alternatives(count: int) -> Request:
    return estimate(
        "SELECT * FROM t WHERE " + " OR ".join(f"(id > {9 * n} AND id < {9 * n + 5})" for n in range(count))
    )


def subqueries(depth: int) -> Request:
    return estimate("SELECT id + 1 AS id FROM (" * depth + "SELECT * FROM t" + ") WHERE id > 5" * depth)


def executors(count: int, strategy: str = "even") -> Request:
    """In topologies of 500, on nodes that hold 50 each."""
    components = [{"id": f"c{n}", "kind": "bolt" if n else "spout", "parallelism": 100} for n in range(5)]
    streams = [{"from": f"c{number}", "to": f"c{number + 1}"} for number in range(4)]
    topology = {"workers": 20, "components": components, "streams": streams}
    return post(
        "/v1/placements",
        {
            "strategy": strategy,
            "nodes": [{"id": f"n{number}", "cpu": 800, "memory_mb": 8192} for number in range(count // 50)],
            "topologies": [{"name": f"t{number}", **topology} for number in range(count // 500)],
        },
    )


def packed_rows(size: int) -> Request:
    rows = "".join(f"{number},{number * 7919 % 1000:03},name{number % 5000:05}\n" for number in range(size // 21))
    return Request("PUT", "/v1/tables/t/data", gzip.compress(f"id,shop,name\n{rows}".encode(), 1))


def bomb(path: str, method: str, head: bytes, line: bytes) -> Request:
    """Ten GiB of one line, in gzip's members of 64 MiB."""
    return Request(method, path, gzip.compress(head) + gzip.compress(line * (64 * MIB // len(line))) * 160)


def aliases() -> Request:
    levels = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(4))
    return Request("POST", "/v1/imports?name=w.yaml", f"l0: &l0 {'x' * 100_000}\n{levels}".encode())


PAST: dict[str, Callable[[], Request]] = {
    "1,000,001 tasks": lambda: post(PLAN, {"tasks": [{"id": f"{number}"} for number in range(1_000_001)]}),
    "10,004,000 edges": lambda: edges(10_004_000),
    "10,001 declared columns": lambda: declared_columns(10_001),
    "10,001 columns of CSV": lambda: uploaded_columns(10_001),
    "20 MiB of SQL": lambda: in_list(20 * MIB),
    "SQL 50,000 deep": lambda: subqueries(50_000),
    "200,500 executors": lambda: executors(200_500),
    "10 GiB of script in gzip": lambda: bomb("/v1/imports", "POST", b"SELECT 1;", b"\n"),
    "10 GiB of CSV in gzip": lambda: bomb("/v1/tables/t/data", "PUT", b"note\n", b"a" * 999 + b"\n"),
    "1 GB of YAML in aliases": aliases,
}

BELOW: dict[str, tuple[Callable[[int], Request], int]] = {
    "tasks, `platform_first`": (tasks, 20_000),
    "tasks, `search`": (lambda count: tasks(count, scheduler="search"), 10_000),
    "tasks of SQL": (sql_tasks, 1000),
    "edges": (edges, 200_000),
    "declared columns": (declared_columns, 1000),
    "columns in a query": (queried_columns, 1000),
    "columns of CSV": (uploaded_columns, 1000),
    "bytes of an `IN` list": (in_list, 200_000),
    "terms of `UNION ALL`": (unions, 200),
    "terms of `OR`": (alternatives, 400),
    "depth of subqueries": (subqueries, 20),
    "executors, `even`": (executors, 20_000),
    "executors, `search`": (lambda count: executors(count, "search"), 2000),
    "unpacked bytes of CSV": (packed_rows, 8 * MIB),
}


def send(server: Server, request: Request) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request(request.method, request.path, request.body)
        reply = connection.getresponse()
        return reply.status, reply.read()


def cpu_seconds(server: Server) -> float:
    """Of all its threads, ended ones too. This is the clock that `clock_getcpuclockid` names."""
    return time.clock_gettime((~server.pid << 3) | 2)


def refusal(binary: Path, request: Request) -> str:
    with start(binary) as server:
        began = time.perf_counter()
        status, answer = send(server, request)
        seconds, peak = time.perf_counter() - began, memory_bytes(server.pid, "VmHWM")
    if status not in (413, 422):
        raise SystemExit(f"an input past a limit got {status}: {answer[:300]!r}")
    return (
        f"{len(request.body) / MIB:.1f} MiB | `{json.loads(answer)['code']}` | {seconds:.2f} s | {peak / MIB:.0f} MiB"
    )


def cost(binary: Path, request: Request) -> float:
    times = []
    with start(binary) as server:
        for _ in range(3):
            before = cpu_seconds(server)
            status, answer = send(server, request)
            times.append(cpu_seconds(server) - before)
            if status != 200:
                raise SystemExit(f"an input below the limits got {status}: {answer[:300]!r}")
    return min(times)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", default="", help="measure the rows whose name has this text")
    options = parser.parse_args()
    print("| Input | Body | Refusal | After | Server's peak memory |\n| --- | --- | --- | --- | --- |")
    for name, past in PAST.items():
        if options.only in name:
            print(f"| {name} | {refusal(options.binary, past())} |", flush=True)
    print("\n| Input | n | CPU time for n | For 10 n | Ratio |\n| --- | --- | --- | --- | --- |")
    for name, (make, size) in BELOW.items():
        if options.only in name:
            small, large = (cost(options.binary, make(factor * size)) for factor in (1, 10))
            figures = f"{small * 1000:,.1f} ms | {large * 1000:,.0f} ms | {large / small:.1f}"
            print(f"| {name} | {size:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
