"""Typed pieces of DuckDB's SQL, and Spark's rules for casts, common types and arithmetic.

DuckDB's own coercions are never relied on. `price / 3` with a `decimal(7,2)` is a double there, and a `decimal(11,6)`
that is rounded half up in Spark. So every operand is cast to the type that Spark would give it, and so is every result.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pyspark.sql import types as t
from sqlglot import exp

from .equals import EQUALS, Equal, Unproven

BOOLEAN, INT, LONG, FLOAT, DOUBLE = t.BooleanType(), t.IntegerType(), t.LongType(), t.FloatType(), t.DoubleType()
STRING, DATE, NULL = t.StringType(), t.DateType(), t.NullType()
TIMESTAMP, TIMESTAMP_NTZ = t.TimestampType(), t.TimestampNTZType()

#: By Spark's name for a type: its name in the list, and DuckDB's. A string with a collation has another name.
_TYPES = {
    "boolean": ("boolean", "BOOLEAN"),
    "tinyint": ("integer", "TINYINT"),
    "smallint": ("integer", "SMALLINT"),
    "int": ("integer", "INTEGER"),
    "bigint": ("integer", "BIGINT"),
    "float": ("float", "FLOAT"),
    "double": ("double", "DOUBLE"),
    "string": ("string", "VARCHAR"),
    "date": ("date", "DATE"),
    "timestamp": ("timestamp", "TIMESTAMP"),
    "timestamp_ntz": ("timestamp_ntz", "TIMESTAMP"),
    "void": ("null", "INTEGER"),
}
_NAMED = {it.simpleString(): it for it in (BOOLEAN, INT, LONG, DOUBLE, STRING, DATE, TIMESTAMP, TIMESTAMP_NTZ)}
_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
NUMBERS = ("integer", "decimal", "float", "double")
_MOMENTS = ("date", "timestamp_ntz", "timestamp")
#: What a parameter in the list takes. Spark takes more, such as any string for a number.
_ACCEPTED = {
    "boolean": ("boolean",),
    "int": ("integer",),
    "integer": ("integer",),
    "number": NUMBERS,
    "double": NUMBERS,
    "string": ("string",),
    "text": ("string", "integer", "date"),
    **dict.fromkeys(_MOMENTS, (*_MOMENTS, "string")),
}
_MOMENT = re.compile(r"([1-9]\d{3})-(\d\d?)-(\d\d?)(?:[ T](\d\d):(\d\d):(\d\d)(?:\.(\d{1,6}))?)?", re.ASCII)
_MAX_PRECISION = 38
_MIN_ADJUSTED_SCALE = 6
#: A double holds so many decimal digits exactly.
DOUBLE_DIGITS = 15
#: Spark rounds a decimal to so many digits when it changes its sign.
_NEGATED_DIGITS = 34
#: Templates repeat their arguments, so nesting multiplies the text.
_MAX_SQL_LENGTH = 200_000


@dataclass(frozen=True)
class Value:
    sql: str
    type: t.DataType
    #: The value of a literal other than NULL.
    literal: Any = field(default=None, compare=False)

    @property
    def family(self) -> str:
        return family(self.type)

    def normalised(self) -> Value:
        """With 0.0 for -0.0, as in Spark's groups. DuckDB may rebuild a column from a key of a sort or a join."""
        is_floating = self.family in ("float", "double")
        return Value(f"({self.sql} + CAST(0 AS {duckdb_type(self.type)}))", self.type) if is_floating else self


class _Arguments(list[str]):
    """In a template, `{all}` joins them with commas, and `{all: || }` with that operator."""

    def __format__(self, separator: str) -> str:
        return (separator or ", ").join(self)


def family(data_type: t.DataType) -> str:
    if isinstance(data_type, t.DecimalType):
        return "decimal"
    return _TYPES.get(data_type.simpleString(), (data_type.simpleString(),))[0]


def duckdb_type(data_type: t.DataType) -> str:
    if isinstance(data_type, t.DecimalType):
        return f"DECIMAL({data_type.precision},{data_type.scale})"
    if data_type.simpleString() not in _TYPES:
        raise Unproven(f"the type {data_type.simpleString()}")
    return _TYPES[data_type.simpleString()][1]


def typed(sql: str, data_type: t.DataType) -> Value:
    if len(sql) > _MAX_SQL_LENGTH:
        raise Unproven("so deeply nested an expression")
    return Value(f"CAST({sql} AS {duckdb_type(data_type)})", data_type)


def text(value: str) -> str:
    """A string as DuckDB spells it."""
    return exp.Literal.string(value).sql("duckdb")


def name(value: str) -> str:
    """A column's name as DuckDB spells it."""
    return exp.to_identifier(value, quoted=True).sql("duckdb")


def literal(value: Any) -> Value:
    """With the type that Spark gives such a literal or parameter."""
    data_type: t.DataType
    if value is None:
        return Value("NULL", NULL)
    if isinstance(value, bool):
        data_type = BOOLEAN
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        data_type = INT if -(2**31) <= value < 2**31 else LONG
    elif isinstance(value, (int, Decimal)):
        value = Decimal(value)
        scale = max(-int(value.as_tuple().exponent), 0)
        return Value(typed(f"'{value:f}'", kind := _decimal_of(value, scale)).sql, kind, value)
    elif isinstance(value, float):
        data_type = DOUBLE
    elif isinstance(value, str) and "\0" not in value:
        data_type = STRING
    elif type(value) is datetime.date:
        data_type = DATE
    else:
        raise Unproven(f"a constant of the type {type(value).__name__}")
    return Value(typed(text(str(value)), data_type).sql, data_type, value)


def _decimal_of(value: Decimal, scale: int) -> t.DecimalType:
    return t.DecimalType(max(len(value.as_tuple().digits), scale), scale)


def digits(data_type: t.DataType) -> tuple[int, int]:
    """The precision and scale of a decimal, or of the decimal that holds an integer."""
    if isinstance(data_type, t.DecimalType):
        return data_type.precision, data_type.scale
    return _INTEGER_DIGITS[data_type.simpleString()], 0


def bounded(precision: int, scale: int) -> t.DecimalType:
    return t.DecimalType(min(precision, _MAX_PRECISION), min(scale, _MAX_PRECISION))


def _adjusted(precision: int, scale: int) -> t.DecimalType:
    """The type of arithmetic. Past 38 digits, Spark gives up digits after the point, but keeps six."""
    excess = max(precision - _MAX_PRECISION, 0)
    return bounded(precision, max(scale - excess, min(scale, _MIN_ADJUSTED_SCALE)))


def _unscaled(value: Value) -> str:
    precision, scale = digits(value.type)
    if precision + scale > _MAX_PRECISION:
        return f"CAST(replace(CAST({value.sql} AS VARCHAR), '.', '') AS HUGEINT)"
    return f"CAST(CAST({value.sql} AS DECIMAL(38,{scale})) * CAST('{10**scale}' AS DECIMAL(38,0)) AS HUGEINT)"


def quotient(dividend: Value, divisor: Value, result: t.DecimalType) -> Value:
    """Divides integers to one more digit than is needed, which the cast rounds half up. It fails for a divisor of 0."""
    scale = result.scale + 1
    shift = scale - digits(dividend.type)[1] + digits(divisor.type)[1]
    if scale > _MAX_PRECISION or abs(shift) > _MAX_PRECISION:
        raise Unproven(f"a division that gives {result.simpleString()}")
    above = f"{_unscaled(dividend)} * CAST('{10 ** max(shift, 0)}' AS HUGEINT)"
    below = f"{_unscaled(divisor)} * CAST('{10 ** max(-shift, 0)}' AS HUGEINT)"
    unit = literal(Decimal(1).scaleb(-scale))
    return typed(f"CAST(({above}) // ({below}) AS DECIMAL(38,0)) * {unit.sql}", result)


class Rules:
    """Applies the list and Spark's rules to values, and records which lines of the list that took."""

    def __init__(self, *, is_ansi: bool) -> None:
        self.is_ansi = is_ansi
        self.used: set[Equal] = set()

    def require(self, construct: str) -> Equal:
        if construct not in EQUALS:
            raise Unproven(f"`{construct}`")
        self.used.add(EQUALS[construct][0])
        return EQUALS[construct][0]

    def call(self, function: str, arguments: Sequence[Value]) -> Value:
        """Translates a function or an operator by its template."""
        for equal in EQUALS.get(function, ()):
            parameters = list(equal.parameters)
            if parameters[-1:] == ["..."]:
                parameters[-1:] = parameters[-2:-1] * (len(arguments) - len(parameters) + 1)
            if equal.template and len(parameters) == len(arguments) and all(map(_accepts, parameters, arguments)):
                self.used.add(equal)
                values = [self._passed(*pair, arguments) for pair in zip(parameters, arguments, strict=True)]
                if equal.result == "same":
                    return _evaluated(_applied(equal, values, values[0].type))
                return _applied(equal, values, _NAMED[equal.result])
        raise Unproven(f"`{function}` with these arguments" if function in EQUALS else f"`{function}`")

    def _passed(self, parameter: str, argument: Value, arguments: Sequence[Value]) -> Value:
        if parameter.startswith("'"):
            return literal(argument.literal.lower())
        if parameter == "number" and argument.family == "decimal" and digits(argument.type)[0] > _NEGATED_DIGITS:
            limit = f"0.99e{_NEGATED_DIGITS - digits(argument.type)[1]}"
            is_long = f"abs(CAST({argument.sql} AS DOUBLE)) > {limit}"
            return typed(f"fail_if({is_long}, 'Spark rounds a long decimal', {argument.sql})", argument.type)
        if parameter in ("integer", "number"):
            return self.cast(argument, self.common_type(arguments))
        return self.cast(argument, _NAMED.get(parameter, STRING))

    def cast(self, value: Value, target: t.DataType) -> Value:
        source, wanted = value.family, family(target)
        if value.type == target:
            return value
        if source == "null":
            return typed("NULL", target)
        if isinstance(value.literal, str) and wanted in _MOMENTS:
            return self.cast(_moment(value.literal, has_time=wanted != "date"), target)
        equal = self.require(f"CAST {source} AS {wanted}")
        if (source, wanted) == ("decimal", "double") and digits(value.type)[0] <= DOUBLE_DIGITS:
            return typed(value.sql, target)
        result = _applied(equal, [value], target)
        is_narrowed = source == wanted == "integer" and digits(target) < digits(value.type)
        return _evaluated(result) if is_narrowed else result

    def common_type(self, values: Sequence[Value]) -> t.DataType:
        """The type of the branches of a `CASE`, or of the sides of a `UNION`."""
        return functools.reduce(self._wider, (value.type for value in values))

    def alike(self, values: Sequence[Value]) -> list[Value]:
        common = self.common_type(values)
        return [self.cast(value, common) for value in values]

    def _wider(self, one: t.DataType, other: t.DataType) -> t.DataType:
        families = {family(one), family(other)}
        if one == other or "null" in families:
            return other if one == NULL else one
        if families == {"integer"}:
            return max(one, other, key=digits)
        if families <= {"integer", "decimal"}:
            (precision, scale), (other_precision, other_scale) = digits(one), digits(other)
            whole = max(precision - scale, other_precision - other_scale)
            scale = min(max(scale, other_scale), _MAX_PRECISION - whole)
            return t.DecimalType(whole + scale, scale)
        if families <= set(NUMBERS):
            return FLOAT if families == {"integer", "float"} and not self.is_ansi else DOUBLE
        if families <= set(_MOMENTS):
            return max(one, other, key=lambda it: _MOMENTS.index(family(it)))
        raise Unproven(f"mixing {one.simpleString()} and {other.simpleString()}")

    def comparable(self, left: Value, right: Value) -> list[Value]:
        """The two sides of a comparison."""
        return self.alike([self._beside(left, right), self._beside(right, left)])

    def _beside(self, value: Value, other: Value) -> Value:
        """A literal takes its type from the other operand. Beside a decimal, an integer has only its own digits."""
        if isinstance(value.literal, str) and other.family in _MOMENTS:
            return self.cast(value, other.type)
        if type(value.literal) is int and other.family == "decimal":
            return literal(Decimal(value.literal))
        return value

    def arithmetic(self, operator: str, left: Value, right: Value) -> Value:
        self.require(operator)
        families = {left.family, right.family}
        if not families <= set(NUMBERS):
            raise Unproven(f"`{operator}` of {left.type.simpleString()} and {right.type.simpleString()}")
        if "decimal" in families and families <= {"integer", "decimal"}:
            return self._decimal_arithmetic(operator, self._beside(left, right), self._beside(right, left))
        if operator == "/":
            left, right = self.cast(left, DOUBLE), self._divisor(self.cast(right, DOUBLE))
        left, right = self.alike([left, right])
        return _evaluated(typed(f"{left.sql} {operator} {right.sql}", left.type))

    def _divisor(self, value: Value) -> Value:
        if value.literal:
            return value
        if value.family == "decimal" and self.is_ansi:
            return value
        failing = f"fail_if({value.sql} = 0, 'division by zero', {value.sql})"
        return typed(failing if self.is_ansi else f"nullif({value.sql}, 0)", value.type)

    def _decimal_arithmetic(self, operator: str, left: Value, right: Value) -> Value:
        left, right = (self.cast(it, t.DecimalType(*digits(it.type))) for it in (left, right))
        (p1, s1), (p2, s2) = digits(left.type), digits(right.type)
        if operator == "/":
            scale = max(_MIN_ADJUSTED_SCALE, s1 + p2 + 1)
            return quotient(left, self._divisor(right), _adjusted(p1 - s1 + s2 + scale, scale))
        if operator == "*":
            precision, scale, scales = p1 + p2 + 1, s1 + s2, (s1, s2)
        else:
            scale = max(s1, s2)
            precision, scales = max(p1 - s1, p2 - s2) + scale + 1, (scale, scale)
        # With operands of the result's precision, DuckDB computes exactly or fails.
        first, second = (typed(it.sql, bounded(precision, own)) for it, own in zip((left, right), scales, strict=True))
        return typed(f"{first.sql} {operator} {second.sql}", _adjusted(precision, scale))

    def rounded(self, value: Value, places: int) -> Value:
        if value.family == "decimal":
            precision, scale = digits(value.type)
            return self.cast(value, bounded(precision - scale + 1 + min(scale, places), min(scale, places)))
        if value.family == "double" and places <= DOUBLE_DIGITS:
            return self.cast(self.cast(value, t.DecimalType(_MAX_PRECISION, places)), DOUBLE)
        if value.family != "integer":
            raise Unproven("`round` with these arguments")
        return Value(value.sql, value.type)

    def whole(self, function: str, value: Value) -> Value:
        """`floor` or `ceil`."""
        if value.family == "decimal":
            precision, scale = digits(value.type)
            return typed(f"{function}({value.sql})", bounded(precision - scale + 1, 0) if scale else value.type)
        if value.family not in ("integer", "double") or value.type not in (INT, LONG, DOUBLE):
            raise Unproven(f"`{function}` of {value.type.simpleString()}")
        return typed(f"{function}({value.sql})" if value.type == DOUBLE else value.sql, LONG)


def _accepts(parameter: str, argument: Value) -> bool:
    if parameter.startswith("'"):
        return isinstance(argument.literal, str) and f"'{argument.literal.lower()}'" in parameter.lower().split("/")
    if argument.family == "null":
        return parameter in ("boolean", "string", "text")
    return argument.family in _ACCEPTED[parameter]


def _applied(equal: Equal, arguments: Sequence[Value], result: t.DataType) -> Value:
    pieces = _Arguments(argument.sql for argument in arguments)
    scale = getattr(result, "scale", 0)
    # With a longer step, DuckDB would multiply in 128 bits. The translations that use it fail beyond that scale.
    places = min(scale, DOUBLE_DIGITS)
    step = f"CAST({10**-places:.{places}f} AS DECIMAL(18, {places}))"
    sql = equal.template.format(*pieces, all=pieces, scale=scale, step=step)
    return Value(sql, result) if equal.result == "boolean" else typed(sql, result)


def _evaluated(value: Value) -> Value:
    """Hides arithmetic from DuckDB's optimiser, which would turn `a + 1 > 5` into `a > 4` and so miss an overflow."""
    if value.family != "integer":
        return value
    return Value(f"xor({value.sql}, {typed('0', value.type).sql})", value.type)


def _moment(spelled: str, *, has_time: bool) -> Value:
    """A string constant as a date, or as a time without a zone."""
    if (found := _MOMENT.fullmatch(spelled)) and (has_time or not found[4]):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        with contextlib.suppress(ValueError):
            moment = datetime.datetime(year, month, day, hour, minute, second, int((found[7] or "").ljust(6, "0")))
            return typed(text(str(moment)), TIMESTAMP_NTZ) if has_time else literal(moment.date())
    raise Unproven("a date or time that is not written as `2025-01-31` or `2025-01-31 23:59:59`")
