//! Joins and groups on a seeded star schema, from uploads, from declared statistics and from a mix of both.
//!
//! SQLite counts the true rows.

use std::fmt::Write;

use chrono::{Datelike, Days, NaiveDate};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use super::{q_error, rows_of};
use crate::harness::Server;

/// The calendar starts in 1950, and so is sampled. Sales cover three of its years.
const CALENDAR_DAYS: u64 = 33_000;
const ORDERS: i64 = 8_000;
const LINES_PER_ORDER: i64 = 5;
const CUSTOMERS: i64 = 3_000;
const ITEMS: i64 = 1_200;
const DIMENSIONS: [&str; 3] = ["days", "items", "customers"];

/// Each table is in the databases `uploaded` and `declared`. In `mixed`, only the dimensions are uploaded.
struct Warehouse {
    server: Server,
    sqlite: SqliteConnection,
}

impl Warehouse {
    async fn start() -> Self {
        let sqlite = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        let (mut warehouse, mut random) = (Self { server: Server::start(), sqlite }, Random::seed_from_u64(3));
        let first_day = NaiveDate::from_ymd_opt(1950, 1, 1).unwrap();
        let key_of = |day: NaiveDate| i64::from(day.year()) * 10_000 + i64::from(day.month() * 100 + day.day());
        let days = first_day.iter_days().take(CALENDAR_DAYS as usize).map(|day| {
            let (year, month) = (i64::from(day.year()), i64::from(day.month()));
            vec![key_of(day), year, month, (year - 1950) * 12 + month, year * 100 + month]
        });
        warehouse.create("days", "day_key,year,month,month_number,year_month", days.collect()).await;
        let items = (1..=ITEMS).map(|item| vec![item, item % 60, item % 60 / 6, item * 7 % 100]);
        warehouse.create("items", "item_key,class,category,price", items.collect()).await;
        let customers = (1..=CUSTOMERS).map(|customer| vec![customer, customer + 500_000, customer % 20]);
        warehouse.create("customers", "customer_key,card,region", customers.collect()).await;

        let (mut sales, mut returns) = (Vec::new(), Vec::new());
        for ticket in 1..=ORDERS {
            let mut day = NaiveDate::from_ymd_opt(2021, 1, 1).unwrap() + Days::new(random.random_range(0..1095));
            // A sixth of the orders move to December.
            day = day.with_month(12).filter(|_| ticket % 6 == 0).unwrap_or(day);
            let (customer, first_item) = (random.random_range(1..=CUSTOMERS), random.random_range(0..ITEMS));
            for line in 0..LINES_PER_ORDER {
                let item = (first_item + line * 211) % ITEMS + 1;
                sales.push(vec![ticket, item, key_of(day), customer]);
                returns.extend(random.random_bool(0.1).then(|| vec![ticket, item]));
            }
        }
        warehouse.create("sales", "ticket,item,day,customer", sales).await;
        warehouse.create("returns", "returned_ticket,returned_item", returns).await;
        warehouse
    }

    async fn create(&mut self, table: &str, columns: &str, rows: Vec<Vec<i64>>) {
        let (mut csv, mut values) = (format!("{columns}\n"), Vec::new());
        for row in rows {
            let cells = row.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
            writeln!(csv, "{cells}").unwrap();
            values.push(format!("({cells})"));
        }
        self.server.upload(&format!("uploaded.{table}"), &csv);
        let statistics = self.server.get(&format!("/v1/tables/uploaded.{table}")).ok();
        self.server.put(&format!("/v1/tables/declared.{table}"), &statistics).ok();
        if DIMENSIONS.contains(&table) {
            self.server.upload(&format!("mixed.{table}"), &csv);
        } else {
            self.server.put(&format!("/v1/tables/mixed.{table}"), &statistics).ok();
        }
        let script = format!("CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES {}", values.join(","));
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut self.sqlite).await.unwrap();
    }

    /// The estimates in `databases` that miss the true count by more than `factor`.
    async fn misses(&mut self, databases: &[&str], factor: f64, queries: &[String]) -> Vec<String> {
        let mut misses = Vec::new();
        for sql in queries {
            let count = sqlx::query_scalar::<_, i64>(AssertSqlSafe(format!("SELECT count(*) FROM ({sql})")));
            let truth = count.fetch_one(&mut self.sqlite).await.expect(sql) as f64;
            for database in databases {
                let estimate = rows_of(&self.server.estimate(&json!({"sql": sql, "database": database})));
                let miss = || format!("{database}: {estimate}, truly {truth}: {sql}");
                misses.extend((q_error(estimate, truth) > factor).then(miss));
            }
        }
        misses
    }
}

#[tokio::test]
async fn star_joins_are_right_from_uploads_declarations_and_both() {
    let mut warehouse = Warehouse::start().await;
    let dated = |condition: &str| format!("SELECT 1 FROM sales JOIN days ON day = day_key WHERE {condition}");
    let returned = "returns ON ticket = returned_ticket AND item = returned_item";
    let for_all = [
        dated("year = 2022"),
        dated("year IN (2021, 2023)"),
        dated("year >= 2023"),
        dated("year = 2022 AND month = 3"),
        dated("month_number BETWEEN 860 AND 871"),
        dated("year_month BETWEEN 202204 AND 202303"),
        dated("year = 2022 AND month_number BETWEEN 870 AND 890"),
        dated("day_key BETWEEN 20211001 AND 20220228"),
        dated("year = 2022 OR (year = 2023 AND month = 1)"),
        "SELECT 1 FROM sales WHERE day IN (SELECT day_key FROM days WHERE year = 2021)".to_owned(),
        "SELECT 1 FROM days LEFT JOIN sales ON day = day_key WHERE year BETWEEN 2020 AND 2021".to_owned(),
        "SELECT DISTINCT year, month FROM sales JOIN days ON day = day_key".to_owned(),
        format!("SELECT 1 FROM sales JOIN {returned}"),
        format!("SELECT 1 FROM sales LEFT JOIN {returned} WHERE returned_ticket IS NULL"),
        format!(
            "SELECT 1 FROM sales JOIN {returned} JOIN items ON item = item_key JOIN days ON day = day_key \
             JOIN customers ON customer = customer_key WHERE year = 2022 AND price < 50 AND region < 10"
        ),
        "SELECT DISTINCT card, region FROM sales JOIN customers ON customer = customer_key".to_owned(),
        "SELECT 1 FROM items a JOIN customers b ON customer_key >= item_key AND customer_key < item_key + 3".to_owned(),
        "SELECT 1 FROM items a JOIN customers b ON customer_key - item_key BETWEEN 0 AND 9".to_owned(),
    ];
    let mut misses = warehouse.misses(&["uploaded", "declared", "mixed"], 1.5, &for_all).await;
    // Only a dimension's rows show which keys December has, and that a class has one category.
    let with_rows = [
        dated("year = 2022 AND month = 12"),
        "SELECT DISTINCT class, category FROM sales JOIN items ON item = item_key".to_owned(),
    ];
    misses.extend(warehouse.misses(&["uploaded", "mixed"], 1.5, &with_rows).await);
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

/// The sizes are those of an order's lines in Parquet: about 3 bits a row for a column in runs, else over its entropy.
#[test]
fn the_lines_of_an_order_share_the_columns_that_are_stored_in_runs() {
    let column = |name: &str, distinct: f64, bits: f64| json!({"name": name, "type": "int", "distinct": distinct, "min": 1, "max": distinct, "size_bytes": bits * 1e8 / 8.0});
    let columns =
        [column("ticket", 1e7, 4.0), column("customer", 2e6, 4.0), column("day", 1e3, 2.0), column("item", 1e5, 20.0)];
    let (server, tables) = (Server::start(), json!({"sales": {"rows": 1e8, "columns": columns}}));
    for (sql, expected) in [
        ("SELECT DISTINCT customer, day FROM sales", 1e7),
        ("SELECT DISTINCT ticket, customer FROM sales WHERE day <= 10", 1e5),
        ("SELECT DISTINCT ticket FROM sales WHERE item <= 100", 1e5),
        ("SELECT DISTINCT customer, item FROM sales", 1e8),
    ] {
        let estimate = rows_of(&server.estimate(&json!({"sql": sql, "tables": tables})));
        assert!(q_error(estimate, expected) < 1.05, "{sql}: {estimate}");
    }
}

#[test]
fn set_operations_with_all_pair_their_duplicates_off() {
    let server = Server::start();
    server.upload("orders", (0..1000).fold("id,status\n".to_owned(), |csv, id| csv + &format!("{id},{}\n", id % 4)));
    server.put("/v1/tables/declared", &server.get("/v1/tables/orders").ok()).ok();
    for table in ["orders", "declared"] {
        for (sql, expected) in [
            ("SELECT status FROM t EXCEPT ALL SELECT status FROM t WHERE id < 100", 900.0),
            ("SELECT status FROM t INTERSECT ALL SELECT status FROM t WHERE id < 100", 100.0),
            ("SELECT status FROM t WHERE id < 400 EXCEPT ALL SELECT status FROM t WHERE status = 1", 300.0),
            ("SELECT id FROM t EXCEPT ALL SELECT id FROM t WHERE status = 1", 750.0),
            ("SELECT 1 FROM t HAVING true", 1.0),
        ] {
            let sql = format!("WITH t AS (SELECT * FROM {table}) {sql}");
            let estimate = rows_of(&server.estimate(&json!({ "sql": sql })));
            assert!(q_error(estimate, expected) < 1.05, "{sql}: {estimate}");
        }
    }
}
