"""Whatever the service does, the job runs, with one warning."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import free_port

import dagcast
from dagcast._server import Server

#: Far longer than any test, so a wait that is not cut short shows whatever the machine's load.
FOR_EVER = 3600


@contextlib.contextmanager
def proxy(server_url, tamper):
    """Passes requests to the real server. `tamper(request, body)` changes the answers, or withholds them."""
    requests, ended = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(urllib.request.Request(server_url + self.path, sent, method=self.command)) as real:
                self.status, self.retry_after, self.ended = real.status, None, ended
                body = tamper(self, real.read())
            with contextlib.suppress(OSError):
                self.send_response(self.status)
                if self.retry_after:
                    self.send_header("Retry-After", self.retry_after)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            ended.set()
            server.shutdown()


def silent(request, body):
    request.ended.wait(FOR_EVER)
    return body


def dripping(request, body):
    with contextlib.suppress(OSError):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not request.ended.wait(0.1):
            request.wfile.write(b" ")
    return body


def failing(request, body):
    request.status = 500
    return b"oops"


def busy(request, body, status=429, seconds=FOR_EVER):
    request.status, request.retry_after = status, seconds
    return b""


def garbled(request, body):
    return b"<html>Sign in</html>"


def empty(request, body):
    return b"{}"


def backwards(request, body):
    answer = json.loads(body)
    answer.get("plan", {}).get("steps", []).reverse()
    return json.dumps(answer).encode()


def once_running(fault):
    def tamper(request, body):
        return fault(request, body) if request.path.endswith("/events") else body

    tamper.__name__ = f"then_{fault.__name__}"
    return tamper


def job(name, spark, client=None):
    flow = dagcast.Workflow(name, spark, client=client)
    flow.pandas(lambda: 20, id="first")
    flow.pandas(lambda first: first + 1, id="second")
    flow.pandas(lambda second: second * 2, id="third")
    return flow


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "dagcast"]


@pytest.mark.parametrize(
    "fault",
    [silent, dripping, failing, busy, garbled, empty, backwards, *map(once_running, (silent, failing, empty))],
    ids=lambda fault: fault.__name__,
)
def test_a_faulty_service_costs_one_warning(spark, server_url, name, fault, caplog):
    with proxy(server_url, fault) as (url, _):
        client = dagcast.Client(url)
        assert job(name, spark, client).run()["third"] == 42
        again = job(name, spark, client).run()
    assert (again["third"], again.plan) == (42, None)
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("url", [f"http://127.0.0.1:{free_port()}", "no address"], ids=["refused", "malformed"])
def test_an_absent_service_costs_one_warning(spark, name, url, caplog):
    assert job(name, spark, dagcast.Client(url)).run()["third"] == 42
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_service_is_asked_again_when_it_says(server_url, status, caplog):
    asked = []

    def busy_at_first(request, body):
        asked.append(time.monotonic())
        return busy(request, body, status, seconds=1) if len(asked) == 1 else body

    with proxy(server_url, busy_at_first) as (url, _):
        cluster = dagcast.Client(url, patience_seconds=60).attempt("GET", "/v1/clusters/default")
    assert cluster["name"] == "default" and not warnings(caplog)
    assert len(asked) == 2 and asked[1] - asked[0] >= 1


def test_a_read_only_token_is_refused_a_run_and_still_gets_estimates(spark, name, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DAGCAST_TOKEN", "a-secret-that-may-write")
    monkeypatch.setenv("DAGCAST_READ_TOKEN", "a-secret-that-may-read")
    server = Server(tmp_path / "dagcast.db")
    client = dagcast.Client(server.url, token="a-secret-that-may-read", patience_seconds=60)
    run = job(name, spark, client).run()
    estimate = dagcast.check(spark.range(7), client=client)
    server.stop()
    assert (run["third"], run.plan, estimate.rows) == (42, None, 7)
    [warning] = warnings(caplog)
    assert "read_only" in warning


def test_patience_is_for_all_calls_together(spark, server_url, name, caplog):
    with proxy(server_url, lambda request, body: time.sleep(0.8) or body) as (url, requests):
        run = job(name, spark, dagcast.Client(url)).run()
    assert (run["third"], run.plan) == (42, None)
    assert len(requests) <= 2 and len(warnings(caplog)) == 1


def test_a_pause_ends_when_the_service_goes(spark, server_url, name):
    gone = threading.Event()
    with proxy(server_url, lambda request, body: failing(request, body) if gone.is_set() else body) as (url, _):
        run = job(name, spark, dagcast.Client(url, patience_seconds=60)).start(breakpoints=["third"]).wait(60)
        assert run.status == "paused"
        gone.set()
        eventually(lambda: run.status == "succeeded")
    assert run["third"] == 42


def test_sql_that_the_planner_cannot_read_costs_only_its_estimate(spark, client, name, tmp_path, caplog):
    spark.range(3).write.parquet(str(tmp_path / "files"))
    flow = dagcast.Workflow(name, spark, client=client)
    flow.sql("odd", f"SELECT * FROM parquet.`{tmp_path}/files`")
    flow.pandas(lambda odd: len(odd), id="count")
    run = flow.run()
    assert (run["count"], run.plan.order) == (3, ["odd", "count"])
    assert "`odd` is estimated only from its earlier runs" in caplog.text


def test_compressed_answers_are_not_asked_for(server_url):
    asked = []
    with proxy(server_url, lambda request, body: asked.append(request.headers["Accept-Encoding"]) or body) as (url, _):
        dagcast.Client(url).request("GET", "/v1/clusters/default")
    assert asked == ["identity"]


def test_one_variable_turns_it_off(spark, server_url, name, monkeypatch, caplog):
    monkeypatch.setenv("DAGCAST_DISABLED", "1")
    with proxy(server_url, lambda request, body: body) as (url, requests):
        assert job(name, spark, dagcast.Client(url)).run()["third"] == 42
    assert not requests and not warnings(caplog)


def test_unsent_reports_change_neither_the_exit_nor_its_code(server_url):
    script = "import dagcast, sys\nc = dagcast.Client(sys.argv[1], patience_seconds=3600)\n"
    script += "for _ in range(5000): c.report('GET', '/v1/clusters')\nsys.exit(7)"
    with proxy(server_url, silent) as (url, _):
        ended = subprocess.run([sys.executable, "-c", script, url], capture_output=True, text=True, timeout=60)
    assert ended.returncode == 7
    assert ended.stderr.count("dropped") == 1


def test_the_embedded_server_keeps_its_data_and_dies_with_its_process(monkeypatch):
    monkeypatch.delenv("DAGCAST_URL")
    monkeypatch.setenv("DAGCAST_TOKEN", "a-secret-that-may-write")
    script = "import dagcast, time\nc = dagcast.Client()\n"
    writing = script + "c.request('PUT', '/v1/clusters/mine', {'nodes': 9})\nprint(c.url, flush=True)\ntime.sleep(99)"
    with subprocess.Popen([sys.executable, "-c", writing], stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        assert dagcast.Client(url).request("GET", "/v1/clusters/mine")["nodes"] == 9
        os.kill(process.pid, signal.SIGKILL)
    eventually(lambda: dagcast.Client(url, patience_seconds=60).attempt("GET", "/v1/clusters/mine") is None)
    reading = script + "print(c.request('GET', '/v1/clusters/mine')['nodes'])"
    assert subprocess.check_output([sys.executable, "-c", reading], text=True, timeout=60) == "9\n"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
