"""Proves the list in equals.txt: on real Spark, DuckDB gives the same types and values, or it fails.

An expression runs on DuckDB first. Spark then computes it, with a hundred others in one job, on the rows where that
succeeded. So a row on which only Spark fails, fails the test too. DAGCAST_TEST_SEED picks other random cases.
"""

# ruff: noqa: E402

import contextlib
import math
import os
import random
import re
from decimal import Decimal

import duckdb_cases as cases
import pytest

cases.skip_unless_sql_may_move()

import duckdb
import pyarrow
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, TimestampType

from dagcast import Workflow
from dagcast._duckdb import StaysOnSpark
from dagcast._duckdb.engine import DuckDb
from dagcast._duckdb.equals import EQUALS
from dagcast._duckdb.queries import translate
from dagcast._duckdb.session import zone_macros
from dagcast._frames import settings

SEED = int(os.environ.get("DAGCAST_TEST_SEED", "1"))
PACK = 100
# Compiling hundreds of expressions takes far longer than interpreting them on a few rows.
QUICK = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
}


class Engines:
    def __init__(self, spark):
        self.spark, self.duckdb, self.proven = spark, DuckDb(spark, None), set()

    def translate(self, sql):
        is_ansi = self.spark.conf.get("spark.sql.ansi.enabled") == "true"
        return translate(sql, lambda parts: self.duckdb.table(parts[0]), {}, is_ansi=is_ansi)

    def connect(self, connection):
        connection.execute(zone_macros(self.spark, self.spark.conf.get("spark.sql.session.timeZone"), "to_local("))

    def check_expressions(self, expressions, table="edges"):
        """Returns the share of the expressions' rows that DuckDB computed."""
        computed = []
        with self.duckdb.connection() as connection:
            self.connect(connection)
            for expression in dict.fromkeys(expressions):
                translation = self.translate(f"SELECT id, {expression} FROM {table}")
                computed.append((expression, translation, where_possible(connection, translation.relation.sql)))
        differences = []
        for start in range(0, len(computed), PACK):
            pack = computed[start : start + PACK]
            masked = (
                f"CASE WHEN id IN (-1{''.join(f', {id}' for id in got)}) THEN {sql} END AS c{at}"
                for at, (sql, _, got) in enumerate(pack)
            )
            frame = self.spark.sql(f"SELECT id, {', '.join(masked)} FROM {table}")
            ids, *columns = map(exact, frame.toArrow().columns)
            for (sql, translation, got), field, column in zip(pack, frame.schema[1:], columns, strict=True):
                wrong = [
                    (id, got[id], value) for id, value in zip(ids, column, strict=True) if got.get(id, value) != value
                ]
                if wrong or translation.relation.types[1] != field.dataType:
                    differences.append((sql, translation.relation.types[1], field.dataType, wrong[:3]))
                if set(got.values()) - {"None"}:
                    self.proven |= translation.equals
        assert not differences, "\n".join(map(str, differences))
        return sum(len(got) for _, _, got in computed) / len(computed) / cases.ROWS

    def check_queries(self, queries):
        """Returns the queries on which DuckDB failed."""
        differences, failed = [], []
        for sql in queries:
            translation = self.translate(sql)
            frame = self.spark.sql(sql)
            assert list(translation.relation.types) == [field.dataType for field in frame.schema], sql
            try:
                with self.duckdb.connection() as connection:
                    self.connect(connection)
                    got = connection.sql(translation.relation.sql).to_arrow_table()
            except (duckdb.InvalidInputException, duckdb.DataError):
                failed.append(sql)
                continue
            expected = frame.toDF(*got.column_names).toArrow()
            is_ordered = "ORDER BY" in sql and sql.rpartition("ORDER BY")[2].count(")") == sql.rpartition("ORDER BY")[
                2
            ].count("(")
            got, expected = (
                (list if is_ordered else sorted)(zip(*map(exact, it.columns), strict=True)) for it in (got, expected)
            )
            if got != expected:
                differences.append(
                    (
                        sql,
                        len(got),
                        len(expected),
                        [pair for pair in zip(got, expected, strict=False) if pair[0] != pair[1]][:2],
                    )
                )
            self.proven |= translation.equals
        assert not differences, "\n".join(map(str, differences))
        return failed


def where_possible(connection, sql):
    """For a query of `id` and an expression: the expression's values by id, in the rows where it does not fail."""
    head, _, rest = sql.rpartition(" AS c0, ")
    expression, _, tail = rest.rpartition(" AS c1 FROM ")
    tried = f"{head} AS id, TRY([{expression}]) AS tried FROM {tail}"
    rows = connection.sql(f"SELECT id, tried[1] FROM ({tried}) WHERE tried IS NOT NULL").to_arrow_table()
    return dict(zip(*map(exact, rows.columns), strict=True))


def exact(column):
    """Tells -0.0 from 0.0, and holds dates that Python cannot."""
    if pyarrow.types.is_temporal(column.type):
        column = column.cast(pyarrow.int32() if pyarrow.types.is_date(column.type) else pyarrow.int64())
    return [repr(value) for value in column.to_pylist()]


@pytest.fixture(scope="module")
def engines(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("equals")
    rows = cases.rows(SEED)
    # A sum of one cent in 32 rows has an average that ends in a 5.
    ties = [
        (id, id // 32, *[Decimal((id // 32 - 40) * 2477 if id % 32 == 0 else 0) / 100] * 2) for id in range(32 * 80)
    ]
    tables = {
        "edges": (rows, cases.SCHEMA),
        "usual": (rows[: cases.ROWS // 2], cases.SCHEMA),
        "ties": (ties, "id int, g int, m decimal(7,2), n decimal(15,2)"),
    }
    with settings(spark, {**QUICK, "spark.sql.session.timeZone": "UTC"}):
        for name, (data, schema) in tables.items():
            schema = DataType.fromDDL(schema)
            types = [
                pyarrow.timestamp("us", "UTC") if it.dataType == TimestampType() else to_arrow_type(it.dataType)
                for it in schema
            ]
            arrow = pyarrow.table(list(map(pyarrow.array, zip(*data, strict=True), types)), schema.names)
            spark.createDataFrame(arrow, schema).coalesce(2).write.parquet(str(folder / name))
            spark.read.parquet(str(folder / name)).createTempView(name)
        yield Engines(spark)
    for name in tables:
        spark.catalog.dropTempView(name)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_expressions(spark, engines, ansi):
    with settings(spark, {"spark.sql.ansi.enabled": ansi}):
        assert engines.check_expressions(cases.number_expressions()) > 0.8
        assert engines.check_expressions(cases.text_expressions() + cases.time_expressions()) > 0.8


def test_doubles_at_and_beside_a_tie_are_rounded_as_in_spark(spark, engines, tmp_path):
    chance = random.Random(SEED)
    ties = [
        (chance.randrange(-(10**digits), 10**digits) * 10 + 5) / 10**places
        for digits in range(1, 10)
        for places in (1, 3, 7)
        for _ in range(20)
    ]
    beside = [math.nextafter(tie, way) for tie in ties for way in (-math.inf, math.inf)]
    near = [tie + way * 10.0**-places for tie in ties for way in (-1.1, 0.9) for places in (3, 5, 9)]
    spark.createDataFrame(pyarrow.table({"x": [*ties, *beside, *near]})).write.parquet(str(tmp_path / "near"))
    spark.read.parquet(str(tmp_path / "near")).createTempView("near")
    casts = [
        "SELECT x, CAST(x AS decimal(18,0)), round(x, 2) FROM near",
        "SELECT x, CAST(x AS decimal(20,6)) FROM near WHERE abs(x) < 1e8",
    ]
    assert engines.check_queries(casts) == []
    spark.catalog.dropTempView("near")


@pytest.mark.parametrize("zone", ["America/New_York", "America/Havana", "Australia/Lord_Howe", "+05:45"])
def test_time_zones(spark, engines, zone):
    in_zone = [
        sql
        for sql in cases.time_expressions()
        if {"t", "timestamp"} & set(re.findall(r"\w+", sql.lower())) or "date_" in sql
    ]
    with settings(spark, {"spark.sql.session.timeZone": zone}):
        assert engines.check_expressions(in_zone) > 0.8


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_random_expressions(spark, engines, ansi):
    def is_listed(sql):
        with contextlib.suppress(StaysOnSpark):
            return engines.translate(f"SELECT {sql} FROM edges")

    with settings(spark, {"spark.sql.ansi.enabled": ansi}):
        listed = list(filter(is_listed, cases.random_expressions(f"{SEED} {ansi}", PACK)))
        assert len(listed) > 0.9 * PACK
        assert engines.check_expressions(listed) > 0.6


def test_every_character_whose_case_may_be_changed(engines):
    with engines.duckdb.connection() as connection:
        characters = "SELECT chr(code::INT) AS it FROM range(1, 55296) AS codes (code)"
        [(allowed,)] = connection.sql(
            f"SELECT string_agg(TRY(with_simple_case(it)), '') FROM ({characters})"
        ).fetchall()
    text = allowed.replace("\\", "").replace("'", "")
    assert len(text) > 20_000
    assert engines.check_queries([f"SELECT upper('{text}') AS up, lower('{text}') AS down"]) == []


def test_clauses(engines):
    assert engines.check_queries(cases.QUERIES) == []


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_random_queries(spark, engines, ansi):
    with settings(spark, {"spark.sql.ansi.enabled": ansi}):
        assert len(engines.check_queries(cases.random_queries(f"{SEED} {ansi}", 10))) < 5


def test_duckdb_fails_where_its_result_would_differ(engines):
    queries = [
        *cases.each(
            "SELECT {} FROM edges", ["sum(l + 0) FILTER (WHERE l > 0)", "avg(l)", "sum(abs(z))", "avg(abs(x))"]
        ),
        *cases.each(
            "SELECT id FROM edges WHERE {}", ["i + 1 > 5", "i - 1 < 5", "i * 2 = 4", "-i < 3", "CAST(l AS int) = 3"]
        ),
        "SELECT b, count(*) FROM edges WHERE id < 0 GROUP BY ROLLUP (b)",
        "SELECT (SELECT id FROM edges)",
    ]
    assert engines.check_queries(queries) == queries


def test_the_server_admits_what_is_proven(spark, engines, client, name):
    flow = Workflow(name, spark, client=client)
    expressions = cases.number_expressions() + cases.text_expressions() + cases.time_expressions()
    packs = [cases.select(expressions[at : at + 10], "FROM edges") for at in range(0, len(expressions), 10)]
    for index, sql in enumerate(cases.QUERIES + packs):
        flow.sql(f"q{index}", sql, platform="duckdb")
    assert [(step.task, step.reason) for step in flow.plan(scheduler="kahn").steps if step.platform != "duckdb"] == []


def test_every_line_of_the_list_was_compared(engines):
    """It rests on the tests above."""
    assert {equal for lines in EQUALS.values() for equal in lines} - engines.proven == set()
