"""One run's DuckDB database: its translations, and the outputs that stay in it between tasks."""

from __future__ import annotations

import contextlib
import functools
import itertools
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow
from pyspark.sql import types as t

from .._frames import ARROW, is_pandas, is_spark, jvm_schema, to_pandas, to_spark, with_index_as_columns
from .._graph import Task
from .._outputs import Output, ResultOffSpark, Views
from .._sql import identifier
from . import StaysOnSpark
from .queries import Field, Relation, Source, Translation, translate
from .session import MACROS, semantics, zone_macros
from .tables import files_of
from .values import STRING, TIMESTAMP, duckdb_type, text, typed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

#: The share of the Python process's memory that DuckDB may use. The server plans with the same.
_MEMORY_SHARE = 0.5
_BUILT_IN = "org.apache.spark.sql.catalyst."
#: What a value takes in memory, about, without the characters of a string.
_VALUE_BYTES = 8


class UnknownInput(Exception):
    """The translation needs the columns of something that does not exist yet."""


class DuckDb:
    def __init__(self, spark: SparkSession, python_memory_bytes: int | None) -> None:
        self.spark = spark
        # Without a directory it cannot spill. The driver's disk is not sized for that, and Spark takes the task over.
        config: dict[str, Any] = {"temp_directory": "", "autoinstall_known_extensions": False}
        self._memory_bytes = python_memory_bytes and int(python_memory_bytes * _MEMORY_SHARE)
        if self._memory_bytes:
            config["memory_limit"] = f"{self._memory_bytes}B"
        self._database = duckdb.connect(config=config)
        self._database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_file_cache = false")
        self._database.execute(MACROS)
        self._names = (f"output_{number}" for number in itertools.count())
        self._tables: dict[str, Source] = {}
        self._built_ins: set[str] = set()
        self._lock = threading.Lock()

    def forget_catalog(self) -> None:
        """Called after anything that may have changed a table or registered a function."""
        self._tables, self._built_ins = {}, set()

    def translate(self, task: Task, read_input: Callable[[str], Source]) -> Translation:
        """`read_input` takes the id of a parent. Raises `StaysOnSpark`."""
        parents = {parent.lower(): parent for parent in task.parents}

        def find(parts: Sequence[str]) -> Source:
            parent = parents.get(parts[0].lower()) if len(parts) == 1 else None
            return read_input(parent) if parent else self.table(".".join(map(identifier, parts)))

        is_ansi = semantics(self.spark, task.options.get("spark_conf", {})).is_ansi
        translation = translate(task.definition["sql"], find, task.definition["parameters"], is_ansi=is_ansi)
        for function in sorted(translation.functions - self._built_ins):
            if not (self.spark.catalog.getFunction(function).className or "").startswith(_BUILT_IN):
                raise StaysOnSpark(f"`{function}` is not Spark's own function in this session")
            self._built_ins.add(function)
        return translation

    def table(self, name: str) -> Source:
        tables = self._tables
        if name not in tables:
            try:
                frame = self.spark.table(name)
            except Exception as error:
                raise UnknownInput(name) from error
            with self.connection() as connection:
                tables[name] = files_of(name.replace("`", ""), frame, connection)
        return tables[name]

    @contextlib.contextmanager
    def connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            connection = self._database.cursor()
        try:
            yield connection
        except RuntimeError as error:
            # DuckDB turns Ctrl-C into this error, which would otherwise start the task again on Spark.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from error
            raise
        finally:
            connection.close()

    def schema(self, task: Task, relation: Relation, inputs: Mapping[str, t.StructType], views: Views) -> t.StructType:
        """The result's names and types, from Spark's analysis of the statement over empty inputs. It runs no job."""
        with views.of_schemas(inputs):
            schema: t.StructType = task.work().schema
        if [column.dataType for column in schema] != list(relation.types):
            raise StaysOnSpark("Spark gives the result other types than the translation has")
        return schema

    def run(self, relation: Relation, schema: t.StructType) -> DuckDbTable:
        zone = str(self.spark.conf.get("spark.sql.session.timeZone"))
        with self.connection() as connection:
            connection.execute(zone_macros(self.spark, zone, relation.sql))
            result = self._create(connection, relation.sql, schema)
        if result.is_large and not self.spark.sparkContext._jsc.isLocal():
            result.free()
            raise StaysOnSpark("its result is too large to go back to Spark through the driver")
        return result

    def take(self, task: str, output: Output) -> DuckDbTable:
        """Copies an output of pandas or of Spark into the database."""
        value = output.read(is_shared=False)
        if not is_pandas(value) and not is_spark(value):
            raise StaysOnSpark(f"the output of `{task}` is no DataFrame")
        if is_spark(value) and (output.size_bytes is None or output.size_bytes > self.max_driver_bytes):
            raise StaysOnSpark(f"the output of `{task}` may be too large for the driver")
        rows, schema = _from_pandas(value) or (None, None)
        if rows is None or schema is None:
            frame = to_spark(self.spark, value)
            schema = frame.schema
            list(map(duckdb_type, (column.dataType for column in schema)))
            rows = frame.toDF(*_positions(schema)).toArrow()
        read = [
            f"make_timestamp(epoch_us(c{at}))" if it.dataType == TIMESTAMP else f"c{at}" for at, it in enumerate(schema)
        ]
        columns = ", ".join(
            f"{typed(sql, it.dataType).sql} AS c{at}" for at, (sql, it) in enumerate(zip(read, schema, strict=True))
        )
        with self.connection() as connection:
            connection.register("taken", rows)
            return self._create(connection, f"SELECT {columns} FROM taken", schema)

    @functools.cached_property
    def max_driver_bytes(self) -> int:
        """The size of an output that can safely pass through the driver's heap. The server plans with the same."""
        jvm: Any = self.spark.sparkContext._jvm
        return int(jvm.java.lang.Runtime.getRuntime().maxMemory()) // 8

    def _create(self, connection: duckdb.DuckDBPyConnection, query: str, schema: t.StructType) -> DuckDbTable:
        with self._lock:
            name = next(self._names)
        connection.execute(f"CREATE TABLE {name} AS {query}")
        lengths = (f" + coalesce(sum(strlen(c{at})), 0)" for at, it in enumerate(schema) if it.dataType == STRING)
        size = f"count(*) * {_VALUE_BYTES * len(schema)}{''.join(lengths)}"
        [(rows, size_bytes)] = connection.execute(f"SELECT count(*), {size} FROM {name}").fetchall()
        return DuckDbTable(self, name, schema, rows, size_bytes)


class DuckDbTable(ResultOffSpark):
    """An output in DuckDB. It becomes a Spark or a pandas DataFrame only when one is asked for."""

    def __init__(self, engine: DuckDb, name: str, schema: t.StructType, rows: int, size_bytes: int) -> None:
        super().__init__(schema, source_of(name, schema))
        self._engine, self._name, self.rows, self.size_bytes = engine, name, rows, size_bytes
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def to_spark(self) -> DataFrame:
        pairs = zip(_positions(self.schema), self.schema, strict=True)
        numbered = t.StructType([t.StructField(name, it.dataType, it.nullable, it.metadata) for name, it in pairs])
        if self.is_large:
            frame = self._through_a_file(numbered)
        else:
            frame = self._engine.spark.createDataFrame(self._arrow(), numbered)
        frame = frame.toDF(*self.schema.names)
        through_spark = frame.toPandas

        def directly() -> Any:
            """Spares the rows a round trip through the JVM. Without Arrow, Spark gives other dtypes."""
            has_arrow = str(self._engine.spark.conf.get(ARROW)).lower() == "true"
            return self.to_pandas() if has_arrow and self.rows and self.value is frame else through_spark()

        vars(frame)["toPandas"] = directly
        return frame

    @property
    def is_large(self) -> bool:
        """Whether its rows may not fit in the driver's heap, where Spark would keep Arrow's batches."""
        return (self.size_bytes or 0) > self._engine.max_driver_bytes

    def _through_a_file(self, schema: t.StructType) -> DataFrame:
        """Only a local Spark can read it. The checkpoint spills to Spark's own disk, and lasts as long as the frame."""
        spark = self._engine.spark
        columns = (f"{it.name}::TIMESTAMPTZ AS {it.name}" if it.dataType == TIMESTAMP else it.name for it in schema)
        with tempfile.TemporaryDirectory(prefix="dagcast-") as folder, self._engine.connection() as connection:
            file = Path(folder, "rows.parquet")
            connection.execute(f"COPY (SELECT {', '.join(columns)} FROM {self._name}) TO {text(str(file))}")
            frame = spark.read.schema(schema).parquet(f"file:{file}").localCheckpoint()
        # Spark takes every column of a file to be nullable.
        rows = frame._jdf.queryExecution().toRdd()
        wrap: Any = type(frame)
        exact: DataFrame = wrap(
            spark._jsparkSession.internalCreateDataFrame(rows, jvm_schema(spark, schema), False), spark
        )
        return exact

    def to_pandas(self) -> Any:
        """What `toPandas` would give, by PySpark's own conversion of each column."""
        import pandas
        from pyspark.sql.pandas.types import _create_converter_to_pandas

        if not self.rows:
            return to_pandas(self.read(is_shared=False))
        zone = self._engine.spark.conf.get("spark.sql.session.timeZone")
        columns = [
            _create_converter_to_pandas(it.dataType, it.nullable, timezone=zone)(
                values.to_pandas(date_as_object=True, coerce_temporal_nanoseconds=True)
            )
            for it, values in zip(self.schema, self._arrow().columns, strict=True)
        ]
        return pandas.concat(columns, axis="columns").set_axis(self.schema.names, axis="columns")

    def _arrow(self) -> pyarrow.Table:
        with self._engine.connection() as connection:
            rows = connection.table(self._name).to_arrow_table()
        instant = pyarrow.timestamp("us", "UTC")
        pairs = zip(rows.schema, self.schema, strict=True)
        return rows.cast(
            pyarrow.schema([own.with_type(instant) if it.dataType == TIMESTAMP else own for own, it in pairs])
        )

    def spill(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="dagcast-")
        file = text(f"{folder.name}/rows.parquet")
        with self._engine.connection() as connection:
            connection.execute(
                f"""COPY {self._name} TO {file}; BEGIN; DROP TABLE {self._name};
                CREATE VIEW {self._name} AS FROM read_parquet({file}, can_have_nan = true, hive_partitioning = false);
                COMMIT"""
            )
        self._folder = folder

    def free(self) -> None:
        with self._engine.connection() as connection:
            connection.execute(f"DROP {'VIEW' if self._folder else 'TABLE'} {self._name}")
        if self._folder:
            self._folder.cleanup()
        super().free()


def source_of(sql: str, schema: t.StructType) -> Source:
    return Source(sql, [Field(column.name, column.dataType, f"c{index}") for index, column in enumerate(schema)])


def _positions(schema: t.StructType) -> list[str]:
    return [f"c{index}" for index in range(len(schema))]


def _from_pandas(value: Any) -> tuple[pyarrow.Table, t.StructType] | None:
    """The rows and types that Spark would make of a pandas DataFrame, if they need no conversion by Spark."""
    from pyspark.sql.pandas.types import from_arrow_schema

    if not is_pandas(value) or value.empty:
        return None
    value = with_index_as_columns(value)
    if not value.columns.is_unique or not all(isinstance(name, str) for name in value.columns):
        return None
    rows = pyarrow.Table.from_pandas(value, preserve_index=False)
    plain = ("bool", "int8", "int16", "int32", "int64", "float", "double", "string", "large_string", "date32[day]")
    if not all(str(it) in plain or pyarrow.types.is_decimal128(it) for it in rows.schema.types):
        return None
    schema = from_arrow_schema(rows.schema)
    return rows.rename_columns(_positions(schema)), schema
