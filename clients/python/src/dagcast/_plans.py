"""A DataFrame's plan as Spark prints it, on classic and on Connect, without running a job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._cluster import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def plan_text(frame: DataFrame, mode: str = "extended") -> str:
    """What `explain` prints. That goes to standard output, which other threads share, so it is not called."""
    fresh: Any = unplanned(frame)
    if is_connect(frame.sparkSession):
        return str(fresh._explain_string(mode=mode))
    return str(fresh._sc._jvm.PythonSQLUtils.explainString(fresh._jdf.queryExecution(), mode))


def unplanned(frame: DataFrame) -> DataFrame:
    """A copy. A DataFrame keeps the plan that it first got, and would then miss a later `cache()` or setting."""
    return frame.select("*")
