//! Uploaded tables at other sizes. The true counts follow from how the tables are made.

use serde_json::{Value, json};

use super::rows_of;
use crate::harness::Server;

const CUSTOMERS: f64 = 300.0;
const ORDERS: f64 = 3000.0;
const ITEMS: f64 = 9000.0;

/// Two thirds of the customers have 15 orders each, and each order has 3 items. Orders of `gold` customers are `big`.
fn shop() -> Server {
    let server = Server::start();
    let csv = |header: &str, rows: f64, row: &dyn Fn(u32) -> String| {
        (0..rows as u32).fold(format!("{header}\n"), |text, id| text + &row(id) + "\n")
    };
    let pick = |id: u32, rare, usual| if id.is_multiple_of(10) { rare } else { usual };
    server.upload("customers", csv("id,tier", CUSTOMERS, &|id| format!("{id},{}", pick(id, "gold", "plain"))));
    let order = |id| format!("{id},{},{}", id % 200, pick(id, "big", "small"));
    server.upload("orders", csv("id,customer,size", ORDERS, &order));
    server.upload("items", csv("order_id,line", ITEMS, &|id| format!("{},{}", id / 3, id % 3)));
    server.upload("returns", csv("order_id,line", 3.0 * ITEMS, &|id| format!("{},{}", id / 9, id % 3)));
    server
}

fn sizes([customers, orders, items]: [f64; 3]) -> Value {
    json!({
        "customers": {"rows": CUSTOMERS * customers}, "orders": {"rows": ORDERS * orders}, "items": {"rows": ITEMS * items}
    })
}

#[track_caller]
fn assert_rows(server: &Server, tables: &Value, sql: &str, expected: f64) {
    let found = rows_of(&server.estimate(&json!({"sql": sql, "tables": tables})));
    assert!((0.7..1.4).contains(&(found / expected)), "{found} rows, not {expected}: {sql} with {tables}");
}

#[test]
fn each_row_keeps_its_one_parent_whichever_tables_are_scaled() {
    let server = shop();
    let factors = [1.0, 1000.0, 0.2];
    for factors in factors.into_iter().flat_map(|a| factors.into_iter().flat_map(move |b| factors.map(|c| [a, b, c]))) {
        let (tables, orders, items) = (sizes(factors), ORDERS * factors[1], ITEMS * factors[2]);
        for (from, expected) in [
            ("orders o JOIN customers c ON o.customer = c.id", orders),
            ("orders o LEFT JOIN customers c ON o.customer = c.id", orders),
            ("orders o JOIN items i ON i.order_id = o.id", items),
            ("customers c JOIN orders o ON o.customer = c.id JOIN items i ON i.order_id = o.id", items),
            ("orders a JOIN orders b ON a.id = b.id", orders),
            ("returns r JOIN items i ON r.order_id = i.order_id AND r.line = i.line", 3.0 * ITEMS),
        ] {
            assert_rows(&server, &tables, &format!("SELECT * FROM {from}"), expected);
        }
    }
}

#[test]
fn a_patch_scales_a_table_as_a_request_does() {
    let server = shop();
    let size = server.get("/v1/tables/orders").ok()["size_bytes"].as_f64().unwrap();
    let sql = "SELECT * FROM orders o JOIN customers c ON o.customer = c.id";
    server.patch("/v1/tables/customers", &json!({"rows": CUSTOMERS * 1000.0})).ok();
    assert_rows(&server, &json!({}), sql, ORDERS);
    let orders = server.patch("/v1/tables/orders", &json!({"rows": ORDERS * 1000.0})).ok();
    assert_rows(&server, &json!({}), sql, ORDERS * 1000.0);
    assert_eq!(orders["size_bytes"].as_f64(), Some(size * 1000.0));
    assert_rows(&server, &json!({"orders": {"rows": ORDERS * 10.0}}), sql, ORDERS * 10.0);
}

#[test]
fn the_first_rows_of_two_tables_do_not_make_their_key_join_quadratic() {
    let server = Server::start();
    for (table, total_rows, rows_a_key) in [("orders", "1e6", 1), ("items", "3e6", 3)] {
        let rows: String = (0..600 * rows_a_key).map(|row| format!("{},x\n", row / rows_a_key)).collect();
        let path = format!("/v1/tables/{table}/data?total_rows={total_rows}");
        server.send("PUT", &path, &[], format!("id,note\n{rows}")).ok();
    }
    assert_rows(&server, &json!({}), "SELECT * FROM orders JOIN items USING (id)", 3e6);
}

#[test]
fn keys_stay_keys_and_categories_stay_categories() {
    let (server, tables) = (shop(), sizes([1000.0; 3]));
    for (sql, expected) in [
        ("SELECT * FROM orders WHERE id = 7", 1.0),
        ("SELECT * FROM items WHERE order_id = 7", 3.0),
        ("SELECT order_id FROM items GROUP BY order_id", 3e6),
        ("SELECT size FROM orders GROUP BY size", 2.0),
        ("SELECT * FROM customers WHERE id IN (SELECT customer FROM orders)", 2e5),
        ("SELECT c.id FROM customers c JOIN orders o ON o.customer = c.id GROUP BY c.id", 2e5),
        ("SELECT * FROM customers c JOIN orders o ON o.customer = c.id WHERE tier = 'gold' AND size = 'big'", 3e5),
        ("SELECT * FROM orders a JOIN orders b ON a.size = b.size", 0.82 * 9e12),
    ] {
        assert_rows(&server, &tables, sql, expected);
    }
}
