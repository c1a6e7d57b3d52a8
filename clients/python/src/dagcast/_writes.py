"""Saves a task's result to a table, which keeps its definition and, if the task fails, its rows.

| The table | `append` | `replace_partitions` | `replace` |
| --- | --- | --- | --- |
| Delta, Iceberg, Hudi, Paimon | one commit | one commit | one commit |
| Files, Hive | INSERT INTO | dynamic INSERT OVERWRITE | a staging table, then INSERT OVERWRITE from it |

A static INSERT OVERWRITE deletes the table's files before its query runs, which is why `replace` is staged. Only SQL
and the DataFrame API are used, so that all of this works on Spark Connect.
"""

from __future__ import annotations

import contextlib
import re
import urllib.parse
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._client import log
from ._frames import settings, with_unique_plan
from ._graph import TaskOptions
from ._sql import identifier, literal

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
_TRANSACTIONAL_FORMATS = ("delta", "iceberg", "hudi", "paimon")
_FILE_FORMATS = ("parquet", "orc", "csv", "json", "text", "avro", "xml", "hive")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_INTEGERS = ("byte", "short", "integer", "long")


@dataclass(frozen=True)
class _Table:
    name: str
    #: The section "Detailed Table Information" of DESCRIBE EXTENDED.
    details: dict[str, str]
    partition_columns: list[str]

    @classmethod
    def describe(cls, spark: SparkSession, name: str) -> _Table:
        sections: dict[str, dict[str, str]] = {}
        section: dict[str, str] = {}
        for key, value, _ in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect():
            if key.startswith("# ") and key != "# col_name":
                section = sections.setdefault(key, {})
            elif key not in ("", "# col_name"):
                section[key] = value
        partition_columns = list(sections.get("# Partition Information", ()))
        return cls(name, sections.get("# Detailed Table Information", {}), partition_columns)

    @property
    def format(self) -> str:
        """The provider's short name. It is empty for a view."""
        return self.details.get("Provider", "").lower().rpartition(".")[2]

    @property
    def is_external(self) -> bool:
        return self.details.get("Type") == "EXTERNAL"

    @property
    def overwrite_mode(self) -> str | None:
        """The table's own option `partitionOverwriteMode`, which overrides the session's setting."""
        found = re.search(r"partitionoverwritemode=(\w+)", self.details.get("Storage Properties", "").lower())
        return found[1] if found else None


def write_mode(spark: SparkSession, options: TaskOptions) -> str:
    """The task's `write_mode`. The default follows `partitionOverwriteMode`, as INSERT OVERWRITE does."""
    setting = options.get("spark_conf", {}).get(_OVERWRITE_MODE) or spark.conf.get(_OVERWRITE_MODE)
    return options.get("write_mode", "replace_partitions" if str(setting).lower() == "dynamic" else "replace")


def write_table(spark: SparkSession, frame: DataFrame, options: TaskOptions) -> None:
    name, mode = options["writes"], write_mode(spark, options)
    if not spark.catalog.tableExists(name):
        columns = options.get("partition_by")
        partition_by = [columns] if isinstance(columns, str) else list(columns) if columns else None
        frame.write.saveAsTable(name, format=options.get("format"), partitionBy=partition_by)
        return

    table = _Table.describe(spark, name)
    if not table.format:
        raise ValueError(f"`{name}` is a view; `writes` needs a table")
    frame = _conform(spark, frame, table)
    if table.format in _TRANSACTIONAL_FORMATS:
        _commit(frame, name, mode)
    elif mode == "append":
        _insert(spark, frame, f"INTO {name}")
    elif table.format not in _FILE_FORMATS:
        raise ValueError(
            f"`{name}` is a {table.format} table, whose rows would be lost if replacing them failed; "
            "use write_mode='append', or an INSERT OVERWRITE statement in `flow.sql`"
        )
    elif table.partition_columns and _keeps_other_partitions(table, mode, is_explicit="write_mode" in options):
        # Spark stages a dynamic overwrite itself, and swaps the partitions when the job commits.
        with settings(spark, {_OVERWRITE_MODE: "dynamic"} if options.get("write_mode") else {}):
            _insert(spark, frame, f"OVERWRITE {name}")
    else:
        _replace_through_staging(spark, frame, table)


def _keeps_other_partitions(table: _Table, mode: str, *, is_explicit: bool) -> bool:
    if mode == "replace_partitions" and table.overwrite_mode == "static":
        raise ValueError(
            f"`{table.name}` has the option partitionOverwriteMode=static, so Spark would delete all of its "
            "partitions; remove the option, or use write_mode='replace'"
        )
    return mode == "replace_partitions" or (not is_explicit and table.overwrite_mode == "dynamic")


def _conform(spark: SparkSession, frame: DataFrame, table: _Table) -> DataFrame:
    """Refuses a result that Spark would pad with nulls or truncate. Spark itself checks the other conversions."""
    stored = {field.name.lower(): field for field in spark.table(table.name).schema}
    given = {field.name.lower(): field for field in frame.schema}
    if added := [field for key, field in given.items() if key not in stored]:
        columns = ", ".join(f"{identifier(field.name)} {field.dataType.simpleString()}" for field in added)
        raise ValueError(
            f"the result has columns that `{table.name}` lacks; leave them out, drop the table, or run: "
            f"ALTER TABLE {table.name} ADD COLUMNS ({columns})"
        )
    missing = [identifier(field.name) for key, field in stored.items() if key not in given]
    if missing and not _generates_columns(spark, table):
        raise ValueError(
            f"the result lacks the columns {', '.join(missing)} of `{table.name}`; add them, or drop the table"
        )
    return frame.select(*(_without_truncation(field, stored[field.name.lower()]) for field in frame.schema))


def _generates_columns(spark: SparkSession, table: _Table) -> bool:
    """Delta hides which columns it generates, so its own rules decide whether one may be missing."""
    if table.format != "delta":
        return False
    features = spark.sql(f"DESCRIBE DETAIL {table.name}").collect()[0].asDict().get("tableFeatures", ())
    return bool({"generatedColumns", "identityColumns"} & set(features))


def _without_truncation(given: Any, stored: Any) -> Column:
    """pandas turns integers with nulls into floats, and dates into timestamps. Those convert back; 1.5 must not."""
    from pyspark.sql import functions

    column, source, target = functions.col(identifier(given.name)), given.dataType, stored.dataType
    drops_fraction = target.typeName() in _INTEGERS and source.typeName() in ("float", "double", "decimal")
    drops_time = target.typeName() == "date" and source.typeName().startswith("timestamp")
    if drops_fraction or drops_time:
        message = f"`{stored.name}` is {target.simpleString()} in the table, which would truncate the result's values"
        is_exact = column.cast(target).cast(source).eqNullSafe(column)
        column = functions.when(is_exact, column.cast(target)).otherwise(functions.raise_error(message))
    return column.alias(stored.name)


def _commit(frame: DataFrame, name: str, mode: str) -> None:
    from pyspark.sql import functions

    if mode == "append":
        frame.writeTo(name).append()
    elif mode == "replace_partitions":
        frame.writeTo(name).overwritePartitions()
    else:
        frame.writeTo(name).option("partitionOverwriteMode", "static").overwrite(functions.lit(True))


def _insert(spark: SparkSession, frame: DataFrame, target: str) -> None:
    """`insertInto` would match columns, and the fields of structs, by position."""
    view = f"dagcast_{uuid.uuid4().hex}"
    with_unique_plan(frame).createTempView(view)
    try:
        spark.sql(f"INSERT {target} BY NAME SELECT * FROM {view}")
    finally:
        with contextlib.suppress(Exception):  # If Spark has died, the INSERT's own exception says so.
            spark.catalog.dropTempView(view)


def _replace_through_staging(spark: SparkSession, frame: DataFrame, table: _Table) -> None:
    with contextlib.ExitStack() as cleanup:
        staging = _create_staging_table(spark, table, cleanup)
        _insert(spark, frame, f"INTO {staging}")
        stale = _partitions_to_drop(spark, table, staging)
        # From here on the staging table may hold the only complete copy, so a failure must leave it.
        drop_staging = cleanup.pop_all()
    copy = f"INSERT OVERWRITE {table.name} SELECT * FROM {staging}"
    try:
        for partition in stale:
            _drop_partition(spark, table, staging, partition)
        spark.sql(copy)
    except BaseException:
        log.error("dagcast: `%s` may be incomplete. Its new rows are safe; to finish, run: %s", table.name, copy)
        raise
    drop_staging.close()


def _create_staging_table(spark: SparkSession, table: _Table, cleanup: contextlib.ExitStack) -> str:
    """A managed table with the same definition, so that whatever the table would reject fails here first."""
    name = f"dagcast_staging_{uuid.uuid4().hex}"
    catalog = identifier(table.details.get("Catalog", "spark_catalog"))
    database = f"{catalog}.{identifier(table.details['Database'])}"
    source = f"{database}.{identifier(table.details['Table'])}"
    if table.is_external and spark.catalog.getDatabase(database).locationUri.startswith("file:"):
        # The executors may not share a warehouse on the driver's disk, and would lose the rows that they write to it.
        parent = urllib.parse.unquote(table.details["Location"]).rstrip("/").rpartition("/")[0]
        database = f"{catalog}.{name}"
        spark.sql(f"CREATE DATABASE {database} LOCATION {literal(f'{parent}/{name}')}")
        cleanup.callback(_drop, spark, f"DATABASE {database}")
    names = f"{database}.{name}", source
    # Older versions of Spark take no catalog in this statement.
    spark.sql("CREATE TABLE {} LIKE {}".format(*(it.removeprefix("`spark_catalog`.") for it in names)))
    cleanup.callback(_drop, spark, f"TABLE {database}.{name}")
    return f"{database}.{name}"


def _drop(spark: SparkSession, what: str) -> None:
    try:
        spark.sql(f"DROP {what}")
    except Exception:
        log.warning("dagcast: could not clean up; run: DROP %s", what)


def _partitions_to_drop(spark: SparkSession, table: _Table, staging: str) -> list[str]:
    """The old partitions that INSERT OVERWRITE would leave: it is dynamic for Hive tables, and where that is set."""
    mode = table.overwrite_mode or str(spark.conf.get(_OVERWRITE_MODE)).lower()
    if not table.partition_columns or (mode == "static" and table.format != "hive"):
        return []
    old, new = ({row[0] for row in spark.sql(f"SHOW PARTITIONS {name}").collect()} for name in (table.name, staging))
    return sorted(old - new)


def _drop_partition(spark: SparkSession, table: _Table, staging: str, partition: str) -> None:
    """`partition` is a path such as `day=2025-01-15/shop=a%2Fb`."""
    spec = ", ".join(_partition_spec(partition))
    if table.is_external:
        # DROP PARTITION leaves an external table's files, whose rows would return with the next append.
        columns = [identifier(name) for name in spark.table(staging).columns if name not in table.partition_columns]
        spark.sql(
            f"INSERT OVERWRITE {table.name} PARTITION ({spec}) SELECT {', '.join(columns)} FROM {staging} LIMIT 0"
        )
    spark.sql(f"ALTER TABLE {table.name} DROP IF EXISTS PARTITION ({spec})")


def _partition_spec(partition: str) -> Iterator[str]:
    for folder in partition.split("/"):
        column, value = map(urllib.parse.unquote, folder.split("=", 1))
        yield f"{identifier(column)} = {'NULL' if value == _NULL_PARTITION else literal(value)}"
