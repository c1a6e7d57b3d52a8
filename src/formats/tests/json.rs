use super::*;

#[test]
fn lines_arrays_and_indented_objects_give_the_same_rows() {
    let rows =
        [r#"{"id": 1, "name": "a}\"", "at": "2024-01-15"}"#, r#"{"size": 0.5, "id": 2, "at": "2024-01-15T10:00:00Z"}"#];
    let expected =
        "id bigint, name string, at timestamp, size double\n1|a}\"|2024-01-15 00:00:00|∅\n2|∅|2024-01-15 10:00:00|0.5";
    for text in [
        rows.join("\n"),
        rows.join("\r\n\r\n"),
        format!("\u{feff}[\n{}\n]\n", rows.join(",\n")),
        rows.concat().replace(", ", ",\n  "),
    ] {
        assert_eq!(rows_text(&table(&text)), expected, "{text}");
        assert_eq!(rows_text(&table(gzip(&text))), expected);
    }
}

#[test]
fn types_widen_as_in_spark() {
    let table = table(concat!(
        r#"{"n": 1, "mixed": 1, "tags": ["a", "b", "c"], "user": {"id": 1}, "none": null, "x": NaN}"#,
        "\n",
        r#"{"n": 2.5, "mixed": {"a": [true]}, "tags": [], "user": {"name": "NaN"}, "x": 1}"#,
    ));
    let expected = "n double, mixed string, tags array<string>, user struct<id:bigint,name:string>, none string, x bigint\n\
                    1.0|1|[a, b, c]|[1, null]|∅|∅\n2.5|{\"a\":[true]}|[]|[null, NaN]|∅|1";
    assert_eq!(rows_text(&table), expected);
    assert_eq!(column(&table, "tags").average_items, Some(1.5));
}

#[test]
fn a_key_may_first_occur_in_the_last_row_and_keys_that_are_data_make_a_map() {
    let padding = "x".repeat(300);
    let rows: String =
        (0..1000).map(|id| format!("{{\"counts\": {{\"k{id}\": {id}}}, \"text\": \"{padding}\"}}\n")).collect();
    let table = table(rows + "{\"late\": true}");
    assert_eq!(schema_text(&table), "counts map<string,bigint>, text string, late boolean");
    assert_eq!(column(&table, "late").nulls.unwrap().0, 1000.0);
}

#[test]
fn broken_records_are_refused_at_their_line() {
    let deep = format!("{{\"a\": 1}}\n{{\"a\": {}", "[".repeat(100_000));
    for (text, code, line) in [
        ("{\"a\": 1}\n{\"a\": 2", "malformed_json", 2),
        ("{\"a\": 1}\n{\"a\": \"cut\n{\"a\": 3}\n", "malformed_json", 2),
        ("{\"a\": 1}\n\n{\"a\": tru}\n", "malformed_json", 3),
        ("\": 1}\n{\"a\": 2}\n", "malformed_json", 1),
        ("[{\"a\": 1},\n{\"a\": 2}", "malformed_json", 2),
        ("[1, 2]", "malformed_json", 1),
        (&deep, "malformed_json", 2),
    ] {
        let refusal = refusal(text);
        assert_eq!((refusal.code, refusal.place.position.unwrap().line), (code, line), "{text:.40}");
    }
    assert_eq!(refusal(deep + &"]".repeat(100_000) + "}").code, "file_too_complex");
    assert_eq!(refusal("{}\n{}\n").code, "unreadable_file");
}
