"""SQL tasks on DuckDB in a workflow. Each result is held against that of the same workflow on Spark."""

# ruff: noqa: E402

import datetime as dt
import sys
from decimal import Decimal

import duckdb_cases as cases
import pytest
from conftest import free_port

cases.skip_unless_sql_may_move()

import pandas
import pyarrow
import pyarrow.parquet
from pyspark.errors import AnalysisException, ArithmeticException

import dagcast
from dagcast import Workflow
from dagcast._frames import settings

pytestmark = pytest.mark.usefixtures("nothing_left")

SALES = """SELECT id, CAST(id % 7 AS int) AS shop, CAST(id * 1.25 AS decimal(9,2)) AS price, nullif(id % 3, 0) AS units,
    date_add(DATE '2025-01-01', CAST(id % 3 AS int)) AS day, timestamp_seconds(1735689600 + id * 4000) AS at,
    element_at(array('a/b', 'c d+%', NULL, 'é'), CAST(id % 4 + 1 AS int)) AS kind, array(id) AS items FROM range(200)"""


@pytest.fixture(scope="module", autouse=True)
def sales(spark):
    spark.sql(SALES).write.saveAsTable("duck_sales")
    yield
    spark.sql("DROP TABLE duck_sales")


@pytest.fixture(autouse=True)
def own_cluster(client, name):
    """What other tests have taught a cluster would sway the choice of engine."""
    client.request("PUT", f"/v1/clusters/{name}", {})


@pytest.fixture
def run_one(spark, client, name):
    def run(sql, platform="duckdb", parameters=None, **options):
        """Checks the result against Spark's, and returns how the task ran."""
        flow = Workflow(name, spark, cluster=name, client=client, parameters=parameters)
        flow.sql("q", sql, platform=platform, **options)
        with flow.run() as done, settings(spark, options.get("spark_conf", {})):
            assert_same(done["q"], spark.sql(sql, args=parameters))
            return done.tasks["q"]

    return run


def assert_same(frame, expected):
    assert type(frame) is type(expected) and frame.schema == expected.schema
    assert sorted(map(repr, frame.collect())) == sorted(map(repr, expected.collect()))


def jobs(spark):
    return spark.sparkContext._jsc.sc().dagScheduler().nextJobId()


def test_sql_moves_only_if_asked_and_keeps_its_names_and_types(run_one):
    sql = "SELECT shop, sum(price) / 3, avg(price), count(*), max(at), min(day) AS shop FROM duck_sales GROUP BY 1"
    assert [run_one(sql, it).platform for it in ("auto", "duckdb", "spark")] == ["duckdb", "duckdb", "spark"]
    assert run_one("SELECT id, price FROM duck_sales WHERE id < 0").platform == "duckdb"


def test_parameters_and_the_settings_of_a_task_count(run_one):
    sql = "SELECT price * :n, hour(at), id / 0 AS none FROM duck_sales WHERE day > :day AND kind <> :kind"
    conf = {"spark.sql.session.timeZone": "Asia/Tokyo", "spark.sql.ansi.enabled": "false"}
    parameters = {"n": 3, "day": dt.date(2025, 1, 1), "kind": "'); DROP TABLE x; --"}
    assert run_one(sql, parameters=parameters, spark_conf=conf).platform == "duckdb"
    assert (
        "caseSensitive" in run_one("SELECT id FROM duck_sales", spark_conf={"spark.sql.caseSensitive": "true"}).reason
    )


def mixed(spark, client, name, platform, seen):
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("dear", "SELECT shop, price, units, day, at, kind FROM duck_sales WHERE price > 20", platform=platform)
    flow.sql(
        "by_shop",
        """SELECT shop, sum(price) AS total, min(units) AS units, max(at) AS at, min(day) AS day, min(kind) AS kind,
            nullif(shop, 2) AS gap FROM dear GROUP BY shop ORDER BY shop""",
        platform=platform,
    )

    @flow.pandas
    def shares(by_shop):
        seen.append(by_shop)
        return by_shop.drop(columns="at").assign(share=by_shop.total.astype(float) / 8).set_index("shop")

    flow.sql(
        "top", "SELECT s.*, b.at FROM shares s JOIN by_shop b ON s.shop = b.shop ORDER BY share DESC", platform=platform
    )
    return flow


def test_a_chain_through_duckdb_and_pandas_runs_no_spark_job(spark, client, name):
    seen = []
    with settings(spark, {"spark.sql.session.timeZone": "America/New_York"}):
        with mixed(spark, client, name, "spark", seen).run() as on_spark:
            expected = on_spark["top"].schema, on_spark["top"].collect()
        before = jobs(spark)
        with mixed(spark, client, name, "duckdb", seen).run() as run:
            assert jobs(spark) == before
            assert [it.platform for it in run.tasks.values()] == ["duckdb", "duckdb", "python", "duckdb"]
            assert list(run.outputs) == ["top"] and run.tasks["top"].rows == 7
            assert (run["top"].schema, run["top"].collect()) == expected
    pandas.testing.assert_frame_equal(*seen)


@pytest.mark.parametrize("arrow", ["true", "false"])
def test_a_result_of_duckdb_becomes_the_pandas_frame_that_spark_gives(spark, client, name, arrow):
    flow, sql = (
        Workflow(name, spark, cluster=name, client=client),
        "SELECT id, at, price, shop FROM duck_sales ORDER BY id",
    )
    flow.sql("rows", sql, platform="duckdb")
    with settings(
        spark, {"spark.sql.execution.arrow.pyspark.enabled": arrow, "spark.sql.session.timeZone": "Asia/Tokyo"}
    ):
        expected = spark.sql(sql).toPandas()
        with flow.run() as run:
            frame, before = run["rows"], jobs(spark)
            pandas.testing.assert_frame_equal(frame.toPandas(), expected)
            assert run.tasks["rows"].platform == "duckdb" and (arrow == "false" or jobs(spark) == before)
        pandas.testing.assert_frame_equal(frame.toPandas(), expected)


def test_outputs_cross_between_the_engines_and_into_tables(spark, client, name):
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("first", "SELECT id, at, price FROM duck_sales WHERE shop = 1", platform="duckdb")
    flow.spark(lambda first: first.selectExpr("*", "hash(id) AS h"), id="hashed")
    flow.pandas(lambda hashed: hashed[["id", "at"]], id="times")
    flow.sql("saved", "SELECT h, price, t.at FROM hashed JOIN times t USING (id)", platform="duckdb", writes=name)
    flow.sql(
        "last",
        f"SELECT max(a.h), sum(b.price), max(a.at) FROM saved a JOIN {name} b USING (h) JOIN first f ON f.at = a.at",
        platform="duckdb",
    )
    with flow.run(memory_limit_bytes=1) as run:
        assert [it.platform for it in run.tasks.values()] == ["duckdb", "spark", "python", "duckdb", "duckdb"]
        assert "first" in {task for step in run.plan.steps for task in step.spill}
        expected = spark.sql("SELECT max(hash(id)), sum(price), max(at) FROM duck_sales WHERE shop = 1")
        assert run["last"].collect() == expected.collect()
    spark.sql(f"DROP TABLE {name}")


def test_a_result_too_large_for_the_drivers_heap_is_the_same(spark, spark_kind, client, name, monkeypatch):
    monkeypatch.setattr("dagcast._duckdb.engine.DuckDb.max_driver_bytes", 100)
    sql = "SELECT 1 AS id, id, price * price * price, at, day, kind FROM duck_sales ORDER BY price DESC"
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("q", sql, platform="duckdb")
    held = spark.sparkContext._jsc.getPersistentRDDs()
    with settings(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}), flow.run() as run:
        assert run.tasks["q"].platform == ("spark" if spark_kind == "standalone" else "duckdb")
        assert (run["q"].schema, run["q"].collect()) == (spark.sql(sql).schema, spark.sql(sql).collect())
    for id, checkpoint in spark.sparkContext._jsc.getPersistentRDDs().items():
        if id not in held:
            checkpoint.unpersist(True)


def test_the_plan_says_why_a_task_stays(spark, client, name):
    flow = Workflow(name, spark, cluster=name, client=client)
    reasons = {
        "SELECT regexp_extract(kind, 'a', 0) FROM duck_sales": "`regexp_extract`",
        "SELECT items FROM duck_sales": "array<bigint>",
        "SELECT id FROM duck_sales WHERE shop = '1'": "mixing int and string",
        "SELECT id + 1 AS next, next * 2 FROM duck_sales": "`next`",
        "SELECT id IN (SELECT units FROM duck_sales) FROM duck_sales": "`IN (subquery)`",
        "SELECT sum(id / 3) OVER (ORDER BY id) FROM duck_sales": "a running `sum`",
        "SELECT id FROM duck_sales WHERE kind LIKE 'a\\_'": "backslash",
        "SELECT price * 10L FROM duck_sales": "suffix",
        "INSERT INTO duck_sales SELECT * FROM duck_sales": "no query",
    }
    for index, sql in enumerate(reasons):
        flow.sql(f"q{index}", sql, platform="duckdb")
    plan = flow.plan()
    steps = {step.task: step for step in plan.steps}
    for index, reason in enumerate(reasons.values()):
        assert steps[f"q{index}"].platform == "spark" and reason in steps[f"q{index}"].reason
    assert "`q0` stays on Spark: `regexp_extract`" in repr(plan)


def test_partitions_are_read_as_spark_reads_them(spark, run_one, name, tmp_path):
    spark.sql(SALES).where("id < 12").write.partitionBy("day", "kind", "units").saveAsTable(name)
    sql = f"SELECT id, day, kind, units FROM {name} WHERE day > '2025-01-01' OR kind IS NULL"
    assert run_one(sql).platform == "duckdb"
    elsewhere = tmp_path / "day=2025-01-01" / "kind=x" / "units=1"
    spark.sql(SALES).drop("day", "kind", "units").limit(1).write.parquet(str(elsewhere))
    spark.sql(f"ALTER TABLE {name} ADD PARTITION (day = '2030-01-01', kind = 'x', units = 1) LOCATION '{elsewhere}'")
    assert "partitions" in run_one(sql).reason
    spark.sql(f"DROP TABLE {name}")


def test_tables_that_duckdb_would_read_differently_stay(spark, client, name, tmp_path):
    def files(folder, *tables):
        (tmp_path / folder).mkdir()
        for index, columns in enumerate(tables):
            pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / folder / f"{index}.parquet")
        return str(tmp_path / folder)

    plain = files("plain", {"id": [1], "other": [2]})
    with settings(spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
        spark.sql("SELECT DATE '1000-01-01' AS id").write.parquet(str(tmp_path / "legacy"))
    frames = {
        "is a view": spark.table("duck_sales").where("shop = 1"),
        "view, or": spark.read.parquet(plain).toDF("other", "id"),
        "cache": spark.read.parquet(files("cached", {"id": [1]})).cache(),
        "plain Parquet": spark.read.schema("id int").csv(files("csv")),
        "not a table": spark.range(3),
        "as bigint in every file": spark.read.schema("id long").parquet(files("types", {"id": [1]}, {"id": [1.5]})),
        "in every file": spark.read.schema("id long").parquet(files("missing", {"id": [1]}, {"other": [2]})),
        "legacy calendar": spark.read.parquet(str(tmp_path / "legacy")),
        "the option": spark.read.option("ignoreCorruptFiles", "true").parquet(plain),
    }
    flow = Workflow(name, spark, cluster=name, client=client)
    for index, frame in enumerate(frames.values()):
        frame.createTempView(f"{name}_{index}")
        flow.sql(f"q{index}", f"SELECT id FROM {name}_{index}", platform="duckdb")
    spark.sql(f"CREATE TABLE {name} (id char(3)) USING parquet")
    flow.sql("padded", f"SELECT id FROM {name}", platform="duckdb")
    steps = {step.task: step for step in flow.plan().steps}
    spark.sql(f"DROP TABLE {name}")
    for index, reason in enumerate(frames):
        spark.catalog.dropTempView(f"{name}_{index}")
        assert reason in steps[f"q{index}"].reason
    assert steps["padded"].platform == "spark"


def test_a_change_during_the_run_is_seen(spark, client, name):
    spark.table("duck_sales").createTempView(name)
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("before", f"SELECT count(*) FROM {name}", platform="duckdb")

    @flow.spark(after=["before"])
    def change(spark):
        spark.table("duck_sales").where("id < 5").createOrReplaceTempView(name)
        spark.sql("CREATE TEMPORARY FUNCTION weekday(x date) RETURNS int RETURN 42")

    flow.sql("filtered", f"SELECT count(*) FROM {name}", platform="duckdb", after=["change"])
    flow.sql("replaced", "SELECT max(weekday(day)) FROM duck_sales", platform="duckdb", after=["change"])
    try:
        with flow.run() as run:
            assert [run[it].first()[0] for it in ("before", "filtered")] == [200, 5]
            assert run["replaced"].first() == spark.sql("SELECT max(weekday(day)) FROM duck_sales").first()
            assert [run.tasks[it].platform for it in ("before", "filtered")] == ["duckdb", "spark"]
    finally:
        spark.sql("DROP TEMPORARY FUNCTION weekday")
        spark.catalog.dropTempView(name)


def test_errors_are_sparks(run_one):
    with pytest.raises(ArithmeticException, match="DIVIDE_BY_ZERO"):
        run_one("SELECT price / shop FROM duck_sales")
    with pytest.raises(AnalysisException, match="UNRESOLVED_COLUMN"):
        run_one("SELECT prize FROM duck_sales")
    with pytest.raises(AnalysisException, match="WINDOW|window"):
        run_one("SELECT row_number() OVER () FROM duck_sales")


def test_after_a_failure_spark_runs_the_task_and_what_was_fused_into_it(spark, client, name):
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("held", "SELECT shop FROM duck_sales", platform="duckdb", cache=True)
    flow.sql("fused", "SELECT shop + 2147483645 AS wrapped FROM held", platform="duckdb")
    flow.sql("least", "SELECT min(wrapped) FROM fused", platform="duckdb")
    with settings(spark, {"spark.sql.ansi.enabled": "false"}), flow.run() as run:
        assert run["least"].first()[0] == -(2**31)
        assert [step.platform for step in run.plan.steps] == ["duckdb"] * 3
        assert [it.platform for it in run.tasks.values()] == ["duckdb", "spark", "spark"]
        assert "`least` ran on Spark" in repr(run)


def test_out_of_memory_falls_back_and_is_not_tried_again(spark, client, name, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"id": pyarrow.array(range(1_000_000))}), tmp_path / "ids.parquet")
    spark.read.parquet(str(tmp_path / "ids.parquet")).createTempView(name)
    flow = Workflow(name, spark, cluster=name, client=client)
    cost = {"seconds_by_platform": {"duckdb": 1, "spark": 100}}
    flow.sql(
        "q", f"SELECT count(*), sum(n) FROM (SELECT id, count(*) n FROM {name} GROUP BY id)", platform="auto", cost=cost
    )
    for planned in ("duckdb", "spark"):
        with flow.run(python_memory_bytes=48 << 20) as run:
            assert tuple(run["q"].first()) == (1_000_000, 1_000_000)
            assert (run.plan.steps[0].platform, run.tasks["q"].platform) == (planned, "spark")
            assert "ran out of memory" in run.tasks["q"].reason
    assert [flow.plan(python_memory_bytes=it).steps[0].platform for it in (48 << 20, 2 << 30)] == ["spark", "duckdb"]
    spark.catalog.dropTempView(name)


def test_both_engines_read_one_output_side_by_side(spark, client, name):
    flow = Workflow(name, spark, cluster=name, client=client)
    flow.sql("prices", "SELECT price FROM duck_sales", platform="duckdb")
    for index, platform in enumerate(["duckdb", "spark"] * 3):
        flow.sql(f"q{index}", "SELECT sum(price) FROM prices", platform=platform)
    with flow.run(scheduler="heft", resources=3) as run:
        assert [run[f"q{index}"].first()[0] for index in range(6)] == [Decimal("24875.00")] * 6
        assert [run.tasks[f"q{index}"].platform for index in range(6)] == ["duckdb", "spark"] * 3


def test_without_duckdb_or_the_service_all_runs_on_spark(spark, run_one, name, monkeypatch):
    flow = Workflow(name, spark, client=dagcast.Client(f"http://127.0.0.1:{free_port()}"))
    flow.sql("q", "SELECT count(*) FROM duck_sales", platform="auto")
    with flow.run() as run:
        assert (run["q"].first()[0], run.tasks["q"].platform) == (200, "spark")
    monkeypatch.setitem(sys.modules, "dagcast._duckdb.engine", None)
    assert "dagcast[duckdb]" in run_one("SELECT count(*) FROM duck_sales").reason
