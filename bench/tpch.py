"""The TPC-H tables, from `pip install tpchgen-cli`, and the files of queries on them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path


def generate(folder: Path, scale: float = 1, *tables: str) -> None:
    """Writes `lineitem.parquet` and the rest, or only `tables`."""
    tool = shutil.which("tpchgen-cli", path=Path(sys.executable).parent) or "tpchgen-cli"
    only = ["--tables", ",".join(tables)] if tables else []
    subprocess.run([tool, "parquet", "--scale-factor", str(scale), *only, "--output-dir", folder], check=True)


def read_queries(file: str) -> dict[str, str]:
    """The statements of a file beside this one, by the `-- name:` line above each."""
    parts = re.split(r"^-- name: (\S+)\n", Path(__file__).with_name(file).read_text(), flags=re.MULTILINE)
    return {name: text.strip().rstrip(";") for name, text in zip(parts[1::2], parts[2::2], strict=True)}
