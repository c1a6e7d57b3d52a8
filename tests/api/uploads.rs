//! Statistics built from files.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::Server;

const CSV: &str = "id,city,price,day\n1,Köln,1.5,2024-01-15\n2,Köln,,2024-02-03\n3,Bonn,1234.25,2024-02-03\n";

/// The figures of each column that do not depend on the file's format.
fn figures(table: &Value) -> Vec<Value> {
    let figures = |column: &Value| json!(["name", "distinct", "nulls", "min", "max"].map(|field| &column[field]));
    table["columns"].as_array().unwrap().iter().map(figures).collect()
}

#[test]
fn every_form_of_a_table_gives_the_same_figures() {
    let server = Server::start();
    let expected = [
        json!(["id", 3, 0, 1, 3]),
        json!(["city", 2, 0, "Bonn", "Köln"]),
        json!(["price", 2, 1, 1.5, 1234.25]),
        json!(["day", 2, 0, "2024-01-15", "2024-02-03"]),
    ];
    assert_eq!(figures(&server.upload("t", CSV)), expected);

    let lines = [
        json!({"id": 1, "city": "Köln", "price": 1.5, "day": "2024-01-15"}),
        json!({"id": 2, "city": "Köln", "day": "2024-02-03"}),
        json!({"id": 3, "city": "Bonn", "price": 1234.25, "day": "2024-02-03"}),
    ];
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    lines.iter().for_each(|line| writeln!(gzip, "{line}").unwrap());
    let table = server.upload("t", gzip.finish().unwrap());
    assert!(expected.iter().all(|column| figures(&table).contains(column)), "{table}");
    assert_eq!((&table["format"], &table["compression"]), (&json!("json"), &json!("gzip")));

    let excel = b"Umsatz;;;\r\n\r\nid;city;price;day\r\n1;K\xf6ln;1,5;15.01.2024\r\n2;K\xf6ln;#N/A;03.02.2024\r\n\
                  3;Bonn;1.234,25;03.02.2024\r\n;;;\r\n";
    let table = server.upload("t", excel);
    assert_eq!(figures(&table), expected);
    let detected = json!({
        "format": "csv", "encoding": "windows-1252", "delimiter": ";", "header": true, "skip_rows": 2,
        "decimal": "comma", "date_order": "dmy"
    });
    assert_eq!(table["detected"], detected);
}

#[test]
fn an_ambiguous_file_names_the_parameter_that_settles_it() {
    let server = Server::start();
    let file = "id,day\n1,01/01/2024\n2,01/02/2024\n";
    let problem = server.send("PUT", "/v1/tables/t/data", &[], file).problem(422, "ambiguous_file");
    assert_eq!(problem["line"], 3);
    assert!(problem["detail"].as_str().unwrap().contains("date_order=dmy"));
    let table = server.send("PUT", "/v1/tables/t/data?date_order=dmy", &[], file).ok();
    assert_eq!(table["columns"][1]["max"], "2024-02-01");
}

#[test]
fn what_a_summary_reports_can_be_declared() {
    let server = Server::start();
    server.upload("t", r#"{"x": 1e308, "tags": ["a"], "user": {"full name": null}, "at": "2024-01-15T10:00:00.5Z"}"#);
    server.send("POST", "/v1/tables/t/data", &[], "x,flag\ninf,true\ninf,true\n-1e308,\n").ok();
    let table = server.get("/v1/tables/t").ok();
    assert_eq!(server.put("/v1/tables/copy", &table).ok()["columns"], table["columns"]);
}
