"""Records the files beside this script from the tools that write them.

pip install pandas pyarrow deltalake 'pyiceberg[sql-sqlite]' && python tests/formats/record.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

HERE = Path(__file__).resolve().parent
FRAME = pd.DataFrame({"id": [7, 8, 9], "city": ["Köln", "Bonn", None], "price": [1.5, None, 20.25]})


def record_pandas() -> None:
    FRAME.to_json(HERE / "pandas-default.json")
    FRAME.to_json(HERE / "pandas-indented.json", indent=2)
    FRAME.to_json(HERE / "pandas-table.json", orient="table", index=False)
    for orient in ("index", "split", "records", "values"):
        FRAME.to_json(HERE / f"pandas-{orient}.json", orient=orient)
    for orient in ("columns", "index"):
        FRAME.set_axis(["a", "b", "c"]).to_json(HERE / f"pandas-labelled-{orient}.json", orient=orient)
    FRAME["id"].to_json(HERE / "pandas-series.json")
    pd.DataFrame([[1, 2], [3, 4], [5, 6]]).to_json(HERE / "pandas-matrix.json")
    (HERE / "pandas-lists.json").write_text(json.dumps(FRAME.to_dict("list")))


def record_lakes(folder: Path) -> None:
    rows = pa.Table.from_pandas(FRAME)
    catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=folder.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", rows.schema)
    table.append(rows)
    shutil.copy(table.metadata_location.removeprefix("file://"), HERE / "iceberg-metadata.json")

    write_deltalake(folder / "delta", rows)
    DeltaTable(folder / "delta").create_checkpoint()
    log = folder / "delta/_delta_log"
    shutil.copy(log / f"{0:020}.json", HERE / "delta-commit.json")
    shutil.copy(log / f"{0:020}.checkpoint.parquet", HERE / "delta-checkpoint.parquet")
    shutil.copy(log / "_last_checkpoint", HERE / "delta-last-checkpoint.json")


if __name__ == "__main__":
    record_pandas()
    with tempfile.TemporaryDirectory() as temporary:
        record_lakes(Path(temporary))
