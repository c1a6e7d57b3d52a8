//! Estimates from declared statistics, and what they say of their guesses.

use serde_json::{Value, json};

use super::{finding, interval, q_error, rows_of};
use crate::harness::Server;

fn tables() -> Value {
    json!({
        "sales": { "rows": 1e6, "size_bytes": "40m", "columns": [
            { "name": "id", "type": "bigint", "distinct": 1e6, "min": 1, "max": 1e6 },
            { "name": "shop", "type": "int", "distinct": 100, "nulls": 2e5, "most_common": [{ "value": 1, "rows": 305_000 }] },
            { "name": "stars", "type": "int", "distinct": 5, "min": 1, "max": 5 },
            { "name": "day", "type": "date", "distinct": 1461, "min": "2020-01-01", "max": "2023-12-31" },
        ]},
        "shops": { "rows": 200, "size_bytes": 9000, "columns": [
            { "name": "shop", "type": "int", "distinct": 200 },
            { "name": "city", "type": "string", "distinct": 10, "average_bytes": 6 },
        ]},
    })
}

#[test]
fn even_and_independent_columns_get_their_arithmetic() {
    let server = Server::start();
    for (sql, expected) in [
        ("SELECT * FROM sales WHERE stars <= 2", 4e5),
        ("SELECT * FROM sales WHERE stars > 5", 1.0),
        ("SELECT * FROM sales WHERE stars IN (1, 2, 9) AND id > 750000", 1e5),
        ("SELECT * FROM sales WHERE stars = 1 OR id <= 500000", 6e5),
        ("SELECT * FROM sales WHERE shop = 1", 305_000.0),
        ("SELECT * FROM sales WHERE shop = 2", 5000.0),
        ("SELECT * FROM sales WHERE shop <> 1", 495_000.0),
        ("SELECT * FROM sales WHERE shop NOT IN (1, 2)", 490_000.0),
        ("SELECT * FROM sales WHERE shop NOT IN (1, NULL)", 1.0),
        ("SELECT * FROM sales WHERE shop IS NULL", 2e5),
        ("SELECT * FROM sales WHERE year(day) = 2021", 1e6 * 365.0 / 1461.0),
        ("SELECT * FROM sales WHERE month(day) = 3 AND id % 10 = 0", 1e6 / 120.0),
        ("SELECT * FROM sales WHERE day = (SELECT max(day) FROM sales)", 1e6 / 1461.0),
        ("SELECT * FROM sales TABLESAMPLE (5 PERCENT)", 5e4),
        ("SELECT * FROM sales JOIN shops USING (shop) WHERE city = 'Bonn'", 8e5 / 10.0),
        ("SELECT * FROM sales LEFT JOIN shops USING (shop)", 1e6),
        ("SELECT * FROM shops LEFT ANTI JOIN sales USING (shop)", 100.0),
        ("SELECT * FROM sales a JOIN sales b USING (shop)", 305_000f64.powi(2) + 99.0 * 5000f64.powi(2)),
        ("SELECT shop, stars FROM sales GROUP BY 1, 2", 101.0 * 5.0),
        ("SELECT DISTINCT year(day), month(day) FROM sales", 48.0),
        ("SELECT DISTINCT shop, city FROM shops", 200.0),
        (
            "SELECT * FROM (SELECT row_number() OVER (PARTITION BY day ORDER BY id) AS n FROM sales) WHERE n <= 3",
            3.0 * 1461.0,
        ),
    ] {
        let answer = server.estimate(&json!({ "sql": sql, "tables": tables() }));
        assert!(q_error(rows_of(&answer), expected) < 1.02, "{sql}: {}, not {expected}", answer["rows"]);
        assert_eq!(finding(&answer, "missing_statistics"), None, "{sql}");
    }
}

#[test]
fn a_guess_is_named_and_widens_the_interval() {
    let server = Server::start();
    let sql = "SELECT * FROM sales JOIN shops USING (shop)";
    let mut vague = tables();
    vague["sales"]["columns"][1] = json!({ "name": "shop", "type": "int" });
    vague["shops"].as_object_mut().unwrap().remove("rows");
    let [known, guessed] = [tables(), vague].map(|tables| server.estimate(&json!({ "sql": sql, "tables": tables })));

    let messages: Vec<&Value> =
        guessed["findings"].as_array().unwrap().iter().map(|finding| &finding["message"]).collect();
    assert!(
        messages.contains(&&json!("for `sales`, these are guessed: the distinct values of `shop`")),
        "{messages:?}"
    );
    assert!(messages.contains(&&json!("for `shops`, these are guessed: its rows")), "{messages:?}");

    assert!(interval(&guessed) > interval(&known));
}

#[test]
fn an_unknown_function_gets_a_stated_guess() {
    let sql = "SELECT my.score(id).value, _metadata.file_path, geo_mean(DISTINCT stars) OVER () FROM sales WHERE is_fraud(id, shop)";
    let answer = Server::start().estimate(&json!({ "sql": sql, "tables": tables() }));
    assert_eq!(rows_of(&answer), 333_333.0);
    let message = finding(&answer, "unknown_function").unwrap()["message"].as_str().unwrap();
    assert!(message.starts_with("`is_fraud` is not a built-in function"), "{message}");
}

#[test]
fn a_hint_that_names_nothing_is_reported() {
    let sql = "SELECT /*+ BROADCAST(shops) */ * FROM sales JOIN shops s USING (shop)";
    let answer = Server::start().estimate(&json!({ "sql": sql, "tables": tables() }));
    assert_eq!(
        finding(&answer, "ignored_hint").unwrap()["message"],
        "a hint is ignored: no table in this FROM is called `shops`"
    );
}

#[test]
fn unread_columns_are_not_counted() {
    let sql = "SELECT stars FROM (SELECT *, repeat('x', 100) AS padding FROM sales) WHERE id <= 1000";
    let answer = Server::start().estimate(&json!({ "sql": sql, "tables": tables(), "model": "classic" }));
    assert_eq!((&answer["rows"], &answer["output_bytes"]), (&json!(1000), &json!(4000)));
}

#[test]
fn a_sequence_is_as_long_as_its_bounds_say_or_else_unknown() {
    let server = Server::start();
    let estimate = |sql: &str, n: serde_json::Value| {
        let day = json!({"name": "day", "type": "date", "min": "2020-01-01", "max": "2024-12-31"});
        server.estimate(&json!({"sql": sql, "tables": {"t": {"rows": 1000, "columns": [n, day]}}}))
    };
    let ranged = json!({"name": "n", "type": "int", "min": 0, "max": 10_000});
    for (sql, rows) in [
        ("SELECT explode(sequence(0, n)) FROM t", 5_001_000.0),
        ("SELECT explode(sequence(day, date_add(day, 1999))) FROM t", 2_000_000.0),
        ("SELECT * FROM (SELECT explode(sequence(1, 10000)) AS i FROM t) WHERE i <= 100", 100_000.0),
        ("SELECT DISTINCT i FROM t LATERAL VIEW explode(sequence(1, 10000)) AS i", 10_000.0),
    ] {
        let answer = estimate(sql, ranged.clone());
        assert!(super::q_error(super::rows_of(&answer), rows) < 1.02, "{sql}: {}", answer["rows"]);
    }
    let answer = estimate("SELECT explode(sequence(0, n)) FROM t", json!({"name": "n", "type": "int"}));
    assert!(answer["verdict"] == "unknown" && super::finding(&answer, "unknown_array_size").is_some(), "{answer}");
}
