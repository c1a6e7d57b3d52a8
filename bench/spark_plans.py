#!/usr/bin/env python3
"""How far the estimate of a printed plan is from that of its SQL, on the 22 TPC-H queries with the tables uploaded.

The plans are those that tests/spark/record_plans.py recorded. Needs `cargo build --release` and `pip install pyspark`.
"""

import argparse
import gzip
import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from estimates import HERE, Dagcast, serving

Answer = dict[str, Any]


def factor(a: Answer, b: Answer, field: str) -> float:
    low, high = sorted(max(float(answer[field]), 1e-3) for answer in (a, b))
    return high / low


def said(answer: Answer) -> tuple[str, set[str]]:
    return answer["verdict"], {finding["code"] for finding in answer["findings"]}


def compare(dagcast: Dagcast, recording: Path) -> None:
    def ask(**request: str) -> Answer:
        answer: Answer = json.loads(dagcast.send("POST", "/v1/estimates/sql", json.dumps(request).encode()))
        return answer

    recorded = json.loads(gzip.decompress(recording.read_bytes()))
    cases = [recorded[f"tpch/q{number:02}"] for number in range(1, 23)]
    twins = [ask(sql=case["sql"]) for case in cases]
    for case in cases:
        case["simple"] = case["extended"][case["extended"].index("== Physical Plan ==") :]
    for mode in ["extended", "cost", "formatted", "simple"]:
        pairs = [(ask(spark_plan=case[mode]), twin) for case, twin in zip(cases, twins, strict=True)]
        figures = []
        for field in ["rows", "seconds"]:
            factors = [factor(*pair, field) for pair in pairs]
            worst = f"{max(factors):.2f} (q{factors.index(max(factors)) + 1:02})"
            figures.append(f"{field}: median {median(factors):.2f}, worst {worst}")
        same = sum(said(answer) == said(twin) for answer, twin in pairs)
        print(f"{recording.name:18} {mode:10} {'; '.join(figures)}; same findings: {same} of {len(pairs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with lineitem.parquet and the rest, at scale 1")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/dagcast")
    args = parser.parse_args()
    with TemporaryDirectory() as folder, serving(args.binary, Path(folder), sorted(args.data.glob("*.parquet"))) as it:
        for recording in sorted((HERE.parent / "tests/spark").glob("plans-*.json.gz")):
            compare(it, recording)


if __name__ == "__main__":
    main()
