#!/usr/bin/env python3
"""The schedulers' speed and peak memory beside dask.order, and how they scale. Needs Linux and `pip install dask`.

Our time runs from a list of edges to an order, so it includes building the graph. dask.order is handed its
dependencies ready-made. Exits 1 if a ratio misses its bar.
"""

import argparse
import gc
import json
import math
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.order import order as dask_order

PLATFORMS = ["0", "0", "0", "1", "1", "2", "any"]
SCHEDULERS = ["kahn", "platform_first", "balanced-low", "balanced-normal", "heft", "cpop", "pets", "parallel-normal"]
PATIENCE_SECONDS = 0.5

Shape = Callable[[int, random.Random], list[list[int]]]


def chain(tasks: int, _: random.Random) -> list[list[int]]:
    return [[]] + [[task] for task in range(tasks - 1)]


def fan(tasks: int, _: random.Random) -> list[list[int]]:
    return [[]] + [[0]] * (tasks - 2) + [list(range(1, tasks - 1))]


def layered(tasks: int, rng: random.Random) -> list[list[int]]:
    """As many layers as each is wide. A task reads one to three of the layer before."""
    width = math.isqrt(tasks)
    before = [range(task // width * width - width, task // width * width) for task in range(width, tasks)]
    return [[] for _ in range(width)] + [rng.sample(layer, rng.randint(1, 3)) for layer in before]


def tree(tasks: int, _: random.Random) -> list[list[int]]:
    """A reduction, four to one."""
    return [list(range(4 * task + 1, min(4 * task + 5, tasks))) for task in range(tasks)]


def stencil(tasks: int, _: random.Random) -> list[list[int]]:
    """Five steps over an array. Each chunk reads itself and its neighbours from the step before."""
    width = tasks // 5
    later = [
        [task - width + side for side in (-1, 0, 1) if 0 <= task % width + side < width] for task in range(width, tasks)
    ]
    return [[] for _ in range(width)] + later


SHAPES: list[Shape] = [chain, fan, layered, tree, stencil]


@dataclass
class Timing:
    seconds: float
    peak_bytes: int
    resident_kib: int = 0


class Workflow:
    """A shape with random platforms, times and sizes. Its tasks are shuffled, so that their order gives no hint."""

    def __init__(self, shape: Shape, tasks: int, seed: int) -> None:
        rng = random.Random(seed)
        renamed = rng.sample(range(tasks), tasks)
        self.inputs: list[list[int]] = [[] for _ in range(tasks)]
        for task, inputs in enumerate(shape(tasks, rng)):
            self.inputs[renamed[task]] = [renamed[parent] for parent in inputs]
        self.sizes = [round(rng.lognormvariate(18, 1)) for _ in range(tasks)]
        self.text = "\n".join(
            " ".join(map(str, [rng.choice(PLATFORMS), rng.randint(1, 100), size, *inputs]))
            for size, inputs in zip(self.sizes, self.inputs, strict=True)
        )

    def ours(self, binary: Path, scheduler: str) -> Timing:
        done = subprocess.run([binary, scheduler], input=self.text, text=True, stdout=subprocess.PIPE, check=True)
        return Timing(**json.loads(done.stdout))

    def dask(self) -> Timing:
        graph: dict[Any, Any] = {
            f"t{task}": (print, *(f"t{parent}" for parent in inputs)) for task, inputs in enumerate(self.inputs)
        }
        times: list[float] = []
        while sum(times) < PATIENCE_SECONDS:
            dependencies = {key: set(task[1:]) for key, task in graph.items()}
            gc.collect()
            start = time.perf_counter()
            ranks: dict[Any, int] = dask_order(graph, dependencies=dependencies)
            times.append(time.perf_counter() - start)
        return Timing(min(times), self.peak([int(key[1:]) for key in sorted(ranks, key=ranks.__getitem__)]))

    def peak(self, order: list[int]) -> int:
        readers = Counter(parent for inputs in self.inputs for parent in inputs)
        live = peak = 0
        for task in order:
            live += self.sizes[task]
            peak = max(peak, live)
            readers.subtract(self.inputs[task])
            live -= sum(self.sizes[used] for used in [task, *self.inputs[task]] if readers[used] == 0)
        return peak


def beside_dask(binary: Path, shapes: list[Shape], sizes: list[int], seed: int) -> list[str]:
    misses = []
    print("shape      tasks  dask.order | times faster: platform_first  low | peak / dask's: low  normal | normal")
    for shape in shapes:
        for tasks in sizes:
            workflow = Workflow(shape, tasks, seed)
            dask = workflow.dask()
            paper, low, balanced, normal = (
                workflow.ours(binary, name)
                for name in ("platform_first", "memory-low", "balanced-low", "memory-normal")
            )
            paper_speed, low_speed = dask.seconds / paper.seconds, dask.seconds / max(low.seconds, balanced.seconds)
            print(
                f"{shape.__name__:8} {tasks:7} {dask.seconds:9.3f} s | {paper_speed:28.0f} {low_speed:4.1f} |"
                f" {low.peak_bytes / dask.peak_bytes:18.3f} {normal.peak_bytes / dask.peak_bytes:7.3f} |"
                f" {normal.seconds:4.2f} s",
                flush=True,
            )
            bars = {
                "platform_first is less than 50 times faster": tasks >= 100_000 and paper_speed < 50,
                "low effort is slower": tasks >= 1000 and low_speed < 1,
                "low effort has a higher peak": low.peak_bytes > dask.peak_bytes,
            }
            misses += [f"{shape.__name__}, {tasks} tasks: {bar}" for bar, is_missed in bars.items() if is_missed]
    return misses


def scaling(binary: Path, shapes: list[Shape], sizes: list[int], seed: int) -> list[str]:
    misses = []
    few, many = max(sizes) // 10, max(sizes)
    print(f"shape    scheduler        {few:7} tasks  {many:7} tasks  time  memory")
    for shape in shapes:
        workflows = [Workflow(shape, tasks, seed) for tasks in (few, many)]
        for scheduler in SCHEDULERS:
            small, large = (workflow.ours(binary, scheduler) for workflow in workflows)
            slower, larger = large.seconds / small.seconds, large.resident_kib / small.resident_kib
            print(
                f"{shape.__name__:8} {scheduler:16} {small.seconds:11.4f} s {large.seconds:12.4f} s"
                f" {slower:5.1f} {larger:7.1f}",
                flush=True,
            )
            if max(slower, larger) > 15:
                misses.append(f"{shape.__name__}, {scheduler}: ten times the tasks cost more than 15 times as much")
    return misses


def build() -> Path:
    command = ["cargo", "bench", "--bench", "schedule", "--no-run", "--message-format=json"]
    lines = subprocess.run(command, cwd=Path(__file__).parent, text=True, stdout=subprocess.PIPE, check=True).stdout
    built = [json.loads(line) for line in lines.splitlines()]
    return Path(next(item["executable"] for item in built if item.get("target", {}).get("kind") == ["bench"]))


def main() -> int:
    experiments = {"dask": beside_dask, "scaling": scaling}
    shapes = {shape.__name__: shape for shape in SHAPES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=list(shapes))
    parser.add_argument("--tasks", nargs="+", type=int, default=[100, 1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--binary", type=Path, help="bench/schedule.rs, already built")
    args = parser.parse_args()
    chosen = [shapes[name] for name in args.shapes]
    misses = experiments[args.experiment](args.binary or build(), chosen, args.tasks, args.seed)
    print("\n".join(misses) or "every bar holds")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
