//! Delta logs and Parquet footers.

use std::sync::Arc;

use arrow_array::builder::{MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use super::{entry, message, send, send_form};
use crate::harness::Server;

fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(400)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn orders(ids: std::ops::Range<i64>) -> Vec<u8> {
    let notes: StringArray = ids.clone().map(|id| (id % 4 > 0).then(|| format!("note {id:05}"))).collect();
    parquet(vec![("id", Arc::new(Int64Array::from_iter_values(ids))), ("note", Arc::new(notes))])
}

#[test]
fn a_footer_gives_what_the_data_would_but_for_its_values() {
    let (server, file) = (Server::start(), orders(5..1005));
    let from_data = server.upload("orders", &file);
    let footer_bytes = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap()) as usize + 8;
    for sent in [&file[..], &file[file.len() - footer_bytes..]] {
        let table = &send(&server, "?name=orders.snappy.parquet", sent).ok()["tables"]["orders"];
        assert_eq!(table["rows"], 1000);
        assert!(table["size_bytes"].as_f64().unwrap() / file.len() as f64 > 0.95);
        for (column, field) in (0..2).flat_map(|column| ["type", "nulls", "min", "max"].map(|field| (column, field))) {
            assert_eq!(table["columns"][column][field], from_data["columns"][column][field]);
        }
        assert_eq!((&table["columns"][1]["average_bytes"], table["columns"][1].get("distinct")), (&json!(10.0), None));
        server.put("/v1/tables/copy", table).ok();
    }
    send(&server, "", &file[..file.len() - 1]).problem(400, "unreadable_file");
}

#[test]
fn the_files_of_a_folder_add_up_and_serve_a_script() {
    let server = Server::start();
    let files = [
        ("orders/day=2025-01-01/part-0.parquet", orders(0..100)),
        ("orders/day=2025-01-02/part-0.parquet", orders(100..400)),
        ("orders/_SUCCESS", Vec::new()),
        ("q.sql", b"SELECT id FROM orders WHERE day = '2025-01-02'".to_vec()),
    ];
    let import = send_form(&server, "", &files).ok();
    let table = &import["tables"]["orders"];
    assert_eq!(
        (&table["files"], &table["partitioned_by"], &table["columns"][0]["max"]),
        (&json!(2), &json!(["day"]), &json!(399))
    );
    assert_eq!(server.plan(&import["workflow"])["plan"]["steps"][0]["estimate"]["rows"], 300);
}

/// `id` is stored under another name, and `day` partitions the table.
fn metadata() -> Value {
    let field = |name: &str, kind: Value| json!({"name": name, "type": kind, "metadata": {"delta.columnMapping.physicalName": format!("col-{name}")}});
    let fields = [
        field("id", json!("long")),
        field("tags", json!({"type": "array", "elementType": "string"})),
        field("day", json!("date")),
    ];
    json!({"metaData": {
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": ["day"],
        "configuration": {"delta.columnMapping.mode": "name"},
    }})
}

/// Ten rows, with ids from ten times its `number`.
fn data_file(number: i64) -> Value {
    let stats = json!({"numRecords": 10, "nullCount": {"col-id": 0}, "minValues": {"col-id": number * 10}, "maxValues": {"col-id": number * 10 + 9}});
    json!({"path": number.to_string(), "size": 100, "partitionValues": {"col-day": "2025-01-01"}, "stats": stats.to_string()})
}

fn commit(version: u32, actions: &[Value]) -> (String, Vec<u8>) {
    let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
    (format!("lake/events/_delta_log/{version:020}.json"), lines.into())
}

/// A part that adds these files, with only `stats_parsed`.
fn checkpoint(name: &str, numbers: &[i64]) -> (String, Vec<u8>) {
    let group = |fields: Vec<(&str, ArrayRef)>| -> ArrayRef { Arc::new(StructArray::try_from(fields).unwrap()) };
    let each = |value: fn(i64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(numbers.iter().copied().map(value)))
    };
    let mut partitions = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for _ in numbers {
        partitions.keys().append_value("col-day");
        partitions.values().append_value("2025-01-01");
        partitions.append(true).unwrap();
    }
    let stats = group(vec![
        ("numRecords", each(|_| 10)),
        ("nullCount", group(vec![("col-id", each(|_| 0))])),
        ("minValues", group(vec![("col-id", each(|number| number * 10))])),
        ("maxValues", group(vec![("col-id", each(|number| number * 10 + 9))])),
    ]);
    let paths = Arc::new(StringArray::from_iter_values(numbers.iter().map(i64::to_string)));
    let add = group(vec![
        ("path", paths),
        ("size", each(|_| 100)),
        ("partitionValues", Arc::new(partitions.finish())),
        ("stats_parsed", stats),
    ]);
    (format!("lake/events/_delta_log/{name}"), parquet(vec![("add", add)]))
}

#[test]
fn a_delta_log_gives_its_newest_version_from_commits_or_any_checkpoint() {
    let server = Server::start();
    let mut thinned = data_file(2);
    thinned["deletionVector"] = json!({"storageType": "u", "pathOrInlineDv": "x", "cardinality": 4});
    let first = commit(0, &[metadata(), json!({"add": data_file(1)}), json!({"add": data_file(2)})]);
    let second = commit(1, &[json!({"commitInfo": {}}), json!({"add": data_file(3)})]);
    let last = commit(
        2,
        &[json!({"add": thinned}), json!({"remove": {"path": "2"}}), json!({"remove": {"path": "1"}}), metadata()],
    );
    let uncommitted = ("lake/events/_delta_log/.tmp/3.json".to_owned(), commit(3, &[json!({"add": data_file(9)})]).1);
    let expected = json!({"rows": 16, "size_bytes": 200, "format": "delta", "files": 2, "partitioned_by": ["day"], "columns": [
        {"name": "id", "type": "bigint", "nulls": 0, "min": 20, "max": 39},
        {"name": "tags", "type": "array<string>"},
        {"name": "day", "type": "date", "distinct": 1, "nulls": 0, "min": "2025-01-01", "max": "2025-01-01",
         "most_common": [{"value": "2025-01-01", "rows": 16}]},
    ]});
    let in_parts = [checkpoint("1.checkpoint.1.2.parquet", &[1, 3]), checkpoint("1.checkpoint.2.2.parquet", &[2])];
    let with_sidecar =
        ("lake/events/_delta_log/1.checkpoint.5e-f.json".to_owned(), br#"{"sidecar": {"path": "a.parquet"}}"#.to_vec());
    let logs = [
        vec![last.clone(), first.clone(), second.clone(), uncommitted, in_parts[0].clone()],
        vec![checkpoint("1.checkpoint.parquet", &[1, 2, 3]), second, last.clone()],
        vec![in_parts[0].clone(), in_parts[1].clone(), last.clone()],
        vec![with_sidecar, checkpoint("_sidecars/a.parquet", &[1, 2, 3]), last.clone()],
    ];
    for log in logs {
        let import = send_form(&server, "", &log).ok();
        assert_eq!((&import["format"], &import["tables"]), (&json!("delta"), &json!({"events": expected})));
    }
    server.put("/v1/tables/events", &expected).ok();
    let problem = send_form(&server, "", &[first, last]).problem(422, "missing_file");
    assert!(problem["detail"].as_str().unwrap().contains("commit 1 is missing"));
}

#[test]
fn a_delta_log_says_what_it_cannot_tell() {
    let protocol =
        json!({"protocol": {"minReaderVersion": 3, "readerFeatures": ["deletionVectors", "catalogManaged"]}});
    let (_, log) =
        commit(0, &[protocol, metadata(), json!({"add": data_file(1)}), json!({"add": {"path": "x", "size": 7}})]);
    let import = send(&Server::start(), "?table=Lake.Events", log).ok();
    let table = &import["tables"]["lake.events"];
    assert_eq!((table.get("rows"), &table["size_bytes"], table["columns"][0].get("max")), (None, &json!(107), None));
    assert_eq!(entry(&import["findings"], "code", "missing_statistics")["severity"], "warning");
    assert!(message(&import, "unsupported_feature").contains("needs `catalogManaged`,"));
}

#[test]
fn the_other_files_in_a_delta_log_are_skipped() {
    let schema = json!({"type": "struct", "fields": [{"name": "id", "type": "long"}]});
    let metadata = json!({"metaData": {"schemaString": schema.to_string()}});
    let commit = format!("{metadata}\n{}", json!({"add": {"path": "a", "size": 100, "stats": r#"{"numRecords":5}"#}}));
    let (server, other) = (Server::start(), r#"{"latestCommitVersionOutsideOfRetentionWindow":0}"#);
    for name in ["_last_vacuum_info", "t/_delta_log/_last_vacuum_info", "t/_delta_log/_autostats/1.json"] {
        let files = [("t/_delta_log/00000000000000000000.json", &*commit), (name, other)];
        assert_eq!(send_form(&server, "", &files).ok()["tables"]["t"]["rows"], 5);
    }
}
