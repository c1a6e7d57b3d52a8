//! Golden files in `tests/golden`: each query, then its operators with estimated and true rows, stages and seconds.
//!
//! A change to an estimator is reviewed as their diff. `REWRITE=1 cargo test --test api golden` renews them. True rows
//! are real Spark's, and an estimate that misses them by a factor of 2 is marked `<==`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tpchgen::{csv, generators};

use crate::harness::{dagcast, output_of, project_file};
use crate::spark_plans::{printed, tpch_tables};
use crate::sql::{counted_queries, q_error, tpch_queries};

/// `lineitem` then has 120,000 rows, so that it is sampled and not kept whole.
const SMALL_SCALE: f64 = 0.02;

struct Case {
    title: String,
    request: Value,
    /// By an operator's kind and the tables below it, as in `join: lineitem orders`. The result's are under `query`.
    true_rows: BTreeMap<String, f64>,
}

#[test]
fn tpch_from_declared_statistics() {
    check("tpch-declared.txt", &tpch_cases("1", &tpch_tables()), &[]);
}

#[test]
fn tpch_from_uploaded_files() {
    let folder = tempfile::tempdir().unwrap();
    macro_rules! table {
        ($name:literal, $generator:ident, $format:ident) => {{
            let mut text = format!("{}\n", csv::$format::header());
            for row in generators::$generator::new(SMALL_SCALE, 1, 1).iter() {
                writeln!(text, "{}", csv::$format::new(row)).unwrap();
            }
            fs::write(folder.path().join($name), text).unwrap();
            format!("{}={}", $name, folder.path().join($name).display())
        }};
    }
    let tables = [
        table!("customer", CustomerGenerator, CustomerCsv),
        table!("lineitem", LineItemGenerator, LineItemCsv),
        table!("nation", NationGenerator, NationCsv),
        table!("orders", OrderGenerator, OrderCsv),
        table!("part", PartGenerator, PartCsv),
        table!("partsupp", PartSuppGenerator, PartSuppCsv),
        table!("region", RegionGenerator, RegionCsv),
        table!("supplier", SupplierGenerator, SupplierCsv),
    ];
    check("tpch-uploaded.txt", &tpch_cases(&SMALL_SCALE.to_string(), &json!({})), &tables);
}

/// With samples these estimates are exact, which `sql::against_spark` checks.
#[test]
fn counted_queries_without_samples() {
    let case = |(rows, sql): (f64, String)| Case {
        request: json!({"sql": sql}),
        title: sql,
        true_rows: [("query".to_owned(), rows)].into(),
    };
    check("counts.txt", &counted_queries().into_iter().map(case).collect::<Vec<_>>(), &shop("?keep_sample=false"));
}

#[test]
fn recorded_plans() {
    let plans = ["frames/", "jobs/", "tpch/"].into_iter().flat_map(printed);
    let cases = plans.filter(|plan| plan.label.ends_with("on 4.3, formatted")).map(|plan| Case {
        request: json!({"spark_plan": plan.text, "tables": if plan.label.starts_with("tpch") { tpch_tables() } else { json!({}) }}),
        true_rows: plan.case["rows"].as_f64().map(|rows| ("query".to_owned(), rows)).into_iter().collect(),
        title: plan.label,
    });
    check("plans.txt", &cases.collect::<Vec<_>>(), &shop(""));
}

fn shop(parameters: &str) -> [String; 2] {
    let folder = project_file("tests/spark");
    [("orders", "orders.csv"), ("customers", "customers.jsonl")]
        .map(|(name, file)| format!("{name}={}{parameters}", folder.join(file).display()))
}

fn tpch_cases(scale: &str, tables: &Value) -> Vec<Case> {
    let mut recorded: BTreeMap<String, Vec<_>> = serde_json::from_str(include_str!("../spark/tpch-rows.json")).unwrap();
    let case = |(sql, true_rows): (&str, _)| Case {
        title: sql.trim().to_owned(),
        request: json!({"sql": sql, "tables": tables}),
        true_rows,
    };
    tpch_queries().zip(recorded.remove(scale).unwrap()).map(case).collect()
}

#[track_caller]
fn check(file: &str, cases: &[Case], tables: &[String]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = dagcast();
    command.current_dir(folder.path()).arg("explain").args(tables.iter().flat_map(|table| ["--table", table]));
    for (index, case) in cases.iter().enumerate() {
        let (name, mut request) = (format!("{index}.json"), case.request.clone());
        request["as_of"] = "2025-06-01".into();
        fs::write(folder.path().join(&name), request.to_string()).unwrap();
        command.arg(name);
    }
    let output = output_of(&mut command);
    let trees: Vec<&str> = output.trim().split("\n\n").map(|block| block.split_once('\n').unwrap().1).collect();
    assert_eq!(trees.len(), cases.len());

    let entry = |(case, tree): (&Case, &str)| format!("{}\n----\n{}\n", case.title, with_true_rows(tree, case));
    let found = cases.iter().zip(trees).map(entry).collect::<Vec<_>>().join("\n");
    compare(&project_file("tests/golden").join(file), &found);
}

#[track_caller]
fn compare(path: &Path, found: &str) {
    if std::env::var_os("REWRITE").is_some() {
        fs::write(path, found).unwrap();
    }
    let expected = fs::read_to_string(path).unwrap();
    let difference = expected.lines().zip(found.lines()).zip(1..).find(|((expected, found), _)| expected != found);
    assert!(
        expected == found,
        "{path:?} differs, first at {difference:#?}\nRenew it with REWRITE=1, and read the diff"
    );
}

fn with_true_rows(tree: &str, case: &Case) -> String {
    let lines: Vec<&str> = tree.lines().collect();
    let depth = |line: &str| line.len() - line.trim_start().len();
    let annotated = |(index, line): (usize, &&str)| {
        let below = lines[index + 1..].iter().take_while(|other| depth(other) > depth(line));
        // A reused exchange hides the tables below it.
        if depth(line) > 0 && below.clone().any(|other| other.contains(" reused ")) {
            return None;
        }
        let mut tables: Vec<&str> =
            below.filter_map(|it| it.trim().strip_prefix("scan ")?.split([' ', ',']).next()).collect();
        tables.sort_unstable();
        let key = match line.trim().split(' ').next()? {
            "query" => "query".to_owned(),
            join if join.ends_with("_join") => format!("join: {}", tables.join(" ")),
            kind => format!("{kind}: {}", tables.join(" ")),
        };
        let truth = *case.true_rows.get(&key).filter(|_| !line.contains("drops null keys"))?;
        let (before, after) = line.split_once("rows=")?;
        let (rows, rest) = after.split_once(' ')?;
        let mark = if q_error(rows.replace(',', "").parse().ok()?, truth) >= 2.0 { "  <==" } else { "" };
        Some(format!("{before}rows={rows} true={truth} {rest}{mark}"))
    };
    let lines = lines.iter().enumerate().map(|it| annotated(it).unwrap_or_else(|| (*it.1).to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}
