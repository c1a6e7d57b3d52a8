"""A DataFrame's plan as Spark prints it, on classic and on Connect, without running a job."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._cluster import is_connect
from ._frames import settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_UNCUT = {"spark.sql.debug.maxToStringFields": "10000", "spark.sql.maxMetadataStringLength": "10000"}
_printing = threading.RLock()


def plan_text(frame: DataFrame, mode: str | None = None) -> str:
    """What `explain` prints. By default `extended`, for hints and the names of views, then `cost`, for tables' sizes.

    `explain` itself writes to standard output, which other threads share.
    """
    fresh: Any = unplanned(frame)
    modes = [mode] if mode else ["extended", "cost"]
    with uncut_plans(frame.sparkSession):
        if is_connect(frame.sparkSession):
            return "\n".join(fresh._explain_string(mode=mode) for mode in modes)
        explain = fresh._sc._jvm.PythonSQLUtils.explainString
        return "\n".join(explain(fresh._jdf.queryExecution(), mode) for mode in modes)


def unplanned(frame: DataFrame) -> DataFrame:
    """A copy. A DataFrame keeps the plan that it first got, and would then miss a later `cache()` or setting."""
    return frame.select("*")


@contextlib.contextmanager
def uncut_plans(spark: SparkSession) -> Iterator[None]:
    """Spark would cut lists after 25 items, and paths after 100 characters."""
    with _printing, settings(spark, _UNCUT):
        yield
