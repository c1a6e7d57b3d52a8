"""Spark SQL that puts a column into the form in which the server counts, hashes and keeps its values."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._sql import identifier

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

# The server cuts values to the same sizes.
MAX_TEXT_BYTES = 1024
_MAX_ITEMS = 256

_INTEGERS = ("byte", "short", "integer", "long")
_FLOATS = ("float", "double")
_TIMESTAMPS = ("timestamp", "timestamp_ntz")
_MEASURES = (*_INTEGERS, *_FLOATS, *_TIMESTAMPS, "decimal", "date")
_TEXTS = ("string", "char", "varchar", "binary")
_SCALARS = (*_MEASURES, *_TEXTS, "boolean")
_COLLECTIONS = ("array", "map")
_NESTED = (*_COLLECTIONS, "struct")


@dataclass(frozen=True)
class Column:
    """A column to summarise. SQL refers to it by an alias made of its position, so that no name needs quoting."""

    position: int
    name: str
    type: DataType

    @property
    def alias(self) -> str:
        return f"c{self.position}"

    @property
    def kind(self) -> str:
        return self.type.typeName()

    @property
    def is_scalar(self) -> bool:
        return self.kind in _SCALARS

    @property
    def is_measure(self) -> bool:
        return self.kind in _MEASURES

    @property
    def is_text(self) -> bool:
        return self.kind in _TEXTS

    @property
    def is_opaque(self) -> bool:
        """Whether the server cannot compare its values, as for a variant, an interval or an ML vector."""
        return self.kind not in _SCALARS + _NESTED

    @property
    def value(self) -> str:
        return _portable(self.alias, self.type)

    @property
    def ordered_value(self) -> str:
        """The value for minimums, maximums and histograms: NaN and infinities become null."""
        if self.kind in _FLOATS:
            return f"IF(abs({self.alias}) < double('Infinity'), {self.value}, NULL)"
        return self.value

    @property
    def width(self) -> str:
        return _width(self.alias, self.type)

    @property
    def has_key_name(self) -> bool:
        return bool(re.search(r"(?i:(^|[\W_])(id|sk|pk|fk|uuid|guid)|key)$|(Id|ID)$", self.name))

    @property
    def key_hash(self) -> str | None:
        """The server's hash of a key, which is null for a null. None for a type that is no key."""
        alias = self.alias
        # pandas turns an integer column with nulls into doubles.
        if self.kind in ("double", "binary") and not self.has_key_name:
            return None
        if self.kind in _INTEGERS:
            return f"IF({alias} IS NULL, NULL, xxhash64(bigint({alias})))"
        if self.kind in _TIMESTAMPS:
            return f"IF({alias} IS NULL, NULL, xxhash64({alias}))"
        if self.is_text:
            return f"IF(octet_length({self.value}) <= {MAX_TEXT_BYTES}, xxhash64({self.value}), NULL)"
        if self.kind == "double" or getattr(self.type, "scale", None) == 0:
            whole = f"try_cast({alias} AS BIGINT)"
            return (
                f"CASE WHEN {whole} = {alias} AND {alias} < {2**63} THEN xxhash64({whole}) "
                f"WHEN {alias} IS NOT NULL THEN xxhash64(double({alias})) END"
            )
        return None


def type_name(data_type: Any) -> str:
    """A type as the server reads it. Unlike `simpleString`, it quotes field names and uses only known types."""
    kind: str = data_type.typeName()
    if kind == "array":
        return f"array<{type_name(data_type.elementType)}>"
    if kind == "map":
        return f"map<{type_name(data_type.keyType)},{type_name(data_type.valueType)}>"
    if kind == "struct":
        return f"struct<{','.join(f'{identifier(field.name)}:{type_name(field.dataType)}' for field in data_type)}>"
    if kind == "string":
        return kind  # Without its collation.
    if kind in _SCALARS:
        return str(data_type.simpleString())
    return "interval" if "interval" in kind else "variant"


def _items(sql: str, data_type: Any) -> tuple[str, Any]:
    """An array, or a map as the array of its entries, and the type of one item."""
    from pyspark.sql.types import StructType

    if data_type.typeName() == "array":
        return sql, data_type.elementType
    return f"map_entries({sql})", StructType().add("key", data_type.keyType).add("value", data_type.valueType)


def _fields(sql: str, data_type: Any) -> list[tuple[str, Any]]:
    return [(f"{sql}.{identifier(field.name)}", field.dataType) for field in data_type]


def _portable(sql: str, data_type: Any, depth: int = 0) -> str:
    """The value in bounded size, and of a type that `to_json` and `xxhash64` take."""
    kind, item = data_type.typeName(), f"item{depth}"
    if kind in _COLLECTIONS:
        items, item_type = _items(sql, data_type)
        return f"transform(slice({items}, 1, {_MAX_ITEMS}), {item} -> {_portable(item, item_type, depth + 1)})"
    if kind == "struct":
        parts = (f"{_portable(*field, depth)} AS f{n}" for n, field in enumerate(_fields(sql, data_type)))
        return f"IF({sql} IS NULL, NULL, struct({', '.join(parts)}))"
    if kind == "float":
        return f"double({sql})"
    if kind in _MEASURES or kind == "boolean":
        return sql
    text = f"hex({sql})" if kind == "binary" else f"string({sql})"
    cut = f"concat(left({text}, {MAX_TEXT_BYTES}), hex(xxhash64({text})))"
    return f"IF(octet_length({text}) > {MAX_TEXT_BYTES}, {cut}, {text})"


def _width(sql: str, data_type: Any, depth: int = 0) -> str:
    """The bytes of the whole value, where a number counts as a word. 0 for a null."""
    kind, item, total = data_type.typeName(), f"item{depth}", f"total{depth}"
    if kind in _COLLECTIONS:
        items, item_type = _items(sql, data_type)
        part = _width(item, item_type, depth + 1)
        return f"coalesce(aggregate({items}, 0L, ({total}, {item}) -> {total} + {part}), 0)"
    if kind == "struct":
        return " + ".join(["0L", *(_width(*field, depth) for field in _fields(sql, data_type))])
    if kind in _MEASURES or kind == "boolean":
        return f"IF({sql} IS NULL, 0, 8)"
    return f"coalesce(octet_length({sql if kind in _TEXTS else f'string({sql})'}), 0)"
