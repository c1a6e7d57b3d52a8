"""Measures a cluster's speed with synthetic queries and ML fits."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import random
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _synthetic
from ._client import Client, Json, default_client, log, segment
from ._cluster import executors_during, is_connect, planned_cluster
from ._ml import ModelSpec, fit
from ._observe import unobserved
from ._profile import profile, stored

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ROWS_PER_CORE = 1_500_000
_QUERY_TIME_FRACTION = 0.6
_MAX_ROUNDS = 4
_WARM_UP_ROWS = 2000
_LEARNING_SECONDS = 30.0


@unobserved()
def calibrate(
    spark: SparkSession,
    *,
    cluster: str = "default",
    seconds: float = 240.0,
    rows: int | None = None,
    fits: bool = True,
    database: str | None = None,
    client: Client | None = None,
) -> Json | None:
    """Stores this session's resources as `cluster`, then times synthetic queries and ML fits for about `seconds`.

    The queries read three tables of up to `rows` rows, by default 1.5 million a core. They are made in `database`, or
    the current one, and dropped at the end. Nothing else should run on the executors meanwhile.

    Returns the cluster's accuracy. If the service is unavailable, it warns and returns None.
    """
    began, client, path = time.monotonic(), client or default_client(), f"/v1/clusters/{segment(cluster)}"
    known = stored(client, path)
    if known is None:
        return None

    def describe() -> Json | None:
        session = planned_cluster(spark, cluster, client)
        del session["base"]
        return client.attempt("PUT", path, {**known, **session})

    described = describe()
    if described is None:
        return None
    cores = described.get("nodes", 1) * described.get("cores_per_node", 1)

    def teach(observations: list[Json]) -> Json | None:
        patience = max(_LEARNING_SECONDS, client.patience_seconds)
        return client.attempt("POST", f"{path}/observations", {"observations": observations}, timeout_seconds=patience)

    with _tables(spark, database, rows or _ROWS_PER_CORE * cores, client) as names:
        deadline = began + seconds * (_QUERY_TIME_FRACTION if fits else 1)
        queries = _time_queries(spark, names, deadline) if client.available else []
        # Under dynamic allocation, only the load has shown which executors the session gets.
        learned = teach(queries) if describe() and queries else None
    if not queries and client.available:
        client.warn("the calibration learned nothing, as the number of executors kept changing or is unknown")
    if learned and fits and (timed := list(_time_fits(spark, cores, began + seconds))):
        learned = teach(timed)
    return learned.get("accuracy") if learned else None


@contextlib.contextmanager
def _tables(spark: SparkSession, database: str | None, events: int, client: Client) -> Iterator[dict[str, str]]:
    prefix = f"{f'{database}.' if database else ''}dagcast_calibration_{uuid.uuid4().hex[:8]}"
    tables = _synthetic.tables(events)
    names = {table: f"{prefix}_{table}" for table in [*tables, "copy"]}
    with contextlib.ExitStack() as undo:
        for name in names.values():
            undo.callback(spark.sql, f"DROP TABLE IF EXISTS {name}")
        for table, (rows, columns) in tables.items():
            log.info("dagcast: making %s, of %d rows", names[table], rows)
            spark.range(rows).selectExpr(*columns).write.saveAsTable(names[table], format="parquet")
            if profile(names[table], spark=spark, client=client):
                undo.callback(client.attempt, "DELETE", f"/v1/tables/{segment(names[table].replace('`', ''))}")
        yield names


def _time_queries(spark: SparkSession, names: dict[str, str], deadline: float) -> list[Json]:
    """Each query's median run. Rounds are shuffled against drift, and the first is a warm-up unless it is alone."""

    def run(sql: str) -> None:
        result = spark.sql(sql)
        if sql.startswith("SELECT"):
            result.write.format("noop").mode("overwrite").save()

    times: dict[str, list[Json]] = {query.format(**names): [] for query in _synthetic.QUERIES}
    for number in range(_MAX_ROUNDS):
        log.info("dagcast: round %d of %d queries", number + 1, len(times))
        for sql in random.Random(number).sample(list(times), len(times)):
            if number == 0 or time.monotonic() < deadline:
                times[sql] += _timed_on_spark(spark, partial(run, sql))
                spark.sql(f"DROP TABLE IF EXISTS {names['copy']}")
    warm = {sql: sorted(runs[1:] or runs, key=lambda run: run["seconds"]) for sql, runs in times.items() if runs}
    return [{"sql": sql, **runs[(len(runs) - 1) // 2]} for sql, runs in warm.items()]


def _time_fits(spark: SparkSession, cores: int, deadline: float) -> Iterator[Json]:
    """Times fits on each installed platform, with growing data, until the deadline."""
    has_mllib = _installed("numpy") and not (is_connect(spark) and spark.version.startswith("3."))
    platforms = ["python"] * _installed("sklearn", "pandas") + ["spark"] * has_mllib
    warmed: set[tuple[str, str]] = set()
    for rows, features in _synthetic.TRAINING_SETS if platforms else ():
        log.info("dagcast: fits on %d rows of %d features", rows, features)
        columns = _synthetic.training_columns(features)
        sizes = {"python": rows, "spark": rows * max(cores // 2, 1)}
        with contextlib.ExitStack() as undo:
            undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="sklearn")  # The fits are not meant to converge.
            data: dict[str, Any] = {}
            if "python" in platforms:
                data["python"] = spark.range(rows).selectExpr(*columns).toPandas()
            if "spark" in platforms:
                data["spark"] = spark.range(sizes["spark"]).selectExpr(*columns).cache()
                undo.callback(data["spark"].unpersist)
                data["spark"].count()
            for (algorithm, params), platform in itertools.product(_synthetic.FITS.items(), platforms):
                label = None if algorithm == "kmeans" else "label"
                spec = ModelSpec.checked(algorithm, tuple(f"x{n}" for n in range(features)), label, False, params)
                if (algorithm, platform) not in warmed:
                    warmed.add((algorithm, platform))
                    few = data[platform].limit(_WARM_UP_ROWS) if platform == "spark" else data[platform][:_WARM_UP_ROWS]
                    fit(spec, spark, few)
                job = {"algorithm": algorithm, "rows": sizes[platform], "features": features, "params": params}
                work = partial(fit, spec, spark, data[platform])
                for run in _timed_on_spark(spark, work) if platform == "spark" else [{"seconds": _seconds(work)}]:
                    yield {"ml": job, "platform": platform, **run}
                if platform == platforms[-1] and time.monotonic() > deadline:
                    return


def _installed(*modules: str) -> bool:
    return all(importlib.util.find_spec(module) for module in modules)


def _timed_on_spark(spark: SparkSession, work: Callable[[], object]) -> list[Json]:
    """An observation's `seconds` and `spark_conf`, or nothing if the number of executors changed meanwhile."""
    began, seconds = time.time(), _seconds(work)
    executors = executors_during(spark, began, began + seconds)
    return [] if executors is None else [{"seconds": seconds, "spark_conf": executors}]


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
