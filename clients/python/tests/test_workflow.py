"""Workflows on real Spark: their results, and what they hold in memory."""

import datetime
import threading
from xml.etree import ElementTree

import numpy
import pandas
import pytest
from pyspark import StorageLevel
from pyspark.sql import functions

import dagcast
from dagcast._explain import plan_text

ROWS = 600
SALES = pandas.DataFrame({"shop": numpy.arange(ROWS) % 7, "amount": numpy.arange(ROWS) * 1.5})


@pytest.fixture(scope="module")
def sales(spark):
    spark.range(ROWS).selectExpr("id % 7 AS shop", "id * 1.5D AS amount").write.saveAsTable("shop_sales")
    yield
    spark.sql("DROP TABLE shop_sales")


def mixed(name, spark, client):
    flow = dagcast.Workflow(name, spark, parameters={"least": 30}, client=client)
    flow.sql("large", "SELECT * FROM shop_sales WHERE amount >= :least")
    flow.sql("totals", "SELECT shop, sum(amount) AS total FROM large GROUP BY shop")

    @flow.pandas
    def local(large):
        return large

    @flow.pandas
    def medians(local):
        local["amount"] *= 2  # The other reader must not see this.
        return local.groupby("shop").agg(median=("amount", "median"))

    @flow.pandas
    def top(local):
        return float(local["amount"].max())

    @flow.spark
    def shares(totals, top):
        return totals.select("shop", (functions.col("total") / top).alias("share"))

    flow.sql("report", "SELECT shop, share, m.median FROM shares JOIN Medians m USING (shop)")
    return flow


def expected_report():
    large = SALES[SALES.amount >= 30].groupby("shop").amount
    return pandas.DataFrame({"share": large.sum() / SALES.amount.max(), "median": large.median() * 2}).reset_index()


def is_cached(frame):
    return frame.storageLevel != StorageLevel(False, False, False, False)


@pytest.mark.parametrize(
    "scheduling",
    [{}, {"scheduler": "kahn", "memory_limit_bytes": 1000}, {"scheduler": "heft", "resources": 2}],
    ids=["search", "kahn-spilling", "heft"],
)
def test_every_scheduler_gives_the_same_result(spark, client, name, sales, scheduling, caplog, nothing_left):
    with mixed(name, spark, client).run(**scheduling) as run:
        report = run["report"].toPandas().sort_values("shop", ignore_index=True)
    pandas.testing.assert_frame_equal(report, expected_report())
    assert "resources" in scheduling or list(run.tasks) == run.plan.order
    assert client.request("GET", f"/v1/runs/{run.id}")["status"] == "succeeded"
    assert "written order" not in caplog.text


def test_outputs_are_held_as_planned_and_the_next_plan_knows_them(spark, client, name, sales, nothing_left):
    flow, held, cached = mixed(name, spark, client), {}, set()

    def look(run, task):
        held[task] = set(run.outputs)
        cached.update([task] if hasattr(run[task], "storageLevel") and is_cached(run[task]) else [])

    with flow.run(on_finish=look) as run:
        pass
    lazy = {"totals", "shares"}
    assert cached == {"large", "report"}
    planned = set()
    for step in run.plan.steps:
        planned |= {step.task} - lazy
        assert held[step.task] - lazy == planned, step.task
        planned -= set(step.release)

    stored = {task["task"]: task for task in client.request("GET", f"/v1/runs/{run.id}")["tasks"]}
    assert stored["local"]["rows"] == stored["large"]["rows"] == ROWS - 20
    assert stored["local"]["output_bytes"] == SALES[20:].memory_usage(deep=True).sum()
    assert stored["report"]["details"]["columns"] == ["shop bigint", "share double", "median double"]

    assert {"local", "medians", "top"} <= set(run.plan.untimed)
    second = flow.plan(scheduler="kahn")
    assert not second.untimed
    assert second.seconds == pytest.approx(sum(it.seconds + it.move_seconds for it in run.tasks.values()), rel=0.15)
    assert {it.task: it.output_bytes for it in second.steps}["large"] == run.tasks["large"].output_bytes > 0


def test_what_the_plan_spills_is_on_disk(spark, client, name, nothing_left):
    flow, seen = dagcast.Workflow(name, spark, client=client), {}
    big = {"cost": {"seconds": 1, "output_bytes": 1000}}
    made = numpy.arange(5)
    flow.sql("numbers", "SELECT id FROM range(5)", **big)
    flow.pandas(lambda: made, id="array", **big)
    flow.pandas(lambda: 1, id="hog", after=["numbers", "array"], cost={"seconds": 1, "output_bytes": 2500})

    @flow.pandas(after=["hog"])
    def both(numbers, array):
        seen["is a copy from disk"] = array is not made
        return int((numbers["id"] * array).sum())

    def look(run, task):
        if task == "hog":
            seen["in memory"] = run["numbers"].storageLevel.useMemory

    run = flow.run(memory_limit_bytes=2600, on_finish=look)
    assert {task for step in run.plan.steps for task in step.spill} == {"numbers", "array"}
    assert (run["both"], seen) == (30, {"in memory": False, "is a copy from disk": True})

    # Each is written once and read once. The next plan spills at the rate that this run measured.
    spilled = sum(it.spilled_bytes for it in run.tasks.values())
    assert spilled == 2 * (run.tasks["numbers"].output_bytes + run.tasks["array"].output_bytes)
    rate = spilled / sum(it.spill_seconds for it in run.tasks.values())
    flow.run().release()
    spill = flow.plan(memory_limit_bytes=2600).answer["plan"]["spill"]
    assert spill["seconds"] == pytest.approx(2 * spill["bytes"] / rate)


def test_plans_stay_small_along_a_chain_of_caches(spark, client, name, nothing_left):
    flow, lengths = dagcast.Workflow(name, spark, client=client), []
    flow.sql("step0", "SELECT id, 0 AS n FROM range(9)", cache=True)
    for step in range(1, 9):
        flow.sql(f"step{step}", f"SELECT id, max(n) + 1 AS n FROM step{step - 1} GROUP BY id", cache=True)
    with flow.run(on_finish=lambda run, task: lengths.append(len(plan_text(run[task], "simple")))) as run:
        assert {row.n for row in run["step8"].collect()} == {8}
    assert lengths[8] < 2 * lengths[5], "without a cut, each step doubles the plan"


def test_a_parallel_plan_runs_side_by_side(spark, client, name):
    flow, meeting = dagcast.Workflow(name, spark, client=client), threading.Barrier(2, timeout=60)
    for task in ("left", "right"):
        flow.pandas(lambda: meeting.wait(), id=task, cost={"seconds": 5})
    flow.pandas(lambda left, right: {left, right}, id="both")
    assert flow.run(resources=2)["both"] == {0, 1}


@pytest.mark.parametrize("scheduling", [{}, {"resources": 2}], ids=["in-turn", "side-by-side"])
def test_an_exception_passes_unchanged_and_frees_only_our_caches(spark, client, name, scheduling, nothing_left):
    users = spark.range(10).cache()
    flow, mine = dagcast.Workflow(name, spark, client=client), KeyError("mine")
    partitions = spark.conf.get("spark.sql.shuffle.partitions")
    flow.spark(lambda: users, id="same")
    flow.pandas(lambda: None, id="idle", cost={"seconds": 9})

    @flow.pandas(spark_conf={"spark.sql.shuffle.partitions": "17"}, cost={"seconds": 9})
    def broken(same):
        assert spark.conf.get("spark.sql.shuffle.partitions") == "17"
        raise mine

    with pytest.raises(KeyError) as raised:
        flow.run(**scheduling)
    assert raised.value is mine and mine.__context__ is None
    assert spark.conf.get("spark.sql.shuffle.partitions") == partitions
    assert is_cached(users)
    users.unpersist(blocking=True)

    [listed] = client.request("GET", f"/v1/runs?workflow_name={name}")["items"]
    tasks = client.request("GET", f"/v1/runs/{listed['id']}")["tasks"]
    assert listed["status"] == "failed"
    assert [task["error"] for task in tasks if task["task"] == "broken"] == ["KeyError: 'mine'"]


def test_writes_keep_their_place_among_readers(spark, client, name, nothing_left):
    flow = dagcast.Workflow(name, spark, client=client)
    flow.pandas(lambda: pandas.DataFrame({"n": [1, 2]}), id="first", writes=name)
    flow.sql("before", f"SELECT n FROM {name}", cache=True)
    flow.pandas(lambda before: sorted(before["n"]), id="old")
    flow.sql("insert", f"INSERT INTO {name} VALUES (3)")
    flow.sql("more", "SELECT 4L AS n", writes=name, write_mode="append")
    flow.pandas(lambda table: sorted(table["n"]), id="new", inputs=[name])
    flow.sql("drop", f"DROP TABLE {name}")
    run = flow.run()
    assert run.plan.order == ["first", "before", "old", "insert", "more", "new", "drop"]
    assert (run["old"], run["new"]) == ([1, 2], [1, 2, 3, 4])
    assert not spark.catalog.tableExists(name)


def test_types_and_empty_tables_survive_both_switches(spark, client, name):
    flow = dagcast.Workflow(name, spark, client=client)
    flow.sql("typed", "SELECT 'é' AS s, DATE'2025-01-15' AS d, array(1.5D) AS a, 2L AS n, true AS b")
    flow.pandas(lambda typed: typed, id="there")
    flow.pandas(lambda there: there[["n", "b"]][:0], id="none")
    flow.sql("back", "SELECT *, (SELECT count(n) FROM none) AS rows FROM there")
    with flow.run() as run:
        assert tuple(run["back"].first()) == ("é", datetime.date(2025, 1, 15), [1.5], 2, True, 0)


@pytest.mark.parametrize(
    ("sql", "parents"),
    [
        ("SELECT a, b FROM t -- FROM b\n WHERE s = 'FROM b' /* JOIN a */", []),
        ("SELECT extract(year FROM a), x IS DISTINCT FROM b FROM t", []),
        ("SELECT * FROM (SELECT 1, a FROM t) x, `B` ORDER BY 1, a", ["b"]),
        ("SELECT * FROM t JOIN t u ON f(t.x, b) = 1, a", ["a"]),
        ("SELECT * FROM (a JOIN b USING (x))", ["a", "b"]),
        ("WITH c AS (SELECT * FROM a) SELECT (SELECT max(x) FROM b) FROM c", ["a", "b"]),
        ("SELECT * FROM t WHERE x IN (TABLE b) UNION ALL SELECT 1, a FROM t", ["b"]),
        ("SELECT * FROM IDENTIFIER(:source)", ["b"]),
        ("MERGE INTO t USING a ON t.x = a.x WHEN MATCHED THEN UPDATE SET x = 1, b = 2", ["a"]),
    ],
)
def test_edges_are_found_in_sql_without_the_server(sql, parents):
    flow = dagcast.Workflow("edges", None, parameters={"source": "b"})
    flow.sql("a", "SELECT 1")
    flow.sql("b", "SELECT 1")
    flow.sql("reader", sql)
    assert sorted(flow._graph.tasks["reader"].parents) == parents


def test_mistakes_are_named_before_anything_runs(spark, client, name):
    flow, ran = dagcast.Workflow(name, spark, client=client), []
    flow.pandas(lambda: ran.append(1), id="orders")
    with pytest.raises(ValueError, match="already is a task `orders`"):
        flow.sql("Orders", "SELECT 1")
    with pytest.raises(ValueError, match="did you mean `orders`"):
        flow.sql("late", "SELECT 1", after=["order"])
    with pytest.raises(TypeError, match="did you mean `writes`"):
        flow.sql("late", "SELECT 1", write="t")
    with pytest.raises(TypeError, match="did you mean `scheduler`"):
        flow.run(sheduler="kahn")
    with pytest.raises(dagcast.Refused, match="need `resources`"):
        flow.plan(scheduler="heft")
    flow.pandas(lambda ordrs: None, id="typo")
    with pytest.raises(ValueError, match="`typo` reads `ordrs`.*did you mean `orders`"):
        flow.run()
    with pytest.raises(ValueError, match="has been read as a table"):
        flow.sql("ordrs", "SELECT 1")
    assert not ran


def test_a_plan_draws_itself_and_keeps_text_as_text(spark, client, name, sales):
    flow = mixed(name, spark, client)
    plan = flow.plan()
    plan.findings.append({"severity": "warning", "code": "x", "message": "<script>"})
    page = ElementTree.fromstring(plan._repr_html_())
    labels = [text.text for text in page.iterfind(".//{*}text")]
    assert [label for label in labels if label in plan.order] == plan.order
    assert len(page.findall(".//{*}path")) == 8
    assert page.find(".//script") is None
    assert all(task in repr(plan) for task in plan.order)
