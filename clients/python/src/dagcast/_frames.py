"""Converts DataFrames between Spark and pandas, and sets Spark's settings temporarily."""

from __future__ import annotations

import contextlib
import sys
import uuid
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._cluster import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

ARROW = "spark.sql.execution.arrow.pyspark.enabled"
#: The settings that apply while a workflow runs.
RUN_SETTINGS = {
    ARROW: "true",
    # Below this, Spark keeps a pandas table row by row inside every plan that reads it. Its default is 48 MiB.
    "spark.sql.execution.arrow.localRelationThreshold": "1m",
    # Else a cached result keeps all 200 shuffle partitions, however small, and so does everything that reads it.
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}


def is_spark(value: object) -> bool:
    # Spark 3.5's two kinds of DataFrame have no base class in common.
    modules = ("pyspark.sql.dataframe", "pyspark.sql.connect.dataframe")
    return any(isinstance(value, sys.modules[module].DataFrame) for module in modules if module in sys.modules)


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def to_pandas(value: Any) -> Any:
    """Converts a Spark DataFrame, and returns anything else unchanged."""
    if not is_spark(value):
        return value
    table = value.toPandas()
    table.attrs.clear()  # Connect leaves its metrics there, which pandas would copy at every operation.
    return table


def to_spark(spark: SparkSession, value: Any) -> Any:
    """Converts a pandas DataFrame, and returns anything else unchanged. A named index becomes columns."""
    if not is_pandas(value):
        return value
    value = with_index_as_columns(value)
    if len(value):
        return spark.createDataFrame(value)

    import pyarrow
    from pyspark.sql.pandas.types import from_arrow_schema

    return spark.createDataFrame([], from_arrow_schema(pyarrow.Schema.from_pandas(value, preserve_index=False)))


def with_index_as_columns(table: Any) -> Any:
    keys = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(level=keys) if keys else table


def jvm_schema(spark: SparkSession, schema: StructType) -> Any:
    return getattr(spark.sparkContext._jvm, "org.apache.spark.sql.types.DataType").fromJson(schema.json())


def with_unique_plan(frame: DataFrame) -> DataFrame:
    """The same rows under a plan that equals no other, by a filter that the optimiser removes.

    Spark keys its cache by plan. Without this, unpersisting ours could drop the user's or another task's cache.
    """
    return frame.where(f"'{uuid.uuid4().hex}' IS NOT NULL")


def truncate_lineage(spark: SparkSession, frame: DataFrame) -> DataFrame | None:
    """The same rows as a bare RDD, which can still be recomputed. None without access to the JVM."""
    if is_connect(spark):
        return None
    try:
        jvm_frame, from_rdd = frame._jdf, spark._jsparkSession.internalCreateDataFrame
        execution = jvm_frame.queryExecution()
    except Exception:  # Managed platforms may forbid the JVM's objects.
        return None
    wrap: Any = type(frame)
    bare: DataFrame = wrap(from_rdd(execution.toRdd(), jvm_frame.schema(), False), spark)
    return bare


@contextlib.contextmanager
def settings(spark: SparkSession, changes: Mapping[str, str]) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        for key, value in changes.items():
            before = spark.conf.get(key, None)
            if before != value:
                spark.conf.set(key, value)
                restore.callback(_restore, spark, key, before)
        yield


def _restore(spark: SparkSession, key: str, value: str | None) -> None:
    with contextlib.suppress(Exception):  # If Spark has died, the task's own exception says so.
        spark.conf.unset(key)
        if value is not None and value != spark.conf.get(key, None):
            spark.conf.set(key, value)
