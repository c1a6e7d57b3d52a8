"""Steering a run, and watching it."""

import threading
import time

import pytest

import dagcast


def chain(name, spark, client, during_second=lambda: None):
    flow = dagcast.Workflow(name, spark, client=client)
    flow.pandas(lambda: 1, id="first", cost={"seconds": 0})
    flow.pandas(lambda first: during_second() or first + 1, id="second", cost={"seconds": 0})
    flow.pandas(lambda second: second + 1, id="third", cost={"seconds": 600})
    return flow


def stored(client, name):
    [listed] = client.request("GET", f"/v1/runs?workflow_name={name}")["items"]
    return client.request("GET", f"/v1/runs/{listed['id']}")


def test_a_run_stops_at_breakpoints_to_be_inspected(spark, client, name):
    run = chain(name, spark, client).start(breakpoints=["second", "third"]).wait(60)
    assert (run.status, run.waiting_before, dict(run.outputs)) == ("paused", "second", {"first": 1})
    assert (stored(client, name)["status"], stored(client, name)["waiting_before"]) == ("paused", "second")
    run.resume()
    assert (run.wait(60).waiting_before, dict(run.outputs)) == ("third", {"second": 2})
    run.resume()
    assert (run.wait(60).status, run["third"]) == ("succeeded", 3)
    assert stored(client, name)["status"] == "succeeded"


def test_a_pause_takes_hold_after_the_running_task(spark, client, name):
    began, may_end = threading.Event(), threading.Event()
    run = chain(name, spark, client, lambda: began.set() or not may_end.wait(60)).start()
    assert began.wait(60)
    run.pause()
    may_end.set()
    assert (run.wait(60).waiting_before, list(run.tasks)) == ("third", ["first", "second"])
    run.cancel()
    with pytest.raises(dagcast.Cancelled, match="before `third`"):
        run.wait(60)
    assert not run.outputs and stored(client, name)["status"] == "cancelled"


def test_a_run_is_cancelled_from_elsewhere(spark, client, name):
    def cancel():
        client.request("PATCH", f"/v1/runs/{stored(client, name)['id']}", {"status": "cancelled"})

    with pytest.raises(dagcast.Cancelled, match="before `third`"):
        chain(name, spark, client, cancel).run()
    assert stored(client, name)["tasks"][-1]["status"] == "pending"


def test_a_long_task_is_not_taken_for_lost(spark, client, name):
    statuses = []

    def linger():
        time.sleep(4)
        statuses.append(stored(client, name)["status"])

    chain(name, spark, client, linger).run(lost_after_seconds=3)
    assert statuses == ["running"]


def test_the_progress_bar_shows_the_time_left(spark, client, name, capsys):
    shown = []

    def watch():
        deadline = time.monotonic() + 60
        while "second" not in "".join(shown) and time.monotonic() < deadline:
            time.sleep(0.05)
            shown.append(capsys.readouterr().err)

    chain(name, spark, client, watch).run(progress=True)
    [line] = [line for line in "".join(shown).splitlines() if line.endswith("second")]
    assert "1/3" in line and "min" in line and "left" in line
    assert "3/3" in capsys.readouterr().err
