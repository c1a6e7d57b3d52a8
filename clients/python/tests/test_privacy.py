"""What other users of the machine, and readers of the job's log, can learn."""

import logging
import os
import stat
from pathlib import Path

import pytest

import dagcast
from dagcast import _server


@pytest.fixture
def embedded_client(monkeypatch):
    monkeypatch.delenv("DAGCAST_URL")
    monkeypatch.delenv("DAGCAST_TOKEN", raising=False)
    monkeypatch.setattr(_server, "_embedded", None)
    yield dagcast.Client()
    _server._embedded.stop()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_embedded_server_needs_a_token_that_no_command_line_shows(embedded_client, monkeypatch):
    assert embedded_client.request("GET", "/v1/tables")["items"] == []
    assert dagcast.Client(embedded_client.url).request("GET", "/v1/tables")["items"] == []
    server = _server._embedded
    shell = server._process.pid
    for process in [shell, *Path(f"/proc/{shell}/task/{shell}/children").read_text().split()]:
        command_line = Path(f"/proc/{process}/cmdline").read_text()
        assert "serve" in command_line and server.token not in command_line
    assert "DAGCAST_TOKEN" not in os.environ

    with monkeypatch.context() as another_process, pytest.raises(dagcast.Unavailable, match="401"):
        another_process.setattr(_server, "_embedded", None)
        dagcast.Client(server.url).request("GET", "/v1/tables")


@pytest.mark.parametrize("others", [[], ["notes.txt"]], ids=["own folder", "shared folder"])
def test_an_existing_database_is_made_private(embedded_client, others):
    home = Path(os.environ["DAGCAST_HOME"])
    home.mkdir()
    home.chmod(0o755)
    for file in ["dagcast.db", "dagcast.db-wal", *others]:
        (home / file).touch()
        (home / file).chmod(0o644)
    embedded_client.request("PUT", "/v1/clusters/mine", {})
    assert {mode(file) for file in home.glob("dagcast.db*")} == {0o600}
    assert mode(home) == (0o755 if others else 0o700)
    assert all(mode(home / file) == 0o644 for file in others)


def test_no_secret_and_no_row_is_logged(spark, client, server_url, name, caplog):
    key = "a-key-of-16-byte"
    spark.range(3).selectExpr("concat('person-', id) AS who").write.saveAsTable(name)
    sql = f"SELECT aes_encrypt(who, '{key}') AS hidden FROM {name}"
    with caplog.at_level(logging.DEBUG, "dagcast"), dagcast.observe(spark, client=client):
        dagcast.profile(name, spark=spark, client=client)
        spark.sql(sql).collect()
        flow = dagcast.Workflow(name, spark, client=client)
        flow.sql("encrypt", sql)
        with flow.run() as run:
            printed = f"{dagcast.check(spark.sql(sql), client=client)} {run} {run.plan}"
        assert client.flush(60)
        dagcast.Client(server_url, token=f"{key}\nmore").attempt("GET", "/v1/tables")
        dagcast.Client(server_url.replace("//", f"//me:{key}@")).attempt("GET", "/v1/tables")
    assert "POST /v1/estimates/sql" in caplog.text and caplog.text.count("carrying on without") == 2
    assert key not in caplog.text + printed and "person-" not in caplog.text
