//! Statistics are older than their table, and a nightly job reads just the part that they lack.

use serde_json::{Value, json};

use super::{finding, q_error, rows_of};
use crate::harness::Server;

/// Twelve days of January 2025: five of 10 rows, then seven of 100, of which a quarter are clicks.
fn server(partition: fn(u32) -> String) -> Server {
    let server = Server::start();
    for day in 1..=12 {
        let line = |id: u32| format!("{id},{}\n", if id.is_multiple_of(4) { "click" } else { "view" });
        let file = "id,kind\n".to_owned() + &(0..if day <= 5 { 10 } else { 100 }).map(line).collect::<String>();
        server.send("POST", &format!("/v1/tables/events/data?{}", partition(day)), &[], file).ok();
    }
    server
}

#[track_caller]
fn check(server: &Server, tables: &Value, condition: &str, expected: f64) -> Value {
    let sql = format!("SELECT * FROM events WHERE {condition}");
    let answer = server.estimate(&json!({ "sql": sql, "tables": tables, "as_of": "2025-01-15" }));
    assert!(q_error(rows_of(&answer), expected) < 1.1, "{condition}: {}, not {expected}", answer["rows"]);
    answer
}

#[test]
fn a_new_partition_is_sized_like_the_latest() {
    let server = server(|day| format!("partition=day=2025-01-{day:02}"));
    for (condition, expected) in [
        ("day = '2025-01-14'", 100.0),
        ("day = current_date() - 1 AND kind = 'click'", 25.0),
        ("day IN ('2025-01-01', '2025-01-13', '2025-02-01')", 210.0),
        ("day BETWEEN '2025-03-01' AND '2025-03-10'", 1000.0),
        ("day >= date_sub(current_date(), 4)", 500.0),
        ("day > '2025-06-01'", 100.0),
    ] {
        assert!(
            finding(&check(&server, &json!({}), condition, expected), "newer_than_statistics").is_some(),
            "{condition}"
        );
    }
    for (condition, expected) in
        [("day = '2025-01-03'", 10.0), ("day < '2025-01-07'", 150.0), ("day = '2024-01-01'", 0.0)]
    {
        assert_eq!(
            finding(&check(&server, &json!({}), condition, expected), "newer_than_statistics"),
            None,
            "{condition}"
        );
    }
}

#[test]
fn so_it_is_however_the_day_is_spelled() {
    check(&server(|day| format!("partition=day=202501{day:02}")), &json!({}), "day = 20250114", 100.0);
    let by_parts = server(|day| format!("partition=year=2025&partition=month=1&partition=day={day}"));
    check(&by_parts, &json!({}), "year = 2025 AND month = 1 AND day = 14", 100.0);
    check(&by_parts, &json!({}), "year = 2025 AND month = 2 AND day = 8", 100.0);
}

#[test]
fn so_it_is_for_declared_statistics() {
    let server = Server::start();
    for data_type in ["date", "string"] {
        let day =
            json!({ "name": "day", "type": data_type, "distinct": 366, "min": "2024-01-01", "max": "2024-12-31" });
        let tables = json!({ "events": { "rows": 366_000, "partitioned_by": ["day"], "columns": [day] } });
        check(&server, &tables, "day = current_date() - INTERVAL 1 DAY", 1000.0);
        check(&server, &tables, "day >= '2025-01-09'", 7000.0);
    }
}

#[test]
fn a_change_rewrites_only_the_partitions_that_it_can_touch() {
    let server = server(|day| format!("partition=day=2025-01-{day:02}"));
    let merge = "MERGE INTO events e USING (SELECT 1 AS id) s ON e.id = s.id AND e.day >= '2025-01-11'";
    let from_a_day = |on: &str| {
        let source = "(SELECT day, id + 90 AS id, kind FROM events WHERE day = '2025-01-07') s";
        format!(
            "MERGE INTO events e USING {source} ON {on} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )
    };
    for (sql, rewritten, afterwards) in [
        (from_a_day("e.id = s.id AND s.day = e.day"), 190.0, 840.0),
        (from_a_day("e.id = s.id"), 840.0, 840.0),
        ("UPDATE events SET kind = 'view' WHERE day = '2025-01-07' AND id > 50".to_owned(), 100.0, 750.0),
        ("UPDATE events SET kind = 'view' WHERE id > 50".to_owned(), 750.0, 750.0),
        ("DELETE FROM events WHERE day = '2025-01-07' AND kind = 'click'".to_owned(), 75.0, 725.0),
        (format!("{merge} WHEN MATCHED THEN UPDATE SET kind = 'view'"), 200.0, 750.0),
        (format!("{merge} WHEN NOT MATCHED BY SOURCE THEN UPDATE SET kind = 'view'"), 750.0, 750.0),
    ] {
        let tasks = json!([{"id": "change", "sql": sql}, {"id": "read", "sql": "SELECT * FROM events"}]);
        let steps = &server.plan(&json!({ "tasks": tasks }))["plan"]["steps"];
        assert_eq!([0, 1].map(|step| rows_of(&steps[step]["estimate"])), [rewritten, afterwards], "{sql}");
    }
}
