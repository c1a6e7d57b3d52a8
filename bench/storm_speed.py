#!/usr/bin/env python3
"""Times the placing of 2,000 executors on 100 nodes, and exits 1 if Storm's resource-aware scheduler is faster.

Needs Java 17 and Maven.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from server import Json, ask, command_line, serve
from storm_cluster import DAGCAST, PLUGIN, RESOURCE_AWARE, build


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


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--no-build", action="store_true", help="use the Java classes of the last run")
    parser.add_argument("--rounds", type=int, default=5, help="rounds of each scheduler")
    parser.add_argument("--seed", type=int, default=1, help="seeds the topologies")
    args = parser.parse_args()
    if not args.no_build:
        build()
    with serve(args.binary) as url:
        return speed(url, args)


if __name__ == "__main__":
    sys.exit(main())
