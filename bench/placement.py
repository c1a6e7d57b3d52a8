#!/usr/bin/env python3
"""The traffic of every placement strategy on 48 generated cases, against the least that is known. Needs only Python.

Each case records that least (`best`; CP-SAT proved 18 of them optimal) and what METIS reached, with the best number of
parts and repaired to fit. A strategy counts where it places everything and breaks no capacity. Exits 1 if the search is
behind another in any case, or over 2% above the best in the mean.
"""

import json
import statistics
import sys
from pathlib import Path

from server import Json, ask, command_line, serve

BASELINES = ["partition", "heaviest_pairs", "r_storm", "resource_aware", "stream_order", "slot_aware", "even"]
BAR = 1.02


def traffic(url: str, request: Json) -> float | None:
    answer = ask(f"{url}/v1/placements", request)
    return None if answer["unplaced"] or answer["violations"] else float(answer["predicted"]["inter_node_bytes_per_s"])


def main() -> int:
    binary = command_line(__doc__).parse_args().binary
    lines = Path(__file__).with_name("placement-cases.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    settings = {"search": {}, "search, low effort": {"effort": "low"}} | {
        name: {"strategy": name} for name in BASELINES
    }
    found: dict[str, list[float | None]] = {"METIS": [case["peers"]["metis"] for case in cases]}
    with serve(binary) as url:
        for name, setting in settings.items():
            found[name] = [traffic(url, case["request"] | {"objective": "traffic"} | setting) for case in cases]

    means, behind = {}, 0
    print(f"{'':20}{'cases':>6}{'traffic / best':>16}{'search behind':>15}")
    for name, figures in found.items():
        rows = list(zip(figures, found["search"], cases, strict=True))
        ratios = [figure / case["best"] for figure, _, case in rows if figure is not None]
        losses = sum(figure is not None and (ours is None or ours > figure * (1 + 1e-6)) for figure, ours, _ in rows)
        means[name] = statistics.geometric_mean(ratios)
        behind += 0 if name.startswith("search") else losses
        print(f"{name:20}{len(ratios):6}{means[name]:16.3f}{losses:15}")
    return 1 if behind or means["search"] > BAR else 0


if __name__ == "__main__":
    sys.exit(main())
