"""The manual's Python examples, each page's in order. tests/api/manual.rs runs those in other languages."""

import re
import subprocess
import sys
from functools import partial

import pytest
from conftest import PACKAGE

import dagcast
from dagcast._server import Server

ROOT = PACKAGE.parents[1]
EXAMPLES = {
    page.name: blocks
    for page in sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    if page.name != "tutorial.md"
}


@pytest.fixture
def own_client(tmp_path, monkeypatch):
    """The examples teach the cluster `default`, which the other tests expect to know nothing."""
    server = Server(tmp_path / "dagcast.db")
    client = dagcast.Client(server.url, patience_seconds=60)
    monkeypatch.setattr("dagcast._client._shared_client", lambda *_: client)
    yield client
    server.stop()


@pytest.fixture
def lake(spark, tmp_path):
    """The reader's own tables, and the folder that stands for their bucket."""
    spark.sql(f"CREATE DATABASE shop LOCATION '{tmp_path}/shop'")
    spark.range(500).selectExpr("id", "double(id) AS total").write.saveAsTable("shop.orders")
    spark.range(200).selectExpr("id % 7 AS visits", "id % 7 > 3 AS left").createTempView("customers")
    yield str(tmp_path)
    spark.sql("DROP DATABASE shop CASCADE")
    spark.sql("DROP TABLE IF EXISTS best")
    for view in ("customers", "orders"):
        spark.catalog.dropTempView(view)


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run_without_a_warning(page, spark, lake, own_client, monkeypatch, caplog):
    monkeypatch.setattr(dagcast, "calibrate", partial(dagcast.calibrate, seconds=0, rows=4000, fits=False))
    monkeypatch.setattr("dagcast._observe._observers", {})
    stand_ins = {
        "SparkSession.builder.getOrCreate()": "spark",
        "2_000_000": "2000",
        "s3a://lake": lake,
        "http://localhost:8080": own_client.url,
    }
    names = {"spark": spark, "df": spark.range(10)}
    for example in EXAMPLES[page]:
        for written, ours in stand_ins.items():
            example = example.replace(written, ours)
        exec(compile(example, page, "exec"), names)
    if "flow" in names:  # Tasks that the page adds after its last run.
        names["flow"].run().release()
    if "run" in names:
        with names["run"] as run:
            assert run.status == "succeeded"
    # The client never raises for the service's sake, so a refused request shows only here.
    assert own_client.flush(60)
    assert [record.getMessage() for record in caplog.records if record.name == "dagcast"] == []


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    """Its blocks are typed into a new Python prompt. Figures may differ, and … stands for any text."""
    monkeypatch.delenv("DAGCAST_URL")
    page = (ROOT / "docs" / "tutorial.md").read_text()
    steps = re.findall(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page, re.DOTALL | re.MULTILINE)
    # A reader pauses between blocks, which lets reports arrive; and a test machine may be busy.
    typed = "import sys; sys.ps1 = sys.ps2 = ''\nfrom dagcast._client import default_client\n"
    typed += "default_client().patience_seconds = 60\n"
    typed += "".join(f"{code}\n_ = default_client().flush(60); print('<end>')\n" for code, _ in steps)
    prompt = [sys.executable, "-u", "-i"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = subprocess.run(prompt, input=typed, cwd=tmp_path, text=True, timeout=600, **pipes).stdout.split("<end>")

    assert len(printed) == len(steps) + 1 > 5
    for (code, shown), output in zip(steps, printed, strict=False):
        assert ("Traceback" in output) == ("bigger than" in shown), f"{code}\n{output}"
        assert "dagcast: " not in output
        for line in shown.splitlines():
            pattern = re.sub(r"\d+(,\d+|\\\.\d+)+", lambda _: r"[\d.,]+", re.escape(line)).replace("…", ".*")
            assert re.search(pattern, output), f"{line}\n{output}"
