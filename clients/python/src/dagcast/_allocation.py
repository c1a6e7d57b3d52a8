"""How many executors a session will get, and how many it had while a query ran.

Under dynamic allocation the two differ, and neither is the number that an idle session has.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_DATABRICKS_MAX_WORKERS = "spark.databricks.clusterUsageTags.clusterMaxWorkers"
#: A `maxExecutors` from here on means "no limit". Dataproc sets this value on clusters of any size.
_UNLIMITED_EXECUTORS = 10_000
#: A query's executors count as steady if their mean number is at least this fraction of their peak.
_STEADY_FRACTION = 0.85


@dataclass(frozen=True)
class Lifetime:
    """One executor. Times are seconds since the epoch, and `removed` is infinite while it lives."""

    cores: int
    added: float
    removed: float


def is_dynamic(conf: Mapping[str, str]) -> bool:
    """Whether executors come and go, by Spark's dynamic allocation or by Databricks' autoscaling."""
    enabled = conf.get("spark.dynamicAllocation.enabled", "").strip().lower() == "true"
    return enabled or _DATABRICKS_MAX_WORKERS in conf


def max_executors(conf: Mapping[str, str]) -> int | None:
    """The most executors that the settings let a dynamic session have, or None if they set no limit."""

    def number(key: str) -> int:
        value = conf.get(key, "").strip()
        return int(value) if value.isdecimal() else 0

    limits = [number("spark.dynamicAllocation.maxExecutors"), number(_DATABRICKS_MAX_WORKERS)]
    if conf.get("spark.master", "").startswith("spark:") and (cores := number("spark.executor.cores")):
        limits.append(number("spark.cores.max") // cores)
    return min((limit for limit in limits if 0 < limit < _UNLIMITED_EXECUTORS), default=None)


def lifetimes(spark: SparkSession) -> list[Lifetime] | None:
    """The live executors and the latest dead ones. None where the JVM is out of reach, as on Spark Connect."""
    with contextlib.suppress(Exception):
        executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
        found = []
        for executor in map(executors.apply, range(executors.size())):
            if executor.id() != "driver":
                removed = math.inf if executor.isActive() else executor.removeTime().get().getTime() / 1000
                found.append(Lifetime(executor.totalCores(), executor.addTime().getTime() / 1000, removed))
        return found
    return None


def peak_count(executors: Sequence[Lifetime], began: float = 0.0, ended: float = math.inf) -> int:
    """The most executors that were alive at once between two times."""
    moments = {began, *(executor.added for executor in executors if began < executor.added < ended)}
    return max(sum(executor.added <= moment < executor.removed for executor in executors) for moment in moments)


def steady_count(executors: Sequence[Lifetime], began: float, ended: float) -> int | None:
    """The mean number of executors between two times, or None if it changed too much to stand for them."""
    alive_seconds = sum(max(min(executor.removed, ended) - max(executor.added, began), 0) for executor in executors)
    mean = alive_seconds / (ended - began) if ended > began else 0
    return round(mean) if mean and mean >= _STEADY_FRACTION * peak_count(executors, began, ended) else None
