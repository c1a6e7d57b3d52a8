"""The three Spark queries that summarise a table. Each collects a bounded result, whatever the table's size.

The sizes, and the choice of keys, are those of the server's summary of an uploaded file.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from ._client import Json
from ._columns import MAX_TEXT_BYTES, Column, type_name

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_UNIFORM_ROWS = 30_000
_KEY_ROWS = 15_000
_KEY_SAMPLES = 3
_MIN_KEY_DISTINCT = 1000
_LONG_TEXT_BYTES = 40
_COUNTED_VALUES = 8192
_COUNTED_PARTITIONS = 100_000
_BUCKETS = 128
#: Text in fewer rows than this may identify a person. The server's `keep_sample=false` has the same threshold.
_MIN_COMMON_ROWS = 20

# Bytes of JSON. Together they stay under the 64 MiB that a server takes.
_UNIFORM_BYTES = 16 << 20
_KEY_BYTES = 8 << 20
_COUNTS_BYTES = 12 << 20

_JSON_OPTIONS = (
    "map('ignoreNullFields', 'false', 'timeZone', 'UTC', "
    "'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', 'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


class Summary:
    """Counts every column when it is made. `figures` holds the columns as the server takes them."""

    def __init__(self, frame: DataFrame, *, withheld: Collection[str], histograms: bool) -> None:
        self._columns = [Column(n, field.name, field.dataType) for n, field in enumerate(frame.schema)]
        self._frame = frame.toDF(*(column.alias for column in self._columns))
        #: The columns whose values may leave the cluster.
        self._disclosed = [column for column in self._columns if column.name not in withheld]
        aggregates = [_aggregates(column, column.name not in withheld, histograms) for column in self._columns]
        totals = _json(["count(*)", *(sql for named in aggregates for sql in named.values())])
        # A sketch would interpret its argument row by row, while a projection is compiled.
        hashes = [f"IF({c.alias} IS NULL, NULL, xxhash64({c.value})) AS {c.alias}_hash" for c in self._columns]
        results = iter(_parse(self._frame.selectExpr("*", *hashes).selectExpr(totals).collect()[0][0]))
        self.rows: int = next(results)
        self.figures: list[Json] = []
        for column, named in zip(self._columns, aggregates, strict=True):
            found = {name: result for name in named if (result := next(results)) is not None}
            self.figures.append({"name": column.name, "type": type_name(column.type), **found})

    def count_values(self, partitioned_by: Sequence[str]) -> None:
        """Adds exact value counts to the figures of the low-cardinality columns."""
        counted, room = [], _COUNTS_BYTES
        for column in sorted(self._disclosed, key=self._distinct):
            # The margin is for the error of the distinct count.
            most = 1.02 * (_COUNTED_PARTITIONS if column.name in partitioned_by else _COUNTED_VALUES)
            size = self._distinct(column) * (self._width(column) + 50)
            if column.is_scalar and 0 < self._distinct(column) <= most and size <= room:
                counted.append(column)
                room -= size
        if not counted:
            return
        # A row for each cell, with a slot for each type: that groups all columns in one pass, and converts nothing.
        slots = {column.type: None for column in counted}
        cells = [[str(c.position), *(c.value if c.type == slot else "NULL" for slot in slots)] for c in counted]
        names = [f"slot{n}" for n in range(len(slots))]
        groups = self._frame.selectExpr(_stack(cells, ["position", *names])).groupBy("position", *names).count()
        for position, values, rows in sorted(groups.selectExpr("position", _json(names), "`count`").collect()):
            for value in _parse(values):
                if value is not None:
                    self.figures[position].setdefault("most_common", []).append({"value": value, "rows": rows})
        for column in counted:
            figures = self.figures[column.position]
            figures["distinct"] = len(figures.get("most_common", []))

    def drop_rare_text(self) -> None:
        """Keeps a text value, be it a minimum or a maximum, only if many rows have it."""
        for figures in (self.figures[column.position] for column in self._columns if column.is_text):
            common = [entry for entry in figures.pop("most_common", []) if entry["rows"] >= _MIN_COMMON_ROWS]
            if common:
                figures["most_common"] = common
            if not {figures.get("min"), figures.get("max")} <= {entry["value"] for entry in common}:
                figures.pop("min", None)
                figures.pop("max", None)

    def collect_samples(self) -> Json:
        """The uniform sample and the key samples. Each is all rows whose priority lies under its rate."""
        kept = [c for c in self._disclosed if not c.is_opaque and self._width(c) <= MAX_TEXT_BYTES]
        if not kept or self.rows == 0:
            return {"sample": {}}
        keys = self._keys(kept) if self.rows > _UNIFORM_ROWS else []
        short = [
            c for c in kept if c in keys or self._width(c) <= _LONG_TEXT_BYTES or self._distinct(c) <= _MIN_KEY_DISTINCT
        ]
        hashes = ["xxhash64(monotonically_increasing_id())", *(key.key_hash for key in keys)]
        # Priorities above these cannot be among the lowest. Rows share keys, so a key's ceiling has more slack.
        ceilings = [min(rows / self.rows, 1.0) for rows in [1.05 * _UNIFORM_ROWS] + [1.5 * _KEY_ROWS] * len(keys)]
        draws = [[str(n), f"priority{n}", f"{ceiling}D"] for n, ceiling in enumerate(ceilings)]
        uniform_row, key_row = (_json([column.value for column in columns]) for columns in (kept, short or kept))
        # This frame takes in all rows of equal priority, so a key is kept whole or not at all.
        so_far = "OVER (PARTITION BY draw ORDER BY priority)"
        fits = (
            f"count(*) {so_far} <= IF(draw = 0, {_UNIFORM_ROWS}, {_KEY_ROWS}) AND "
            f"sum(octet_length(json)) {so_far} <= IF(draw = 0, {_UNIFORM_BYTES}, {_KEY_BYTES})"
        )
        priorities = [f"shiftrightunsigned({sql}, 11) / {2**53}D AS priority{n}" for n, sql in enumerate(hashes)]
        drawn = (
            self._frame.selectExpr("*", *priorities)
            .where(" OR ".join(f"{priority} < {ceiling}" for _, priority, ceiling in draws))
            .selectExpr("*", _stack(draws, ["draw", "priority", "ceiling"]))
            .where("priority < ceiling")
            .selectExpr("draw", "priority", "ceiling", f"IF(draw = 0, {uniform_row}, {key_row}) AS json")
            .selectExpr("*", f"{fits} AS fits")
            .selectExpr("*", "min(IF(fits, ceiling, priority)) OVER (PARTITION BY draw) AS rate")
            .where("fits")
        )
        rows: list[list[Any]] = [[] for _ in draws]
        rates = {}
        for draw, rate, text in drawn.select("draw", "rate", "json").collect():
            rows[draw].append(_parse(text))
            rates[draw] = rate
        by_key = [(key, draw) for draw, key in enumerate(keys, 1) if rows[draw]]
        return {
            "sample": _by_column(kept, rows[0]),
            "key_samples": [{"key": k.name, "rate": rates[n], "sample": _by_column(short, rows[n])} for k, n in by_key],
        }

    def _keys(self, columns: list[Column]) -> list[Column]:
        """The columns to sample by: first those named like keys, then those with the most distinct values."""
        keys = [column for column in columns if column.key_hash and self._is_key_like(column)]
        return sorted(keys, key=lambda key: (not key.has_key_name, -self._distinct(key)))[:_KEY_SAMPLES]

    def _is_key_like(self, column: Column) -> bool:
        values = self.rows - self.figures[column.position]["nulls"]
        # Text that never repeats is mostly a name, an address or a comment, unless it leads the table.
        is_likely_key = self._distinct(column) <= values / 2 or column.position == 0
        is_key_text = column.has_key_name or (self._width(column) <= _LONG_TEXT_BYTES and is_likely_key)
        return self._distinct(column) >= _MIN_KEY_DISTINCT and (is_key_text or not column.is_text)

    def _distinct(self, column: Column) -> int:
        return int(self.figures[column.position]["distinct"])

    def _width(self, column: Column) -> int:
        return round(float(self.figures[column.position].get("average_bytes", 8)))


def _aggregates(column: Column, is_disclosed: bool, histograms: bool) -> dict[str, str]:
    values = f"count({column.alias})"
    # At this precision, 0.4%, `approx_count_distinct` would keep thousands of fields for each column.
    distinct = f"hll_sketch_estimate(hll_sketch_agg({column.alias}_hash, 16))"
    named = {"nulls": f"count(*) - {values}", "distinct": distinct}
    if column.is_text or not column.is_scalar:
        named["average_bytes"] = f"sum({column.width}) / greatest({values}, 1)"
    if column.kind in ("array", "map"):
        named["average_items"] = f"avg(IF({column.alias} IS NULL, NULL, size({column.alias})))"
    if is_disclosed and column.is_scalar:
        named |= {"min": f"min({column.ordered_value})", "max": f"max({column.ordered_value})"}
    if is_disclosed and histograms and column.is_measure:
        shares = ", ".join(f"{bucket / _BUCKETS}D" for bucket in range(_BUCKETS + 1))
        named["histogram"] = f"percentile_approx({column.ordered_value}, array({shares}))"
    return named


def _stack(rows: list[list[str]], names: list[str]) -> str:
    return f"stack({len(rows)}, {', '.join(cell for row in rows for cell in row)}) AS ({', '.join(names)})"


def _json(parts: list[str]) -> str:
    """Has Spark serialise the values, so that none depends on Python's time zone or range of dates."""
    return f"to_json(struct({', '.join(f'{part} AS f{n}' for n, part in enumerate(parts))}), {_JSON_OPTIONS})"


_parse = json.JSONDecoder(object_pairs_hook=lambda fields: [value for _, value in fields]).decode


def _by_column(columns: list[Column], rows: list[list[Any]]) -> Json:
    return {column.name: [row[n] for row in rows] for n, column in enumerate(columns)}
