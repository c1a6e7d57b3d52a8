#!/usr/bin/env python3
"""Errors of the ML model on recorded timings of scikit-learn and MLlib.

Each row starts a server on an empty database, posts some timings as observations, and scores others by formula (12).
The default coefficients were fitted to the set `fit`, so only `inside` and `beyond` are ever scored.
"""

import json
import random
from pathlib import Path
from statistics import fmean, median

from server import Json, command_line, start

CLUSTER = {"nodes": 1, "cores_per_node": 2}
FOLDS = 5
Case = Json
Scored = list[tuple[Case, Json]]


def predict(binary: Path, known: list[Case], scored: list[Case], teacher: str = "here") -> Scored:
    with start(binary) as server:
        for name in {"here", teacher}:
            server.send("PUT", f"/v1/clusters/{name}", CLUSTER)
        runs = [{"ml": c["ml"], "platform": on, "seconds": s} for c in known for on, s in c["seconds"].items()]
        if runs:
            server.post(f"/v1/clusters/{teacher}/observations", {"observations": runs})
        return [(c, server.post("/v1/estimates/ml", {"ml": c["ml"], "cluster": "here"})) for c in scored]


def report(title: str, scored: Scored) -> None:
    times = [(c["set"], a["platforms"][on], s) for c, a in scored for on, s in c["seconds"].items()]
    errors = [fmean(abs(t["seconds"] / s - 1) for kind, t, s in times if kind == k) for k in ("inside", "beyond")]
    held = fmean(t["seconds_low"] <= s <= t["seconds_high"] for _, t, s in times)
    width = median(t["seconds_high"] / t["seconds_low"] for _, t, _ in times)
    regret = sum(c["seconds"][a["platform"]] for c, a in scored) / sum(min(c["seconds"].values()) for c, _ in scored)
    print(f"| {title} | {errors[0]:.0%} | {errors[1]:.0%} | {held:.0%} | {width:.1f} | {regret:.3f} |", flush=True)


def slowed(cases: list[Case]) -> list[Case]:
    return [{**c, "seconds": {on: 3 * s for on, s in c["seconds"].items()}} for c in cases]


def main() -> None:
    binary = command_line(__doc__).parse_args().binary
    cases = [json.loads(line) for line in Path(__file__).with_name("ml-timings.jsonl").read_text().splitlines()]
    fit, inside, beyond = ([c for c in cases if c["set"] == name] for name in ("fit", "inside", "beyond"))
    unseen = inside + beyond

    print("| Observed | Error inside | Error beyond | In the interval | High ÷ low | Chosen ÷ best |")
    print("| --- " * 6 + "|")
    report("Nothing", predict(binary, [], unseen))
    report(f"The {len(fit)} jobs of `fit`", predict(binary, fit, unseen))
    folds = [(fit + [c for n, c in enumerate(inside) if n % FOLDS != f], inside[f::FOLDS]) for f in range(FOLDS)]
    crossed = [pair for known, scored in folds for pair in predict(binary, known, scored)]
    report(f"Those and the rest of `inside`, {FOLDS}-fold", crossed + predict(binary, fit + inside, beyond))
    report("3 times slower: nothing", predict(binary, [], slowed(unseen)))
    draws = [random.Random(seed).sample(fit, 10) for seed in range(FOLDS)]
    few = [pair for known in draws for pair in predict(binary, slowed(known), slowed(unseen))]
    report(f"3 times slower: 10 jobs, {FOLDS} draws", few)
    report("3 times slower: `fit`", predict(binary, slowed(fit), slowed(unseen)))
    report("3 times slower: `fit`, on another cluster", predict(binary, slowed(fit), slowed(unseen), "there"))

    def renamed(some: list[Case]) -> list[Case]:
        return [{**c, "ml": {**c["ml"], "algorithm": "my_" + c["ml"]["algorithm"]}} for c in some]

    report("`fit`, every algorithm under an unknown name", predict(binary, renamed(fit), renamed(unseen)))


if __name__ == "__main__":
    main()
