use std::sync::Arc;

use ::parquet::basic::Compression;
use ::parquet::data_type::{Int96, Int96Type};
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::*;

use super::*;

#[test]
fn every_codec_is_read() {
    for (codec, name) in [
        (Compression::UNCOMPRESSED, None),
        (Compression::SNAPPY, Some("snappy")),
        (Compression::GZIP(Default::default()), Some("gzip")),
        (Compression::BROTLI(Default::default()), Some("brotli")),
        (Compression::LZ4, Some("lz4")),
        (Compression::LZ4_RAW, Some("lz4_raw")),
        (Compression::ZSTD(Default::default()), Some("zstd")),
    ] {
        let ids = Arc::new(Int32Array::from(vec![Some(7), None]));
        let file = parquet_with(vec![("id", ids)], WriterProperties::builder().set_compression(codec).build());
        for table in [table(&file), table(gzip(&file))] {
            assert_eq!((rows_text(&table).as_str(), table.compression.as_deref()), ("id int\n7\n∅", name));
            assert_eq!(table.size.unwrap().0, file.len() as f64);
        }
    }
}

#[test]
fn types_and_values_are_sparks() {
    let decimal = |digits, precision, scale| {
        Arc::new(Decimal128Array::from(vec![digits]).with_precision_and_scale(precision, scale).unwrap())
    };
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    map.keys().append_value("k");
    map.values().append_value(1);
    map.append(true).unwrap();
    let list: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]));
    let cases: [(ArrayRef, &str); 15] = [
        (Arc::new(BooleanArray::from(vec![true])), "boolean\ntrue"),
        (Arc::new(UInt8Array::from(vec![255])), "smallint\n255"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "decimal(20,0)\n1.8446744073709552e19"),
        (Arc::new(Float32Array::from(vec![-0.0])), "float\n0.0"),
        (decimal(7, 15, 2), "decimal(15,2)\n0.07"),
        (decimal(123_456_789_010_000_000_000_000_000, 38, 18), "decimal(38,18)\n123456789.01"),
        (decimal(42, 30, 0), "decimal(30,0)\n42"),
        (Arc::new(Date32Array::from(vec![-1])), "date\n1969-12-31"),
        (Arc::new(TimestampNanosecondArray::from(vec![-1])), "timestamp\n1969-12-31 23:59:59.999999"),
        (
            Arc::new(TimestampMillisecondArray::from(vec![1500]).with_timezone("UTC")),
            "timestamp\n1970-01-01 00:00:01.500",
        ),
        (Arc::new(BinaryArray::from(vec![&b"\x00\xff"[..]])), "binary\n00FF"),
        (Arc::new(["a"].into_iter().collect::<DictionaryArray<Int32Type>>()), "string\na"),
        (Arc::new(map.finish()), "map<string,int>\n[[k, 1]]"),
        (Arc::new(StructArray::try_from(vec![("xs", list)]).unwrap()), "struct<xs:array<int>>\n[[1, null]]"),
        (Arc::new(NullArray::new(1)), "variant\n∅"),
    ];
    for (array, expected) in cases {
        assert_eq!(rows_text(&table(parquet(vec![("c", array)]))), format!("c {expected}"));
    }
}

#[test]
fn int96_times_reach_beyond_nanoseconds() {
    const JULIAN_DAY_OF_9999_12_31: u32 = 5_373_484;
    let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut at = group.next_column().unwrap().unwrap();
    at.typed::<Int96Type>().write_batch(&[Int96::from(vec![0, 0, JULIAN_DAY_OF_9999_12_31])], None, None).unwrap();
    at.close().unwrap();
    group.close().unwrap();
    assert_eq!(rows_text(&table(writer.into_inner().unwrap())), "at timestamp\n9999-12-31 00:00:00");
}

#[test]
fn infinities_and_nan_are_counted_but_bound_nothing() {
    let floats = Float64Array::from(vec![f64::NAN, -f64::NAN, f64::NEG_INFINITY, 0.0, -0.0, 2.5]);
    let table = table(parquet(vec![("x", Arc::new(floats))]));
    let x = column(&table, "x");
    assert_eq!((x.distinct.unwrap().0, &x.min, &x.max), (4.0, &Some(Value::Float(0.0)), &Some(Value::Float(2.5))));
    assert_eq!(x.histogram, [0.0, 0.0, 0.0, 2.5].map(Value::Float));
}

#[test]
fn row_groups_tell_sorted_columns_from_shuffled_ones() {
    let columns: Vec<(_, ArrayRef)> = vec![
        ("sorted", Arc::new(Int64Array::from_iter_values(0..1000))),
        ("shuffled", Arc::new(Int64Array::from_iter_values((0..1000).map(|row| row * 379 % 1000)))),
    ];
    let table =
        table(parquet_with(columns, WriterProperties::builder().set_max_row_group_row_count(Some(100)).build()));
    assert_eq!(table.blocks, Some(10));
    assert_near(column(&table, "sorted").block_span.unwrap(), 0.1, 0.02);
    assert_near(column(&table, "shuffled").block_span.unwrap(), 1.0, 0.05);
}

#[test]
fn damage_anywhere_is_a_refusal_or_goes_unnoticed() {
    let columns: Vec<(_, ArrayRef)> = vec![
        ("text", Arc::new(StringArray::from(vec![Some("a"), None, Some("bc")]))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1)]), None, Some(vec![])])),
        ),
    ];
    let file = parquet(columns);
    for length in (4..file.len()).step_by(7) {
        assert_eq!(refusal(&file[..length]).code, "unreadable_file", "cut at {length}");
    }
    let mut refused = 0;
    for at in (4..file.len()).step_by(3) {
        let mut damaged = file.clone();
        damaged[at] ^= 0xff;
        match read(damaged, &Upload::default(), None) {
            Ok((summary, _)) => assert!(summary.table().rows.unwrap().0 <= 3.0, "damaged at {at}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 50);
}

#[test]
fn a_schema_too_deep_for_the_decoder_is_refused() {
    // In Thrift: version 1, and a list of 100,000 groups that are each named `a` and have one child.
    let footer = [&b"\x15\x02\x19\xfc\xa0\x8d\x06"[..], &b"\x48\x01a\x15\x02\x00".repeat(100_000), b"\x00"].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert!(refusal(file).message.contains("nested more than 32 deep"));
}

#[test]
fn a_page_that_claims_gigabytes_is_refused_unread() {
    let ids = Arc::new(Int64Array::from_iter_values(0..10));
    let mut file = parquet(vec![("id", ids)]);
    // The first page's header starts at byte 4, and its unpacked size, of two bytes, at byte 7.
    file.splice(7..9, [0xfe, 0xff, 0xff, 0xff, 0x0f]);
    assert!(refusal(file).message.contains("would take over 1.0 GiB"));
}
