#!/usr/bin/env python3
"""dagcast beside Storm's own schedulers, on the real cluster of storm_cluster.py.

throughput  runs storm_topologies.py under each scheduler and both shuffles, and adds the runs to --output
report      prints the runs in --output, beside what the simulator makes of their placements
failures    kills a host, Nimbus and the service under load, and times the pause
measuring   runs topologies that declare nothing, before and after the plug-in has measured them
widening    lets the plug-in widen a bottleneck
"""

import argparse
import itertools
import json
import os
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import network
from server import Json, ask, command_line, serve
from storm_cluster import DAGCAST, DEFAULT, RESOURCE_AWARE, Cluster, Spouts, build, cluster, until
from storm_topologies import HOSTS, NARROW, NODE, TOPOLOGIES

SCHEDULERS: dict[str, tuple[str, Json]] = {
    "default": (DEFAULT, {}),
    "resource_aware": (RESOURCE_AWARE, {}),
    "dagcast": (DAGCAST, {}),
    "traffic": (DAGCAST, {"dagcast.request": {"objective": "traffic"}}),
    "latency": (DAGCAST, {"dagcast.request": {"objective": "latency"}}),
}
SHUFFLES = ["even", "load_aware"]
MAX_SPOUT_PENDING = 50
# Every placement sustains this many tuples a second, so latencies are compared at one rate.
LIGHT_LOAD = 150
WARM_UP_SECONDS, SECONDS = 2.5, 5
BREAK_SECONDS = 1


def busy_seconds() -> float:
    """Of all this machine's cores, since it started."""
    user, nice, system, _, _, interrupts, soft, *_ = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


def watch(spouts: Spouts, seconds: float) -> Json:
    before, busy = spouts.progress(), busy_seconds()
    time.sleep(seconds)
    after = spouts.progress()
    completed = sum(after.completed) - sum(before.completed)
    return {
        "throughput_per_s": round(completed / (after.at - before.at), 1),
        "latency_ms": round((after.latency_us - before.latency_us) / max(completed, 1) / 1000, 2),
        "failed": after.failed - before.failed,
        "cores": round((busy_seconds() - busy) / (after.at - before.at), 2),
    }


def sustained(spouts: Spouts) -> Json:
    time.sleep(WARM_UP_SECONDS)
    return watch(spouts, SECONDS)


def switch_to(storm: Cluster, scheduler: str, settings: Json | None = None) -> None:
    name, own = SCHEDULERS[scheduler]
    storm.start_nimbus(name, own | (settings or {}))
    storm.await_supervisors()


def submitted(topology: Json, shuffle: str) -> Json:
    return topology | {"shuffle": shuffle, "max_spout_pending": MAX_SPOUT_PENDING}


def throughput(storm: Cluster, args: argparse.Namespace) -> None:
    for repeat in range(args.repeats):
        turn = repeat % len(args.schedulers)
        for scheduler in args.schedulers[turn:] + args.schedulers[:turn]:
            switch_to(storm, scheduler)
            for shuffle, name in itertools.product(args.shuffles, args.topologies):
                with storm.running(submitted(TOPOLOGIES[name], shuffle)) as spouts:
                    saturated = sustained(spouts)
                    info = storm.ask(describe=name)
                    spouts.offer(LIGHT_LOAD)
                    time.sleep(1)
                    light = watch(spouts, 1.5)
                if SCHEDULERS[scheduler][0] == DAGCAST and info["status"] != "Placed by dagcast":
                    raise RuntimeError(info["status"])
                run = {"topology": name, "shuffle": shuffle, "scheduler": scheduler, **saturated}
                run["light_latency_ms"] = light["latency_ms"]
                print(run, flush=True)
                with args.output.open("a") as output:
                    print(json.dumps(run | {"request": as_request(name, shuffle, info["executors"])}), file=output)


def as_request(name: str, shuffle: str, executors: list[Json]) -> Json:
    """A run's placement, with the service times and the skew of the keys that Storm counted."""
    topology = submitted(TOPOLOGIES[name], shuffle)
    keyed = {stream["to"] for stream in topology["streams"] if stream["grouping"] == "fields"}

    def counted(component: Json) -> Json:
        own = [executor for executor in executors if executor["component"] == component["id"]]
        if component["kind"] == "spout":
            return component
        tuples = sum(executor["executed"] for executor in own)
        service = {"service_ms": round(sum(executor["busy_ms"] for executor in own) / tuples, 3)}
        skew = {"task_shares": [round(executor["executed"] / tuples, 3) for executor in own]}
        return component | service | (skew if component["id"] in keyed else {})

    current = [
        {"topology": name, **{key: at[key] for key in ["component", "executor", "node", "slot"]}} for at in executors
    ]
    nodes = [{"id": network.address(host), **NODE} for host in range(HOSTS)]
    return {
        "nodes": nodes,
        "topologies": [topology | {"components": list(map(counted, topology["components"]))}],
        "current": current,
    }


def simulated(url: str, request: Json) -> float:
    """The throughput when the spouts are offered far more than any placement takes."""
    topology = request["topologies"][0]
    spouts = [part["id"] for part in topology["components"] if part["kind"] == "spout"]
    rates = [{"topology": topology["name"], "component": id, "at_seconds": 0, "rate_per_s": 1e5} for id in spouts]
    return ask(f"{url}/v1/placements/simulate", request | {"rates": rates})["topologies"][0]["throughput_per_s"]


def report(args: argparse.Namespace) -> None:
    cases: dict[tuple[str, str], dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    with serve(args.binary) as url:
        runs = [json.loads(line) for line in args.output.read_text().splitlines()]
        for run in runs:
            run["simulated"] = simulated(url, run["request"])
            cases[run["shuffle"], run["topology"]][run["scheduler"]].append(run)
    print("shuffle    topology scheduler        tuples/s (range)      gain  latency ms  cores  simulated")
    for (shuffle, name), schedulers in cases.items():
        base = median(run["throughput_per_s"] for run in next(iter(schedulers.values())))
        for scheduler, own in schedulers.items():
            rates = sorted(run["throughput_per_s"] for run in own)
            latency, cores, simulation = (
                median(run[key] for run in own) for key in ["light_latency_ms", "cores", "simulated"]
            )
            print(
                f"{shuffle:10} {name:8} {scheduler:15} {median(rates):6.0f} ({rates[0]:4.0f} to {rates[-1]:4.0f})"
                f" {median(rates) / base - 1:+7.0%} {latency:11.1f} {cores:6.1f} {simulation:10.0f}"
            )
    errors = [run["simulated"] / run["throughput_per_s"] - 1 for run in runs]
    print(f"the simulator's error in {len(runs)} runs: mean {fmean(map(abs, errors)):.0%}", end=", ")
    print(f"from {min(errors):+.0%} to {max(errors):+.0%}; {sum(abs(error) <= 0.2 for error in errors)} within 20%")
    of_cases = ([run for own in schedulers.values() for run in own] for schedulers in cases.values())
    pairs = [pair for of_case in of_cases for pair in itertools.permutations(of_case, 2)]
    apart = [(a, b) for a, b in pairs if a["throughput_per_s"] > 1.1 * b["throughput_per_s"]]
    print(f"of {len(apart)} pairs of runs that differ by over 10%, it ranks", end=" ")
    print(sum(a["simulated"] > b["simulated"] for a, b in apart), "as Storm does")


def pause(spouts: Spouts, at_least: float) -> float:
    """The seconds from now until every spout completes tuples without a break, watching for `at_least` that long."""
    last = start = spouts.progress()
    resumed = start.at

    def is_steady() -> bool:
        nonlocal last, resumed
        now = spouts.progress()
        if min(now.completed) > min(last.completed):
            last, resumed = now, now.at if now.at - last.at > BREAK_SECONDS else resumed
        return last.at > max(start.at + at_least, resumed + 3)

    until("tuples flow again", is_steady, 180)
    return resumed - start.at


def failures(storm: Cluster, args: argparse.Namespace) -> None:
    def lose_a_host(spouts: Spouts) -> float:
        """The one with the most executors."""
        nodes = [executor["node"] for executor in storm.ask(describe="linear")["executors"]]
        host = max(range(HOSTS), key=lambda host: nodes.count(network.address(host)))
        storm.kill(network.address(host))
        seconds = pause(spouts, 3)
        lost.append(host)
        return seconds

    for _, scheduler, service in itertools.product(range(args.repeats), ["default", "dagcast"], ["up", "killed"]):
        if (scheduler, service) == ("default", "killed"):
            continue
        lost: list[int] = []
        switch_to(storm, scheduler)
        with storm.running(submitted(TOPOLOGIES["linear"], "load_aware")) as spouts:
            spouts.offer(LIGHT_LOAD)
            time.sleep(WARM_UP_SECONDS)
            if service == "up":
                storm.kill("nimbus")
                pauses = {"Nimbus": pause(spouts, 3)}
                storm.start_nimbus(*SCHEDULERS[scheduler])
                pauses["its return"] = pause(spouts, 9)
                storm.await_supervisors()
            else:
                storm.kill("dagcast")
                pauses = {"the service": pause(spouts, 3)}
            pauses["a host"] = lose_a_host(spouts)
            status, after = storm.ask(describe="linear")["status"], watch(spouts, 2)["throughput_per_s"]
            print(f"{scheduler}:", *(f"{cause} {seconds:.1f} s," for cause, seconds in pauses.items()), end=" ")
            print(f"then {after:.0f} tuples/s of {LIGHT_LOAD}; {status}", flush=True)
            storm.start_supervisor(lost[0])
        if service == "killed":
            storm.start_service()


def before_and_after(storm: Cluster, topology: Json, conf: Json, settling_seconds: float) -> None:
    """Prints the throughput under the first placement, and under the one that follows from measuring it."""
    name = topology["name"]
    with storm.running(topology, conf) as spouts:
        before, first = sustained(spouts), storm.ask(describe=name)["executors"]

        def placement(executors: list[Json]) -> list[tuple[str, str]]:
            return [(executor["component"], executor["node"]) for executor in executors]

        def has_restarted() -> bool:
            now = storm.ask(describe=name)["executors"]
            return bool(now) and placement(now) != placement(first)

        until("the plug-in changes the placement", has_restarted)
        pause(spouts, settling_seconds)
        after, info = sustained(spouts), storm.ask(describe=name)
    rates = before["throughput_per_s"], after["throughput_per_s"]
    print(
        f"{name}, {topology['shuffle']}: {rates[0]:.0f} to {rates[1]:.0f} tuples/s ({rates[1] / rates[0] - 1:+.0%}),",
        end=" ",
    )
    workers = len({(executor["node"], executor["slot"]) for executor in info["executors"]})
    print(f"{len(first)} to {len(info['executors'])} executors, {workers} workers, {after['cores']} cores")
    print(f"  {info['status']}", flush=True)


def measuring(storm: Cluster, args: argparse.Namespace) -> None:
    switch_to(storm, "dagcast", {"dagcast.period.secs": 8, "dagcast.rebalance": {}})
    conf = {"topology.auto.task.hooks": ["io.dagcast.storm.LoadHook"], "load.declares": False}
    for shuffle, name in itertools.product(args.shuffles, args.topologies):
        before_and_after(storm, submitted(TOPOLOGIES[name], shuffle), conf, 8)


def widening(storm: Cluster, args: argparse.Namespace) -> None:
    """Storm's load-aware shuffle raises a new executor's weight by 1% a second, so this waits for that."""
    switch_to(storm, "dagcast", {"dagcast.period.secs": 15, "dagcast.scale": {"max_executors": HOSTS + 3}})
    before_and_after(storm, submitted(NARROW, "load_aware"), {"dagcast.resize": True}, 110)


def main() -> None:
    experiments = {run.__name__: run for run in (throughput, failures, measuring, widening)}
    parser = command_line(__doc__)
    parser.add_argument("experiments", nargs="+", choices=[*experiments, "report"])
    parser.add_argument("--schedulers", nargs="+", choices=SCHEDULERS, default=list(SCHEDULERS)[:3])
    parser.add_argument("--topologies", nargs="+", choices=TOPOLOGIES, default=list(TOPOLOGIES))
    parser.add_argument("--shuffles", nargs="+", choices=SHUFFLES, default=SHUFFLES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("storm-runs.jsonl"))
    parser.add_argument("--home", type=Path, help="a new folder in which to keep Storm's files and logs")
    parser.add_argument("--no-build", action="store_true", help="use the Java classes of the last run")
    args = parser.parse_args()
    if chosen := [experiments[name] for name in args.experiments if name in experiments]:
        if not args.no_build and network.ISOLATED not in os.environ:
            build()
        network.enter_own_network()
        with cluster(args.binary, args.home) as storm:
            for experiment in chosen:
                experiment(storm, args)
    if "report" in args.experiments:
        report(args)


if __name__ == "__main__":
    main()
