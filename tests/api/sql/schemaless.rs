//! Tables of which only the rows are known, joined by unqualified names.

use serde_json::{Value, json};

use super::{finding, rows_of, tpch_queries};
use crate::harness::Server;

fn estimate(server: &Server, sql: &str) -> Value {
    let names = "a b c lineitem orders customer part partsupp supplier nation region".split(' ');
    let tables: serde_json::Map<_, _> = names.map(|name| (name.to_owned(), json!({"rows": 1e6}))).collect();
    let mut request = json!({"sql": sql, "tables": tables});
    request["tables"]["known"] =
        json!({"rows": 1e6, "columns": [{"name": "k", "type": "int"}, {"name": "j", "type": "int"}]});
    server.estimate(&request)
}

#[test]
fn an_equality_of_two_unqualified_names_joins_two_tables() {
    let server = Server::start();
    for sql in [
        "SELECT * FROM a, b WHERE x = y",
        "SELECT * FROM a JOIN b ON x = y",
        "SELECT * FROM a LEFT JOIN b ON x = y + 1 JOIN c ON z = w",
        "SELECT * FROM a, b, c WHERE x = y AND z = w",
        "SELECT * FROM a, b, known WHERE x = k AND y = j",
        "SELECT * FROM a, b WHERE (x = y AND p = 1) OR (x = y AND p = 2)",
        "SELECT * FROM (SELECT * FROM a) l, (SELECT * FROM b) r WHERE x = y",
        "SELECT x FROM a, b WHERE x = y UNION ALL SELECT x FROM a, c WHERE x = y",
    ] {
        let answer = estimate(&server, sql);
        assert!(finding(&answer, "cross_join").is_none() && rows_of(&answer) <= 2e6, "{sql}: {answer}");
    }
    for sql in tpch_queries() {
        assert_eq!(finding(&estimate(&server, sql), "cross_join"), None, "{sql}");
    }
}

#[test]
fn a_join_that_lacks_its_condition_is_still_reported() {
    let server = Server::start();
    for sql in [
        "SELECT * FROM a, b",
        "SELECT * FROM a, b WHERE a.x = a.y",
        "SELECT * FROM a, b WHERE x > 1 AND y > 2",
        "SELECT * FROM a, b, c WHERE x = y",
    ] {
        assert!(finding(&estimate(&server, sql), "cross_join").is_some(), "{sql}");
    }
}
