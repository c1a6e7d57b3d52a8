#!/usr/bin/env python3
"""dagcast beside Storm's own schedulers. Needs Java 17 and Maven; docs/storm-plugin.md explains the figures.

speed    places 2,000 executors on 100 nodes, and exits 1 if the resource-aware scheduler is faster
r-storm  repeats R-Storm's linear, diamond and star experiment, simulated and on a LocalCluster
"""

import argparse
import copy
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from server import ROOT, Json, ask, command_line, serve

PLUGIN = ROOT / "clients" / "storm"
DEFAULT = "org.apache.storm.scheduler.DefaultScheduler"
RESOURCE_AWARE = "org.apache.storm.scheduler.resource.ResourceAwareScheduler"
DAGCAST = "io.dagcast.storm.DagcastScheduler"


def build() -> None:
    goals = ["test-compile", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath"]
    subprocess.run(["mvn", "--batch-mode", "--quiet", *goals], cwd=PLUGIN, stdout=sys.stderr, check=True)


def on_storm(jobs: list[Json]) -> list[Json]:
    """Bench.java says what a job is."""
    classpath = os.pathsep.join(["target/classes", "target/test-classes", (PLUGIN / "target/classpath").read_text()])
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "jobs"), Path(folder, "results")
        given.write_text(json.dumps(jobs))
        java = ["java", "-Xmx4g", f"-Djava.io.tmpdir={folder}", "-cp", classpath, "io.dagcast.storm.Bench"]
        subprocess.run([*java, str(given), str(results)], cwd=PLUGIN, check=True)
        return json.loads(results.read_text())


def random_topology(name: str, components: int, parallelism: int, rng: random.Random) -> Json:
    """Each bolt reads one or two of the three components before it."""
    parts: list[Json] = []
    streams: list[Json] = []
    for index in range(components):
        senders = rng.sample(parts[-3:], min(index, rng.randint(1, 2)))
        role = {"kind": "bolt", "selectivity": rng.uniform(0.5, 1.5) / len(senders)} if senders else {"kind": "spout"}
        needs = {"cpu": rng.choice([10, 20, 30, 40, 50]), "memory_mb": rng.choice([128, 256])}
        parts.append({"id": f"c{index:02}", "parallelism": parallelism, **needs, **role})
        streams += [
            {"from": sender["id"], "to": parts[-1]["id"], "grouping": rng.choice(["shuffle", "fields"])}
            | {"tuple_bytes": 100}
            for sender in senders
        ]
    limits = {"workers": components * parallelism, "worker_heap_mb": 2048}
    return {"name": name, "components": parts, "streams": streams, "shuffle": "load_aware", **limits}


def speed(url: str, args: argparse.Namespace) -> int:
    nodes = [{"id": f"n{n:02}", "rack": f"r{n % 5}", "slots": 8, "cpu": 800, "memory_mb": 16384} for n in range(100)]
    ours = {"dagcast.url": url, "dagcast.deadline.secs": 120, "dagcast.workers.by.heap": True}
    schedulers: dict[str, Json] = {
        "Storm's resource-aware": {"scheduler": RESOURCE_AWARE},
        "dagcast": {"scheduler": DAGCAST, "settings": ours},
        "dagcast, low effort": {"scheduler": DAGCAST, "settings": ours | {"dagcast.request": {"effort": "low"}}},
    }
    is_slower = False
    print("topologies  scheduler               first round  best round  / Storm's  traffic / Storm's  nodes")
    for count, components, parallelism in [(1, 20, 100), (20, 10, 10)]:
        rng = random.Random(args.seed)
        topologies = [random_topology(f"t{index:02}", components, parallelism, rng) for index in range(count)]
        request = {"nodes": nodes, "topologies": topologies}
        results = on_storm([{"request": request, **job} for _ in range(args.rounds) for job in schedulers.values()])
        storms: tuple[float, float] | None = None
        for offset, name in enumerate(schedulers):
            rounds = results[offset :: len(schedulers)]
            for status in (status for result in rounds for status in result["statuses"].values()):
                if status != "Placed by dagcast" and not status.startswith("Running"):
                    sys.exit(f"{name}: {status}")
            predicted = ask(f"{url}/v1/placements", request | {"current": rounds[0]["assignments"]})["predicted"]
            best, traffic = min(result["seconds"] for result in rounds), predicted["inter_node_bytes_per_s"]
            storms = storms or (best, traffic)
            is_slower |= name == "dagcast" and best >= storms[0]
            print(
                f"{count:10}  {name:22} {rounds[0]['seconds']:10.2f} s {best:9.2f} s {best / storms[0]:10.2f}"
                f" {traffic / storms[1]:18.2f} {predicted['nodes_used']:6}",
                flush=True,
            )
    return int(is_slower)


SHAPES = {
    "linear": [("spout", "b1"), ("b1", "b2"), ("b2", "b3")],
    "diamond": [edge for middle in ("b1", "b2", "b3") for edge in (("spout", middle), (middle, "sink"))],
    "star": [("spout1", "hub"), ("spout2", "hub"), ("hub", "b1"), ("hub", "b2")],
}
PUBLISHED = {"linear": 0.50, "diamond": 0.30, "star": 0.47}
OURS = {"r_storm": {"strategy": "r_storm"}, "traffic": {"objective": "traffic"}, "latency": {"objective": "latency"}}
SPOUT_RATE = 1000
TUPLE_BYTES = 100
PENDING_TUPLES = 20


class Case(NamedTuple):
    shuffle: str
    shape: str
    request: Json
    default: Json


def micro_benchmark(shape: str, shuffle: str, parallelism: int) -> Json:
    """Twelve one-core nodes in two racks, on 100 Mbit/s links, and bolts that only pass tuples on."""
    node = {"slots": 4, "cpu": 100, "memory_mb": 2048, "bandwidth_bytes_per_s": 12_500_000}
    components = [
        {"id": name, "parallelism": parallelism}
        | ({"kind": "spout", "rate_per_s": SPOUT_RATE} if name.startswith("spout") else {"kind": "bolt"})
        | {"cpu": 10, "memory_mb": 128, "service_ms": 0.01}
        for name in dict.fromkeys(itertools.chain(*SHAPES[shape]))
    ]
    streams = [{"from": a, "to": b, "grouping": "shuffle", "tuple_bytes": TUPLE_BYTES} for a, b in SHAPES[shape]]
    topology = {"name": shape, "workers": 12, "ackers": 4, "shuffle": shuffle}
    return {
        "nodes": [{"id": f"n{n:02}", "rack": f"r{n // 6}", **node} for n in range(12)],
        "topologies": [topology | {"components": components, "streams": streams}],
        "network": {"worker_ms": 0.1, "node_ms": 0.4, "rack_ms": 2},
    }


def placed(url: str, request: Json, how: Json) -> Json:
    """The request with a `current`: the one in `how`, or else what the service makes of `how`."""
    return request | {"current": how.get("current") or ask(f"{url}/v1/placements", request | how)["assignments"]}


def throughput(url: str, request: Json, how: Json, pending: float) -> float:
    """The highest simulated rate that gets through with `pending` tuples under way for each executor of a spout.

    Each rate is placed anew, as the plug-in would after measuring it.
    """
    request = copy.deepcopy(request)
    spouts = [component for component in request["topologies"][0]["components"] if component["kind"] == "spout"]
    low, high = 1e4, 1e6
    while high / low > 1.005:
        rate = math.sqrt(low * high)
        for spout in spouts:
            spout["rate_per_s"] = rate / len(spouts)
        result = ask(f"{url}/v1/placements/simulate", placed(url, request, how))["topologies"][0]
        under_way = rate * result["latency_ms"]["mean"] / 1000  # Little's law
        fits = under_way <= pending * sum(spout["parallelism"] for spout in spouts)
        low, high = (rate, high) if fits and result["throughput_per_s"] >= 0.999 * rate else (low, rate)
    return low


def crossing_share(url: str, request: Json) -> float:
    """As the service predicts it for a LocalCluster, which has one rack. Acks are left out, as they are there."""
    topology = request["topologies"][0] | {"ackers": 0}
    data = {"topologies": [topology], "current": [at for at in request["current"] if at["component"] != "__acker"]}
    nodes = [node | {"rack": "r0"} for node in request["nodes"]]
    crossing = ask(f"{url}/v1/placements", {"nodes": nodes, **data})["predicted"]["inter_node_bytes_per_s"]

    def output(name: str) -> float:
        return sum(output(stream["from"]) for stream in topology["streams"] if stream["to"] == name) or SPOUT_RATE

    return crossing / sum(output(stream["from"]) * TUPLE_BYTES for stream in topology["streams"])


def simulate(url: str, cases: list[Case]) -> None:
    print(f"SIMULATED throughput {'':10} | {'any number pending':37} | {PENDING_TUPLES} pending")
    print("shuffle    shape     published", *[" | default/s" + "".join(f"{name:>9}" for name in OURS)] * 2)
    for shuffle, shape, request, default in cases:
        columns = []
        for pending in (math.inf, PENDING_TUPLES):
            base, *others = (throughput(url, request, how, pending) for how in [default, *OURS.values()])
            columns.append(f" | {base:9,.0f}" + "".join(f"{other / base - 1:+9.0%}" for other in others))
        print(f"{shuffle:10} {shape:9} {PUBLISHED[shape]:+9.0%}", *columns, flush=True)


def count_on_storm(url: str, cases: list[Case]) -> None:
    print("RUN ON STORM: the share of tuples that change node (and as predicted)")
    print(f"shuffle    shape     {'default':>16} {'traffic':>16}", flush=True)
    runs = [placed(url, case.request, how) for case in cases for how in (case.default, OURS["traffic"])]
    counts = on_storm([{"request": run, "hops": 10_000} for run in runs])
    shares = [
        f"{count['crossing_share']:7.1%} ({crossing_share(url, run):6.1%})"
        for run, count in zip(runs, counts, strict=True)
    ]
    for index, case in enumerate(cases):
        print(f"{case.shuffle:10} {case.shape:9}", *shares[2 * index : 2 * index + 2])


def r_storm(url: str, args: argparse.Namespace) -> int:
    kinds = list(itertools.product(["even", "load_aware"], SHAPES))
    requests = [micro_benchmark(shape, shuffle, args.parallelism) for shuffle, shape in kinds]
    defaults = on_storm([{"request": request, "scheduler": DEFAULT} for request in requests])
    cases = [
        Case(*kind, request, {"current": default["assignments"]})
        for kind, request, default in zip(kinds, requests, defaults, strict=True)
    ]
    if args.only != "storm":
        simulate(url, cases)
    if args.only != "simulated":
        count_on_storm(url, cases)
    return 0


def main() -> int:
    experiments = {"speed": speed, "r-storm": r_storm}
    parser = command_line(__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--no-build", action="store_true", help="use the Java classes of the last run")
    parser.add_argument("--rounds", type=int, default=5, help="speed: rounds of each scheduler")
    parser.add_argument("--seed", type=int, default=1, help="speed: seeds the topologies")
    parser.add_argument("--parallelism", type=int, default=6, help="r-storm: executors of each component")
    parser.add_argument("--only", choices=["simulated", "storm"], help="r-storm: one of its two parts")
    args = parser.parse_args()
    if not args.no_build:
        build()
    with serve(args.binary) as url:
        return experiments[args.experiment](url, args)


if __name__ == "__main__":
    sys.exit(main())
