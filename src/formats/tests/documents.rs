//! JSON documents that pandas, Iceberg and Delta wrote. `tests/formats/record.py` records them.

use super::*;

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn every_orient_of_pandas_gives_the_frames_rows() {
    let rows = "id bigint, city string, price double\n7|Köln|1.5\n8|Bonn|∅\n9|∅|20.25";
    for orient in ["default", "indented", "index", "split", "records", "table", "lists"] {
        assert_eq!(rows_text(&table(recorded(&format!("pandas-{orient}.json")))), rows, "{orient}");
    }
    let labelled = "index string, id bigint, city string, price double\na|7|Köln|1.5\nb|8|Bonn|∅\nc|9|∅|20.25";
    for orient in ["labelled-columns", "labelled-index"] {
        assert_eq!(rows_text(&table(recorded(&format!("pandas-{orient}.json")))), labelled, "{orient}");
    }
    assert_eq!(rows_text(&table(recorded("pandas-series.json"))), "value bigint\n7\n8\n9");
    for unreadable in ["pandas-values.json", "pandas-matrix.json"] {
        assert!(refusal(recorded(unreadable)).message.contains("orient=\"records\""), "{unreadable}");
    }
}

#[test]
fn a_frame_may_have_more_rows_than_a_table_has_columns() {
    let rows: Vec<String> = (0..12_000).map(|row| format!("\"{row}\":{{\"n\":{row}}}")).collect();
    assert_eq!(table(format!("{{{}}}", rows.join(","))).rows.unwrap().0, 12_000.0);
}

#[test]
fn metadata_and_other_documents_are_refused_by_name() {
    for (file, kind) in [
        (recorded("iceberg-metadata.json"), "Iceberg metadata"),
        (recorded("delta-commit.json"), "Delta log"),
        (recorded("delta-checkpoint.parquet"), "Delta log"),
        (recorded("delta-last-checkpoint.json"), "Delta log"),
        (recorded("../manual/target/manifest.json"), "dbt artifact"),
        (br#"{"rows": 5, "columns": [{"name": "id", "type": "int"}]}"#.into(), "declaration"),
        (b"{\n  \"name\": \"etl\",\n  \"scripts\": {\"test\": \"pytest\"}\n}\n".into(), "one JSON document"),
        (br#"{"users": [{"id": 1}], "teams": [{"id": 2}, {"id": 3}]}"#.into(), "one JSON document"),
    ] {
        let refusal = refusal(file);
        assert!(refusal.code == "not_a_table" && refusal.message.contains(kind), "{kind}: {refusal}");
    }
}

#[test]
fn an_object_on_one_line_is_a_row_unless_it_wraps_rows() {
    for (text, expected) in [
        (
            "{\"id\": 1, \"items\": [{\"n\": 2}, {\"n\": 3}]}\n",
            "id bigint, items array<struct<n:bigint>>\n1|[[2], [3]]",
        ),
        ("{\"from\": {\"x\": 1}, \"to\": {\"x\": 2}}\n", "from struct<x:bigint>, to struct<x:bigint>\n[1]|[2]"),
        ("{\"count\": 2, \"results\": [{\"n\": 2}, {\"n\": 3}]}\n", "n bigint\n2\n3"),
    ] {
        assert_eq!(rows_text(&table(text)), expected);
    }
}
