#!/usr/bin/env python3
"""How far the estimate of a printed plan is from that of its SQL, on the 22 TPC-H queries with the tables uploaded.

The plans are those that tests/spark/record_plans.py recorded. Needs `cargo build --release` and
`pip install tpchgen-cli`.
"""

import gzip
import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import tpch
from local_spark import mirror_spark
from server import ROOT, Json, Server, command_line, start


def factor(a: Json, b: Json, field: str) -> float:
    low, high = sorted(max(float(answer[field]), 1e-3) for answer in (a, b))
    return high / low


def said(answer: Json) -> tuple[str, set[str]]:
    return answer["verdict"], {finding["code"] for finding in answer["findings"]}


def compare(server: Server, recording: Path) -> None:
    def ask(**request: str) -> Json:
        return server.post("/v1/estimates/sql", request)

    recorded = json.loads(gzip.decompress(recording.read_bytes()))
    cases = [recorded[f"tpch/q{number:02}"] for number in range(1, 23)]
    twins = [ask(sql=case["sql"]) for case in cases]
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
    parser = command_line(__doc__)
    parser.add_argument("--data", type=Path, help="a folder with lineitem.parquet and the rest; by default, generated")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary, start(args.binary) as server:
        data = args.data or Path(temporary)
        if args.data is None:
            tpch.generate(data)
        mirror_spark(server, sorted(data.glob("*.parquet")))
        for recording in sorted((ROOT / "tests/spark").glob("plans-*.json.gz")):
            compare(server, recording)


if __name__ == "__main__":
    main()
