"""The methods by which PySpark runs a query, and what each of them runs.

Spark Connect has no listeners, so `observe` wraps these methods. `take`, `first` and `head` go through `collect`.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ._client import Json
from ._cluster import is_connect
from ._explain import plan_text, untruncated_plans

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

#: Maps an action's arguments to the fields of its observation, or to None if the action is not to be reported.
Describe = Callable[..., Json | None]

_COLLECTS = {"collect": "rows", "toArrow": "pandas", "toPandas": "pandas"}
_SAVES = ("save", "saveAsTable", "insertInto", "parquet", "orc", "csv", "json", "text", "xml")
_SAVES_V2 = ("create", "replace", "createOrReplace", "append", "overwrite", "overwritePartitions")
_FILE_FORMATS = ("parquet", "orc", "csv", "json", "text", "xml", "avro", "delta", "iceberg", "hive")
_LIBRARY_PACKAGES = ("dagcast", "pyspark", "contextlib")
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_WRITING = re.compile(
    r"\s*(INSERT|MERGE|WITH\b.*\bINSERT\s+(INTO|OVERWRITE)|CREATE\s+(OR\s+REPLACE\s+)?TABLE\b(?!\s+IF\b).*\bSELECT)\b",
    re.IGNORECASE | re.DOTALL,
)

#: A second `collect` of one DataFrame reuses the shuffles of the first.
_collected: weakref.WeakSet[DataFrame] = weakref.WeakSet()
#: Each writer's format and mode. Classic PySpark keeps them in the JVM, where they cannot be read back.
_writer_options: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Action:
    owner: type
    name: str
    describe: Describe


def actions(spark: SparkSession) -> list[Action]:
    """The actions that this session has, which depend on Spark's version and on whether it uses Connect."""
    frame, writer, writer_v2 = _classes(spark)
    found = [
        *(Action(frame, name, partial(_collect, form)) for name, form in _COLLECTS.items()),
        Action(frame, "count", lambda frame: {"spark_plan": plan_text(frame.groupBy().count())}),
        Action(frame, "show", lambda frame, n=20, *_, **__: {"spark_plan": plan_text(frame.limit(n + 1))}),
        Action(type(spark), "sql", _statement),
        *(Action(writer, name, partial(_write, name)) for name in _SAVES),
        *(Action(writer_v2, name, partial(_write, name)) for name in _SAVES_V2),
    ]
    return [action for action in found if hasattr(action.owner, action.name)]


def writer_class(spark: SparkSession) -> type:
    return _classes(spark)[1]


def record_writer_option(writer: Any, name: str, *values: Any, **named: Any) -> None:
    """Records the argument of a writer's `format` or `mode` call."""
    for value in filter(None, [*values, *named.values()]):
        _writer_options.setdefault(writer, {})[name] = str(value).lower()


def session_of(target: Any) -> SparkSession:
    """The session of a DataFrame or a writer. A session is returned as it is."""
    session: SparkSession = target.sparkSession if hasattr(type(target), "sparkSession") else target
    return vars(session).get("_spark", session)  # type: ignore[no-any-return]


@contextlib.contextmanager
def user_call_site(spark: SparkSession, action: str) -> Iterator[None]:
    """Keeps the user's line as the job's call site in Spark's UI, which would otherwise show our wrapper."""
    with contextlib.ExitStack() as stack:
        if action in _COLLECTS and not is_connect(spark):
            with contextlib.suppress(Exception):
                from pyspark.traceback_utils import SCCallSiteSync

                caller: Any = sys._getframe()
                while (package := caller.f_globals.get("__name__", "").split(".")[0]) in _LIBRARY_PACKAGES:
                    action = caller.f_code.co_name if package == "pyspark" else action
                    caller = caller.f_back
                site = SCCallSiteSync(spark.sparkContext)  # type: ignore[no-untyped-call]
                site._call_site = f"{action} at {caller.f_code.co_filename}:{caller.f_lineno}"
                stack.enter_context(site)
        yield


def _classes(spark: SparkSession) -> tuple[Any, type, type]:
    writers = importlib.import_module(f"pyspark.sql.{'connect.' if is_connect(spark) else ''}readwriter")
    return type(spark.range(0)), writers.DataFrameWriter, writers.DataFrameWriterV2


def _collect(form: str, frame: DataFrame) -> Json | None:
    if frame in _collected:
        return None
    if not is_connect(frame.sparkSession):
        _collected.add(frame)
    return {"spark_plan": plan_text(frame), "collect": form}


def _write(action: str, writer: Any, /, *args: Any, **kwargs: Any) -> Json | None:
    given = inspect.signature(getattr(writer, action)).bind(*args, **kwargs).arguments
    choices = _writer_options.get(writer, {}) | {
        key: given[key].lower() for key in ("format", "mode") if given.get(key)
    }
    target = choices.get("format", "parquet")
    # Mode `ignore` may write nothing, and a write to JDBC or Kafka measures that system and not Spark.
    if choices.get("mode") == "ignore" or target not in (*_FILE_FORMATS, "noop"):
        return None
    frame = writer._df
    if is_connect(writer._spark):
        make = _classes(writer._spark)[0]
        frame = getattr(make, "withPlan", make)(frame, writer._spark)  # Spark 4 has dropped `withPlan`.
    return {"spark_plan": plan_text(frame), **({} if target == "noop" else {"writes": "output"})}


def _statement(spark: SparkSession, sqlQuery: str, *args: Any, **kwargs: Any) -> Json | None:
    """`sql` runs a statement that writes at once. Any other query waits for an action."""
    if not _WRITING.match(_COMMENT.sub(" ", sqlQuery)):
        return None
    with untruncated_plans(spark):
        plan = spark.sql(f"EXPLAIN EXTENDED {sqlQuery}", *args, **kwargs).collect()[0][0]
    # EXPLAIN prints an error as text, such as that it binds no parameters before Spark 4.
    return {"spark_plan": plan} if "== Physical Plan ==" in plan else None
