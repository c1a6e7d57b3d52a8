"""The traffic of every placement strategy on 48 generated cases, against the least that is known. Needs only Python.

Each case records that least (`best`; CP-SAT proved 18 of them optimal) and what METIS reached, with the best number of
parts and repaired to fit. A strategy counts where it places everything and breaks no capacity. Exits 1 if the search is
behind another in any case, or over 2% above the best in the mean.
"""

import argparse
import http.client
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BASELINES = ["partition", "heaviest_pairs", "r_storm", "resource_aware", "stream_order", "slot_aware", "even"]
BAR = 1.02


@contextmanager
def serving(binary: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary.resolve()), "serve", "--listen", f"127.0.0.1:{port}"]
        server = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()
            server.wait()


def traffic(port: int, request: dict[str, Any]) -> float | None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/placements", json.dumps(request))
    answer = json.load(connection.getresponse())
    connection.close()
    return None if answer["unplaced"] or answer["violations"] else float(answer["predicted"]["inter_node_bytes_per_s"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/dagcast"))
    lines = Path(__file__).with_name("placement-cases.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    settings = {"search": {}, "search, low effort": {"effort": "low"}} | {
        name: {"strategy": name} for name in BASELINES
    }
    found: dict[str, list[float | None]] = {"METIS": [case["peers"]["metis"] for case in cases]}
    with serving(parser.parse_args().binary) as port:
        for name, setting in settings.items():
            found[name] = [traffic(port, case["request"] | setting) for case in cases]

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
