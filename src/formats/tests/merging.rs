use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::Int32Array;

use super::summaries::{ROWS, assert_describes_orders, assert_samples_orders, orders};
use super::*;

fn appended(earlier: &Summary, file: impl AsRef<[u8]>, upload: &Upload) -> Result<Summary, Refusal> {
    earlier.merge(&read(file, upload, Some(earlier))?.0, &Cancel::default())
}

fn joined(files: &[&str]) -> Result<Table, Refusal> {
    let merged =
        files[1..].iter().try_fold(summary(files[0]), |earlier, file| appended(&earlier, file, &Upload::default()));
    merged.map(|summary| summary.table())
}

fn in_partition(name: &str, value: &str) -> Upload {
    Upload { partition: vec![(name.into(), value.into())], ..Upload::default() }
}

#[test]
fn files_of_any_size_merge_into_the_summary_of_the_whole() {
    let mut merged = summary(parquet(orders(0..5000)));
    // Two small files that together are too many rows to keep whole, then a large one with its columns reversed.
    merged = appended(&merged, parquet(orders(5000..32_000)), &Upload::default()).unwrap();
    merged = appended(&merged, parquet(orders(32_000..ROWS).into_iter().rev().collect()), &Upload::default()).unwrap();
    let table = merged.table();
    assert_eq!(table.files, Some(3));
    assert_describes_orders(&table);
    assert_samples_orders(&table);
}

#[test]
fn the_same_file_twice_counts_twice_and_is_sampled_twice() {
    let file = parquet(vec![("id", Arc::new(Int32Array::from_iter_values(0..30_000)))]);
    let table = appended(&summary(&file), &file, &Upload::default()).unwrap().table();
    assert_eq!(table.rows.unwrap().0, 60_000.0);
    assert_near(column(&table, "id").distinct.unwrap().0, 30_000.0, 0.01);
    // Each id has two chances of a half.
    let uniform = &table.samples.as_ref().unwrap().uniform;
    assert_near(sampled(uniform, 0).collect::<BTreeSet<_>>().len() as f64, 22_500.0, 0.02);
}

#[test]
fn many_merges_do_not_shift_the_histogram() {
    let upload = Upload::default();
    let file = |day: i32| {
        parquet(vec![("x", Arc::new(Int32Array::from_iter_values((0..300).map(|row| row * 60 + day * 7 % 60))))])
    };
    let first = read(file(0), &upload, None).unwrap().0;
    let table = (1..60).fold(first, |earlier, day| appended(&earlier, file(day), &upload).unwrap()).table();
    for (index, bound) in column(&table, "x").histogram.iter().enumerate() {
        assert!(
            (bound.as_number().unwrap() / 18_000.0 - index as f64 / 256.0).abs() < 0.005,
            "bound {index} is {bound}"
        );
    }
}

#[test]
fn schemas_widen_and_gain_columns() {
    let table =
        joined(&["n,at,zip,late\n1,2024-01-15,08123,\n", "AT,n,zip,late,new\n2024-01-15 10:00,2.5,10115,7,x\n"])
            .unwrap();
    let expected = "n double, at timestamp, zip string, late int, new string\n\
                    1.0|2024-01-15 00:00:00|08123|∅|∅\n2.5|2024-01-15 10:00:00|10115|7|x";
    assert_eq!(rows_text(&table), expected);
    assert_eq!(column(&table, "new").nulls.unwrap().0, 1.0);

    let nested =
        joined(&[r#"{"user": {"id": 1}, "xs": []}"#, r#"{"user": {"name": "a", "id": 0.5}, "xs": [1]}"#]).unwrap();
    assert_eq!(
        rows_text(&nested),
        "user struct<id:double,name:string>, xs array<bigint>\n[0.5, a]|[1]\n[1.0, null]|[]"
    );
}

#[test]
fn files_of_another_table_are_refused() {
    let conflict = joined(&["id,n\n1,2\n", "id,n\n3,many\n"]).unwrap_err();
    assert!(conflict.message.starts_with("`n` is int in the table, but string in this file"));
    assert_eq!(joined(&["id,n\n1,2\n", "a,b\n1,2\n"]).unwrap_err().code, "schema_conflict");
}

#[test]
fn partitions_become_columns_with_exact_counts() {
    let in_day = |day| Upload { total_rows: Some(crate::types::units::Rows(100.0)), ..in_partition("day", day) };
    let first = read("id,n\n1,1\n2,1\n", &in_day("2025-01-15"), None).unwrap().0;
    let second = appended(&first, "id,n\n3,1\n", &in_partition("DAY", "2025-01-16")).unwrap();
    let table = appended(&second, "id,n\n4,1\n", &in_partition("day", "__HIVE_DEFAULT_PARTITION__")).unwrap().table();
    let day = column(&table, "day");
    assert_eq!(
        (schema_text(&table).as_str(), &table.partitioned_by[..]),
        ("id int, n int, day date", &["day".to_owned()][..])
    );
    let counts: Vec<_> =
        day.exact_counts.iter().flatten().map(|count| (count.value.to_string(), count.rows.0)).collect();
    assert_eq!(counts, [("2025-01-15".to_owned(), 100.0), ("2025-01-16".to_owned(), 1.0)]);
    assert_eq!(day.nulls.unwrap().0, 1.0);
}

#[test]
fn a_partitions_type_follows_all_its_values() {
    let first = read("id,n\n1,1\n", &in_partition("shard", "7"), None).unwrap().0;
    let table = appended(&first, "id,n\n2,1\n", &in_partition("shard", "7a")).unwrap().table();
    assert_eq!(rows_text(&table), "id int, n int, shard string\n1|1|7\n2|1|7a");
}

#[test]
fn a_partition_must_agree_with_the_files_own_column() {
    assert_eq!(read("id,n\n1,5\n2,5\n", &in_partition("n", "5"), None).unwrap().0.table().partitioned_by, ["n"]);
    assert_eq!(read("id,n\n1,5\n2,6\n", &in_partition("n", "5"), None).unwrap_err().code, "invalid_partition");
}

#[test]
fn files_that_are_read_together_give_the_table_that_adding_them_one_by_one_does() {
    let files = [
        ("n,zip,late\n1,08123,\n2,08124,\n", "day=__HIVE_DEFAULT_PARTITION__"),
        ("n,zip,late\n3,10115,\n", "day=2025-01-15"),
        ("N;late\n2,5;7\n", "day=2025-01-15"),
        ("late,n\n,4\n8,5\n", "day=2025-01-16"),
        ("{\"n\": 6, \"zip\": 10117, \"new\": true}\n", "day=2025-01-16"),
    ];
    let (upload, cancel) = (Upload::default(), Cancel::default());
    let together = read_all(&files, &upload, None, &cancel).unwrap().0.table();
    let one_by_one = files.chunks(1).fold(None::<Summary>, |earlier, file| {
        let added = read_all(file, &upload, earlier.as_ref(), &cancel).unwrap().0;
        Some(earlier.map_or(added.clone(), |earlier| earlier.merge(&added, &cancel).unwrap()))
    });
    let described = |table: &Table| crate::api::json::write(&crate::api::table::DeclaredTable::from(table));
    assert_eq!(described(&together), described(&one_by_one.unwrap().table()));
    let expected = "n double, zip string, late int, day date, new boolean\n1.0|08123|∅|∅|∅\n2.0|08124|∅|∅|∅\n\
                    2.5|∅|7|2025-01-15|∅\n3.0|10115|∅|2025-01-15|∅\n4.0|∅|∅|2025-01-16|∅\n5.0|∅|8|2025-01-16|∅\n\
                    6.0|10117|∅|2025-01-16|true";
    assert_eq!(rows_text(&together), expected);

    let conflict = [("n\n1\n", ""), ("n\nmany\n", ""), ("n,m\nfew,1\n", "")];
    let refusal = read_all(&conflict, &upload, None, &cancel).unwrap_err();
    assert_eq!((refusal.code, refusal.place.file.as_deref()), ("schema_conflict", Some("part-1")));
}

#[test]
fn a_folder_of_parquet_files_is_sampled_as_one_file_is() {
    let files: Vec<_> = (0..ROWS).step_by(10_000).map(|first| (parquet(orders(first..first + 10_000)), "")).collect();
    let table = read_all(&files, &Upload::default(), None, &Cancel::default()).unwrap().0.table();
    assert_eq!((table.files, table.blocks), (Some(7), Some(7)));
    assert_near(column(&table, "id").block_span.unwrap(), 1.0 / 7.0, 0.01);
    assert_describes_orders(&table);
    assert_samples_orders(&table);
}

#[test]
fn stored_parts_merge_into_the_summary_of_the_whole() {
    let (first, cancel) = (summary(parquet(orders(0..ROWS - 5000))), Cancel::default());
    let (mut parts, mut counts) = (vec![first.encode()], first.without_rows());
    for first in (ROWS - 5000..ROWS).step_by(1000) {
        let added = read(parquet(orders(first..first + 1000)), &Upload::default(), Some(&counts)).unwrap().0;
        let part;
        (counts, part) = counts.with_part(&added, &cancel).unwrap().unwrap();
        parts.push(part);
    }
    let table = Summary::decode_parts(&parts).unwrap().unwrap().table();
    assert_describes_orders(&counts.table());
    assert_describes_orders(&table);
    assert_samples_orders(&table);

    let private = Upload { redaction: crate::stats::Redaction::new(false, []), ..Upload::default() };
    for (file, upload) in [("id,new\n1,2\n", &Upload::default()), ("id,customer\n1,2\n", &private)] {
        assert!(counts.with_part(&read(file, upload, Some(&counts)).unwrap().0, &cancel).unwrap().is_none());
    }
}
