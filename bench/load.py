"""The server under load on loopback, with its default settings and its log going to a file. Needs Linux and wrk.

    cargo build --release --bin dagcast --example echo
    python3 bench/load.py [rate] [health] [memory]

Exits 1 if a bar is missed.
"""

import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from server import ROOT, Json, Server, command_line, memory_bytes, start

# bench/load.lua puts a new number here, so that no two requests are the same.
NUMBER = "#########"
DRY_RUN = "/v1/workflows?dry_run=true"
LEAST_RATE = 0.5
MAX_HEALTH_SLOWDOWN = 10
MAX_MEMORY_GROWTH = 1.1


def request(method: str, path: str, body: Json | str) -> str:
    text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + (
        f"Content-Length: {len(text)}\r\n\r\n{text}"
    )


def workflow(seed: int, tasks: int = 12, scheduler: str = "platform_first") -> Json:
    """A random graph on two platforms, in which a task reads one or two earlier ones."""
    chance = random.Random(seed)

    def task(index: int) -> Json:
        parents = chance.sample(range(index), min(index, chance.randint(1, 2)))
        return {
            "id": f"task_{index}",
            "platform": chance.choice(["spark", "python"]),
            "depends_on": [f"task_{parent}" for parent in parents],
            "cost": {"seconds": round(chance.uniform(1, 600), 1), "output_bytes": chance.randrange(10**6, 10**8)},
        }

    return {"name": f"w{NUMBER}", "tasks": list(map(task, range(tasks))), "scheduling": {"scheduler": scheduler}}


@contextmanager
def load(
    server: Server, requests: list[str], seconds: int, *, connections: int = 64, pause_ms: int = 0
) -> Iterator[Callable[[], Json]]:
    """Runs wrk meanwhile. Gives a function that waits for its end, and returns its totals."""
    with tempfile.NamedTemporaryFile("w", newline="") as file:
        file.write("".join(f"{request}\0" for request in requests))
        file.flush()
        sizes = ["--threads=1", f"--connections={connections}", f"--duration={seconds}"]
        command = ["wrk", *sizes, f"--script={ROOT / 'bench/load.lua'}", server.url, file.name, str(pause_ms)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            try:
                yield lambda: json.loads(wrk.communicate()[0].splitlines()[-1])
            finally:
                wrk.kill()


def accepted(totals: Json) -> Json:
    if totals["refusals"] or totals["broken"]:
        sys.exit(f"not every request was accepted: {totals}")
    return totals


def rate(binary: Path) -> bool:
    requests = [request("POST", DRY_RUN, workflow(seed)) for seed in range(1000)]

    def per_second(server: Server, seconds: int) -> float:
        with load(server, requests, seconds) as finish:
            totals = accepted(finish())
        return totals["answers"] / totals["seconds"]

    with start(binary) as ours, start(binary.parent / "examples/echo") as echo:
        for server in ours, echo:
            per_second(server, 1)
        pairs = [(per_second(ours, 4), per_second(echo, 4)) for _ in range(5)]
    plans, echoes = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(plans / echoes for plans, echoes in pairs)
    ratio = statistics.median(ratios)
    print(f"rate: {plans:,.0f} plans and {echoes:,.0f} echoes a second")
    print(f"  ratio {ratio:.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f} (at least {LEAST_RATE})")
    return ratio >= LEAST_RATE


def health_p99(server: Server, seconds: float) -> float:
    """Through a bare socket, so that little of the time is the client's."""
    times, end = [], time.monotonic() + seconds
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        while time.monotonic() < end:
            began = time.perf_counter()
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            answer = connection.recv(4096)
            times.append(time.perf_counter() - began)
            if not (answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"}")):
                sys.exit(f"/healthz answered {answer!r}")
            time.sleep(0.002)
    return statistics.quantiles(times, n=100)[-1]


def health(binary: Path) -> bool:
    """More clients than the workers and the queue can take ask for searches."""
    requests = [request("POST", DRY_RUN, workflow(seed, 100, "search")) for seed in range(100)]
    with start(binary) as server:
        idle = health_p99(server, 10)
        with load(server, requests, 16, connections=400, pause_ms=200) as finish:
            time.sleep(3)
            busy = health_p99(server, 10)
            metrics = server.send("GET", "/metrics").decode()
            broken = finish()["broken"]
    counted = re.findall(r'route="/v1/workflows",status="(\d+)"} (\d+)', metrics)
    statuses = Counter({status: int(count) for status, count in counted})
    workers, at_work = (
        float(re.findall(rf"\ndagcast_{name} (\S+)", metrics)[0]) for name in ["workers", "workers_busy"]
    )
    print(f"health: 99th percentile {idle * 1e3:.2f} ms idle, and {busy * 1e3:.2f} ms with the workers saturated")
    print(f"  ratio {busy / idle:.1f} (at most {MAX_HEALTH_SLOWDOWN})")
    print(f"  {at_work:.0f} of {workers:.0f} workers busy; answers by status {dict(statuses)}; {broken} broken")
    return busy / idle <= MAX_HEALTH_SLOWDOWN and at_work == workers and set(statuses) == {"200", "429"} and not broken


def memory(binary: Path) -> bool:
    """Ten minutes of plans, stored workflows, estimates, uploads and observations."""
    rows = "".join(f"{row},{row % 97},{row * 7 % 1000}.5\n" for row in range(2000))
    query = {"sql": f"SELECT shop, sum(total) FROM sales WHERE id < {NUMBER} GROUP BY shop"}
    run = {"workflow_name": "nightly", "task": "load", "seconds": 5, "key": NUMBER}
    requests = []
    for seed in range(50):
        requests += [request("POST", DRY_RUN, workflow(seed * 100 + other)) for other in range(80)]
        requests += [request("POST", "/v1/estimates/sql", query)] * 15
        requests += [request("POST", "/v1/workflows", workflow(seed, scheduler="search"))] * 3
        requests += [request("PUT", "/v1/tables/sales/data", f"id,shop,total\n{NUMBER},0,0\n{rows}")]
        requests += [request("POST", "/v1/clusters/default/observations", {"observations": [run]})]
    with start(binary) as server:
        server.send("PUT", "/v1/tables/sales", {})
        with load(server, requests, 600) as finish:
            minutes = []
            for _ in range(10):
                samples = []
                for _ in range(59):
                    time.sleep(1)
                    samples.append(memory_bytes(server.pid))
                minutes.append(statistics.median(samples))
            totals = accepted(finish())
    growth = max(minutes[-3:]) / max(minutes[1:4])
    print(f"memory: {totals['answers']:,} requests; resident MiB by minute", *(f"{it / 2**20:.0f}" for it in minutes))
    print(f"  the last three minutes are {growth:.2f} times the second to fourth (at most {MAX_MEMORY_GROWTH})")
    return growth <= MAX_MEMORY_GROWTH


def main() -> None:
    parts = {part.__name__: part for part in (rate, health, memory)}
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all three, unless some are named")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    passed = [parts[name](arguments.binary) for name in arguments.parts or parts]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
