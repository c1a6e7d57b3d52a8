"""What a SparkSession tells about its cluster, without running a job."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ._client import Json

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# An allow-list of what estimates depend on. Other settings may hold keys, hosts and account names.
_SETTINGS = frozenset(
    f"spark.{name}"
    for name in (
        "default.parallelism",
        "driver.maxResultSize",
        "driver.memory",
        "driver.memoryOverhead",
        "driver.memoryOverheadFactor",
        "executor.cores",
        "executor.instances",
        "executor.memory",
        "executor.memoryOverhead",
        "executor.memoryOverheadFactor",
        "executor.pyspark.memory",
        "memory.fraction",
        "memory.offHeap.enabled",
        "memory.offHeap.size",
        "memory.storageFraction",
        "submit.deployMode",
        "task.cpus",
        "sql.adaptive.advisoryPartitionSizeInBytes",
        "sql.adaptive.autoBroadcastJoinThreshold",
        "sql.adaptive.coalescePartitions.enabled",
        "sql.adaptive.coalescePartitions.initialPartitionNum",
        "sql.adaptive.coalescePartitions.minPartitionSize",
        "sql.adaptive.coalescePartitions.parallelismFirst",
        "sql.adaptive.enabled",
        "sql.adaptive.forceOptimizeSkewedJoin",
        "sql.adaptive.skewJoin.enabled",
        "sql.adaptive.skewJoin.skewedPartitionFactor",
        "sql.adaptive.skewJoin.skewedPartitionThresholdInBytes",
        "sql.autoBroadcastJoinThreshold",
        "sql.broadcastTimeout",
        "sql.cbo.enabled",
        "sql.exchange.reuse",
        "sql.execution.arrow.maxRecordsPerBatch",
        "sql.execution.arrow.pyspark.enabled",
        "sql.files.maxPartitionBytes",
        "sql.files.minPartitionNum",
        "sql.files.openCostInBytes",
        "sql.join.preferSortMergeJoin",
        "sql.maxBroadcastTableSize",
        "sql.optimizer.dynamicPartitionPruning.enabled",
        "sql.parquet.filterPushdown",
        "sql.shuffle.partitions",
        "sql.shuffle.spreadNullJoinKeys.enabled",
        "sql.sources.fileCompressionFactor",
    )
)
_DEFAULT_HEAP = "1g"


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def session_settings(spark: SparkSession) -> dict[str, str]:
    """The settings of the allow-list that are set. Of the master, only its kind is among them, and no address."""
    everything = _all_settings(spark)
    settings = {key: value for key, value in sorted(everything.items()) if key in _SETTINGS}
    if master := re.match(r"local(\[.*\])?$|yarn|k8s:", everything.get("spark.master", "")):
        settings["spark.master"] = master[0]
    return settings


def describe_cluster(spark: SparkSession) -> Json:
    """The session's cluster, as `PUT /v1/clusters/{name}` takes it. What the session cannot tell is left out."""
    settings = session_settings(spark)
    local = settings.get("spark.master", "").startswith("local")
    settings.setdefault("spark.driver.memory", _DEFAULT_HEAP)
    if not local:
        settings.setdefault("spark.executor.memory", _DEFAULT_HEAP)
    cluster: Json = {"spark_version": spark.version, "spark_conf": settings}
    if memory := _python_memory_bytes():
        cluster["python_memory_bytes"] = memory
    if local:
        cluster |= {"nodes": 1, "cores_per_node": os.cpu_count() or 1}
    elif cores := _executor_cores(spark):
        # The executors that are there count for more than those that were asked for.
        settings.pop("spark.executor.instances", None)
        cluster |= {"nodes": len(cores), "cores_per_node": max(cores)}
    return cluster


def _all_settings(spark: SparkSession) -> dict[str, str]:
    if hasattr(type(spark.conf), "getAll"):
        return dict(spark.conf.getAll)
    # Before Spark 4. SET is answered by the driver alone.
    return {row[0]: row[1] for row in spark.sql("SET").collect()}


def _executor_cores(spark: SparkSession) -> list[int]:
    """The cores of each live executor. Spark Connect does not tell."""
    if is_connect(spark):
        return []
    with contextlib.suppress(Exception):  # Managed platforms may forbid the JVM's objects.
        executors = spark.sparkContext._jsc.sc().statusStore().executorList(True)
        cores = (executors.apply(index).totalCores() for index in range(executors.size()))
        return [count for count in cores if count > 0]
    return []


def _python_memory_bytes() -> int | None:
    """This machine's memory, or its container's if that is less."""
    limits = []
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits, default=None)
