"""What many small files cost beside one large file, as ratios in one run.

Each line gives the ratio of wall time, and that of the CPU time that dagcast used. Needs Linux.
"""

import csv
import http.client
import json
import os
import random
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from server import Server, command_line, start

LARGE_ROWS = 100_000
SMALL_ROWS = 100
ADDED_FILES = 100
FOLDER_FILES = 300


class Cost(NamedTuple):
    wall: float
    cpu: float


def write_orders(path: Path, first: int, rows: int) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["order_id", "customer_id", "status", "day", "price", "note"])
        for order in range(first, first + rows):
            rng = random.Random(order)
            day = date(2024, 1, 1) + timedelta(days=rng.randrange(365))
            status = rng.choice(["open", "paid", "paid", "sent"])
            price = round(rng.lognormvariate(3, 1), 2)
            writer.writerow([order, rng.randrange(20_000), status, day, price, f"note {rng.getrandbits(48):x}"])
    return path


def cpu_seconds(server: Server) -> float:
    """Of the server, and of the commands that have ended."""
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + commands.ru_utime + commands.ru_stime


def measure(server: Server, work: Callable[[], object], runs: int = 1) -> Cost:
    wall, cpu = time.perf_counter(), cpu_seconds(server)
    for _ in range(runs):
        work()
    return Cost((time.perf_counter() - wall) / runs, (cpu_seconds(server) - cpu) / runs)


def report(what: str, cost: Cost, unit: Cost) -> None:
    print(f"{what:<58} {cost.wall:7.2f} s {cost.wall / unit.wall:7.1f} {cost.cpu / unit.cpu:7.1f}", flush=True)


def add(server: Server, table: str, files: list[Path], clients: int) -> None:
    def send(share: list[Path]) -> None:
        with closing(Server(server.port, server.pid)) as client:
            for file in share:
                client.send("POST", f"/v1/tables/{table}/data", file)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, [files[client::clients] for client in range(clients)]))


def put_form(server: Server, files: list[Path]) -> None:
    header = '--next-file\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\n'
    body = b"".join(header.format(file.name).encode() + file.read_bytes() + b"\r\n" for file in files)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"Content-Type": "multipart/form-data; boundary=next-file"}
        connection.request("PUT", "/v1/tables/folder/data", body + b"--next-file--\r\n", headers)
        answer = json.load(connection.getresponse())
    if answer.get("files") != len(files):
        raise SystemExit(f"the form was not stored: {answer}")


def compare_appends(server: Server, folder: Path, runs: int) -> None:
    large = write_orders(folder / "large.csv", 0, LARGE_ROWS)
    firsts = range(LARGE_ROWS, LARGE_ROWS + ADDED_FILES * SMALL_ROWS, SMALL_ROWS)
    files = [write_orders(folder / f"added-{first}.csv", first, SMALL_ROWS) for first in firsts]
    unit = measure(server, lambda: server.upload("large", large), runs)
    report(f"One upload of {LARGE_ROWS:,} rows", unit, unit)

    def compare(base_rows: int, clients: int) -> None:
        table = f"orders_{base_rows}_{clients}"
        if base_rows:
            server.upload(table, large)
        cost = measure(server, lambda: add(server, table, files, clients))
        rows = json.loads(server.send("GET", f"/v1/tables/{table}"))["rows"]
        if rows != base_rows + ADDED_FILES * SMALL_ROWS:
            raise SystemExit(f"{table} has {rows} rows")
        report(f"  {ADDED_FILES} files of {SMALL_ROWS} rows added to {base_rows:,}, {clients} at a time", cost, unit)

    for base_rows in (0, LARGE_ROWS):
        for clients in (1, 8):
            compare(base_rows, clients)


def compare_folders(server: Server, binary: Path, folder: Path, runs: int) -> None:
    parts = folder / "parts"
    parts.mkdir()
    files = [write_orders(parts / f"part-{n:05}.csv", n * SMALL_ROWS, SMALL_ROWS) for n in range(FOLDER_FILES)]
    whole = write_orders(folder / "whole.csv", 0, FOLDER_FILES * SMALL_ROWS)
    workflow = folder / "count.json"
    workflow.write_text(json.dumps({"tasks": [{"id": "count", "sql": "SELECT count(*) FROM orders"}]}))

    def plan(source: Path) -> None:
        subprocess.run([binary, "plan", workflow, "--table", f"orders={source}"], check=True, capture_output=True)

    unit = measure(server, lambda: server.upload("whole", whole), runs)
    report(f"One upload of {FOLDER_FILES * SMALL_ROWS:,} rows", unit, unit)
    report(
        f"  The same rows as a form of {FOLDER_FILES} files",
        measure(server, lambda: put_form(server, files), runs),
        unit,
    )
    unit = measure(server, lambda: plan(whole), runs)
    report("`dagcast plan` with that one file", unit, unit)
    report(f"  With a folder of {FOLDER_FILES} files", measure(server, lambda: plan(parts), runs), unit)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--runs", type=int, default=5, help="over which the short measurements are averaged")
    arguments = parser.parse_args()
    print(f"{'':<58} {'time':>9} {'wall':>7} {'CPU':>7}")
    with tempfile.TemporaryDirectory() as folder, start(arguments.binary) as server:
        compare_appends(server, Path(folder), arguments.runs)
        compare_folders(server, arguments.binary, Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
