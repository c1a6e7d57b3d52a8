use std::sync::Arc;

use crate::stats::{Column, Table, ValueCount};
use crate::types::units::Rows;
use crate::types::{DataType, Value};

#[test]
fn types_are_read_as_spark_and_catalogs_spell_them() {
    for (text, expected) in [
        ("INTEGER", "int"),
        ("varchar(25) NOT NULL", "string"),
        ("double precision", "double"),
        ("Decimal( 15 , 2 )", "decimal(15,2)"),
        ("numeric", "decimal(10,0)"),
        ("timestamp(6) with time zone", "timestamp"),
        ("interval day to second", "interval"),
        ("string collate UTF8_LCASE", "string"),
        ("map<string, array<long>>", "map<string,array<bigint>>"),
        ("struct<a int comment 'it''s', `b``c d`: struct<>>", "struct<a:int,`b``c d`:struct<>>"),
    ] {
        let parsed = DataType::parse(text).unwrap();
        assert_eq!(parsed.to_string(), expected);
        assert_eq!(DataType::parse(expected).unwrap(), parsed);
    }
}

#[test]
fn a_wrong_type_is_refused_with_the_nearest_name() {
    assert_eq!(DataType::parse("array<bigitn>").unwrap_err().place.suggestion.as_deref(), Some("bigint"));
    for text in
        ["", "array<int", "decimal(39,2)", "decimal(2,3)", "int int", "struct<a:int b:int>", &"array<".repeat(100_000)]
    {
        assert_eq!(DataType::parse(text).unwrap_err().code, "invalid_type");
    }
}

#[test]
fn values_are_read_as_spark_casts_them() {
    for (text, data_type, expected) in [
        (" 2025-1-5 ", DataType::Date, Some("2025-01-05")),
        ("2025-01-15 10:00", DataType::Date, Some("2025-01-15")),
        ("2025-02-30", DataType::Date, None),
        ("2025-01-15", DataType::Timestamp, Some("2025-01-15 00:00:00")),
        ("2025-01-15T00:30:00.25+01:00", DataType::Timestamp, Some("2025-01-14 23:30:00.250")),
        ("2025-01-15 12:05 AM -0530", DataType::Timestamp, Some("2025-01-15 05:35:00")),
        ("2025-01-15 25:00", DataType::Timestamp, None),
        ("1e3", DataType::Long, Some("1000")),
        ("1.5", DataType::Int, None),
        ("-inf", DataType::Double, Some("-Infinity")),
        ("TRUE", DataType::Boolean, Some("true")),
    ] {
        assert_eq!(Value::parse(text, &data_type).map(|value| value.to_string()).as_deref(), expected, "{text}");
    }
}

/// The figures are Spark 4.3.0's, for `shiftrightunsigned(xxhash64(key), 11) / pow(2, 53)`.
#[test]
fn keys_fall_where_spark_puts_them() {
    let parsed = |text, data_type| Value::parse(text, &data_type).unwrap();
    for (key, expected) in [
        (Value::Int(1), 0.6204385658669225),
        (Value::Float(1.0), 0.6204385658669225),
        (Value::Int(-7), 0.9098229409444463),
        (Value::Int(6_000_000_000), 0.7293170644012306),
        (Value::Text("N14228".into()), 0.15276576956280863),
        (Value::Text("größer als 32 Bytes, damit alle Runden laufen".into()), 0.05347810662280095),
        (Value::Float(2.5), 0.13201309261391236),
        (Value::Float(-f64::NAN), 0.8304338126540757),
        (parsed("2013-01-01 10:00:00", DataType::Timestamp), 0.06427105910783715),
        (parsed("2025-01-15", DataType::Date), 0.07692648617031128),
    ] {
        assert_eq!(key.key_fraction(), expected, "{key}");
    }
}

fn declared(change: impl FnOnce(&mut Column)) -> Table {
    let mut column = Column::new("a", DataType::Long);
    change(&mut column);
    Table { rows: Some(Rows(100.0)), columns: vec![Arc::new(column)], ..Table::default() }
}

fn count(value: i64, rows: f64) -> ValueCount {
    ValueCount { value: Value::Int(value), rows: Rows(rows) }
}

#[test]
fn contradictions_are_refused_at_their_place() {
    let mut twice = declared(|_| ());
    twice.columns.push(Arc::new(Column::new("A", DataType::Int)));
    for (table, pointer) in [
        (declared(|a| (a.min, a.max) = (Some(Value::Int(2)), Some(Value::Int(1)))), "/columns/0/min"),
        (declared(|a| a.histogram = [1, 1, 5, 4].map(Value::Int).into()), "/columns/0/histogram/3"),
        (declared(|a| a.nulls = Some(Rows(101.0))), "/columns/0/nulls"),
        (declared(|a| a.most_common = vec![count(1, 5.0), count(1, 4.0)]), "/columns/0/most_common/1"),
        (declared(|a| a.most_common = vec![count(1, 90.0), count(2, 90.0)]), "/columns/0/most_common"),
        (Table { partitioned_by: vec!["day".into()], ..declared(|_| ()) }, "/partitioned_by/0"),
        (twice, "/columns/1/name"),
    ] {
        assert_eq!(table.checked().unwrap_err().place.pointer, pointer);
    }
}

#[test]
fn a_catalogs_approximations_are_mended() {
    let table = declared(|a| (a.distinct, a.most_common) = (Some(Rows(104.0)), vec![count(1, 43.0), count(2, 60.0)]));
    let column = &table.checked().unwrap().columns[0];
    assert_eq!(column.distinct, Some(Rows(100.0)));
    assert_eq!(column.most_common, [count(2, 60.0), count(1, 43.0)]);
}
