//! What observed runs of SQL teach a cluster. The "real" cluster here is the defaults, slowed in ways that we choose.

use serde_json::{Value, json};

use crate::harness::Server;
use crate::sql::interval;

struct School(Server);

impl School {
    fn open() -> Self {
        let school = Self(Server::start());
        school.declare(1e8);
        for cluster in ["taught", "fresh"] {
            school.0.put(&format!("/v1/clusters/{cluster}"), &json!({"nodes": 2})).ok();
        }
        school
    }

    /// Declares `t`, with the columns `c0` to `c59`.
    fn declare(&self, rows: f64) {
        let column =
            |n: u32| json!({"name": format!("c{n}"), "type": "bigint", "distinct": 1000, "min": 0, "max": 999});
        let columns: Vec<Value> = (0..60).map(column).collect();
        self.0.put("/v1/tables/t", &json!({"rows": rows, "size_bytes": rows * 100.0, "columns": columns})).ok();
    }

    fn answer(&self, sql: &str) -> Value {
        self.0.estimate(&json!({"sql": sql, "cluster": "taught"}))
    }

    fn default_seconds(&self, sql: &str) -> f64 {
        self.0.estimate(&json!({"sql": sql, "cluster": "fresh"}))["seconds"].as_f64().unwrap()
    }

    /// Reports that each query took so many times what the defaults say.
    fn teach(&self, queries: impl IntoIterator<Item = String>, slowdown: f64) {
        let run = |(sql, n): (String, u32)| {
            let noise = 1.0 + f64::from(n * 7 % 5) * 0.03 - 0.03;
            json!({"seconds": self.default_seconds(&sql) * slowdown * noise, "sql": sql})
        };
        let observations: Vec<Value> = queries.into_iter().zip(3..).map(run).collect();
        self.0.post("/v1/clusters/taught/observations", &json!({"observations": observations})).ok();
    }

    #[track_caller]
    fn expect_slowdown(&self, sql: &str, expected: f64) {
        let slowdown = self.answer(sql)["seconds"].as_f64().unwrap() / self.default_seconds(sql);
        assert!((slowdown / expected - 1.0).abs() < 0.15, "{sql}: {slowdown}, not {expected}");
    }
}

fn grouping(n: u32) -> String {
    format!("SELECT c{n}, count(*) FROM t WHERE c59 < {} GROUP BY 1", 100 + n % 10 * 80)
}

fn sorting(n: u32) -> String {
    format!("SELECT c{n}, c58 FROM t WHERE c59 < {} ORDER BY 1", 100 + n % 10 * 80)
}

#[test]
fn ten_runs_teach_other_queries_and_an_absurd_one_does_no_harm() {
    let mut school = School::open();
    let cold = school.answer(&grouping(50));
    assert_eq!(cold["evidence"], json!({"source": "defaults", "runs": 0}));

    school.teach((0..5).map(grouping).chain((0..5).map(sorting)), 2.5);
    school.expect_slowdown(&grouping(50), 2.5);
    assert!(interval(&school.answer(&grouping(50))) < interval(&cold) / 1.5);

    school.teach([grouping(20), sorting(0)], 1000.0);
    for sql in [grouping(50), grouping(20), sorting(0)] {
        school.expect_slowdown(&sql, 2.5);
    }
    let learned = school.answer(&grouping(50));
    assert_eq!(learned["evidence"], json!({"source": "cluster", "runs": 12}));
    school.0.restart();
    assert_eq!(school.answer(&grouping(50)), learned);
}

#[test]
fn a_first_run_sets_its_own_query_and_only_nudges_the_others() {
    for slowdown in [0.2, 1.5, 3.0, 8.0] {
        let school = School::open();
        school.teach([grouping(0)], slowdown);
        school.expect_slowdown(&grouping(0), slowdown);
        let moved = school.answer(&sorting(1))["seconds"].as_f64().unwrap() / school.default_seconds(&sorting(1));
        assert!((0.75..1.33).contains(&moved) && (moved > 1.0) == (slowdown > 1.0), "{slowdown}: {moved}");

        school.teach((1..4).map(grouping), slowdown);
        school.expect_slowdown(&grouping(9), slowdown);
    }
}

#[test]
fn runs_tell_kinds_of_work_apart() {
    let school = School::open();
    for n in 0..15 {
        school.teach([grouping(n)], 1.0);
        school.teach([sorting(n)], 2.0);
    }
    school.expect_slowdown(&grouping(35), 1.0);
    school.expect_slowdown(&sorting(35), 2.0);
}

#[test]
fn a_query_follows_its_own_runs_with_other_parameters_and_statistics() {
    let school = School::open();
    school.teach((0..10).map(grouping).chain((0..10).map(sorting)), 1.0);
    school.teach(["SELECT max(c1) FROM t WHERE c2 < 100 AND c3 IN (1, 2)".to_owned()], 4.0);

    school.declare(1e9);
    let again = "select MAX(c1) from t where c3 in (7) and c2 < 900";
    school.expect_slowdown(again, 4.0);
    assert_eq!(school.answer(again)["evidence"], json!({"source": "own_runs", "runs": 1}));
    school.expect_slowdown("SELECT max(c4) FROM t WHERE c2 < 100 AND c3 IN (1, 2)", 1.0);
}

#[test]
fn a_run_keeps_the_statistics_and_the_cluster_of_its_moment() {
    let school = School::open();
    school.teach((0..10).map(sorting), 2.0);
    school.declare(2e9);
    for cluster in ["taught", "fresh"] {
        school.0.put(&format!("/v1/clusters/{cluster}"), &json!({"nodes": 8})).ok();
    }
    school.teach([sorting(10)], 2.0);
    school.expect_slowdown(&sorting(30), 2.0);
    school.expect_slowdown(&sorting(0), 2.0);
}

#[test]
fn old_runs_give_way_when_the_cluster_slows_down() {
    let school = School::open();
    school.teach((0..25).map(grouping).chain((0..25).map(sorting)), 1.0);
    school.teach((30..34).map(grouping).chain((30..34).map(sorting)), 3.0);
    school.expect_slowdown(&grouping(40), 3.0);
    school.expect_slowdown(&sorting(0), 3.0);
}

#[test]
fn counted_rows_correct_a_guess() {
    let school = School::open();
    let sql = |least: u32| format!("SELECT c1 FROM t WHERE fraud_score(c2) > {least}");
    let run = json!({"sql": sql(5), "seconds": 60, "rows": 2000, "output_bytes": 32_000});
    school.0.post("/v1/clusters/taught/observations", &json!({"observations": [run]})).ok();
    school.declare(3e8);
    let answer = school.answer(&sql(6));
    assert_eq!((&answer["rows"], &answer["output_bytes"]), (&json!(6000), &json!(96_000)));
}

#[test]
fn the_reported_error_is_measured_out_of_sample() {
    let school = School::open();
    let accuracy = || school.0.get("/v1/clusters/taught/accuracy").ok()["sql"].clone();
    assert_eq!(accuracy(), json!({"observations": 0, "mean_error": null, "median_error": null}));

    let sql = grouping(0);
    let run = json!({"seconds": school.default_seconds(&sql) * 2.0, "sql": sql});
    school.0.post("/v1/clusters/taught/observations", &json!({"observations": [run]})).ok();
    assert!((accuracy()["mean_error"].as_f64().unwrap() - 0.5).abs() < 1e-6, "the defaults said half of it");

    school.teach((1..20).map(grouping), 2.0);
    assert!(accuracy()["mean_error"].as_f64().unwrap() < 0.08);
}

#[test]
fn a_run_whose_work_was_guessed_tells_only_of_its_own_query() {
    let school = School::open();
    school.0.put("/v1/tables/uncounted", &json!({})).ok();
    let scan =
        "FileScan parquet spark_catalog.default.t[c1#1L] Batched: true, Format: Parquet, ReadSchema: struct<c1:bigint>";
    let known = json!({"spark_plan": format!("== Physical Plan ==\n{scan}\n"), "cluster": "taught"});
    let unaffected = || [school.answer(&grouping(0)), school.0.estimate(&known)];
    let before = unaffected();
    let guesses: [(&str, &dyn Fn(u32) -> String); 4] = [
        ("spark_plan", &|_| format!("== Physical Plan ==\nMysteryExec\n+- {scan}\n")),
        ("sql", &|n| format!("SELECT c{n}, count(*) FROM uncounted GROUP BY 1")),
        ("sql", &|n| format!("SELECT geocode(c{n}) FROM t")),
        ("sql", &|n| format!("SELECT count(*) FROM t a JOIN t b ON hash(a.c{n}, a.c9) < hash(b.c8, b.c7)")),
    ];
    for (field, query) in guesses {
        let request = |n| json!({field: query(n), "cluster": "taught"});
        let seconds = |n| school.0.estimate(&request(n))["seconds"].as_f64().unwrap();
        let runs: Vec<Value> =
            (0..5).chain([0]).map(|n| json!({field: query(n), "seconds": 300.0 * seconds(n)})).collect();
        school.0.post("/v1/clusters/taught/observations", &json!({"observations": runs})).ok();
        assert_eq!(unaffected(), before, "{}", query(0));
        assert!((seconds(0) / runs[0]["seconds"].as_f64().unwrap() - 1.0).abs() < 0.01, "{}", query(0));
    }
}

#[test]
fn a_long_history_gives_the_same_answers_however_it_arrived_and_still_follows_a_slowdown() {
    let mut school = School::open();
    let queries: Vec<(String, f64)> = (0..12)
        .flat_map(|n| [grouping(n), sorting(n)])
        .map(|sql| (sql.clone(), school.default_seconds(&sql)))
        .collect();
    let post = |school: &School, runs: std::ops::Range<usize>, slowdown: f64| {
        let run = |index: usize| {
            let (sql, seconds) = &queries[index % queries.len()];
            json!({"sql": sql, "seconds": seconds * slowdown * (0.95 + (index * 37 % 101) as f64 / 1000.0)})
        };
        let observations: Vec<Value> = runs.map(run).collect();
        school.0.post("/v1/clusters/taught/observations", &json!({"observations": observations})).ok()
    };
    post(&school, 0..300, 1.0);
    let answers = |school: &School| {
        [school.answer(&grouping(40)), school.answer(&sorting(3)), school.0.get("/v1/clusters/taught/accuracy").ok()]
    };
    for (runs, slowdown) in [(300..312, 1.0), (312..318, 3.0)] {
        runs.for_each(|index| drop(post(&school, index..index + 1, slowdown)));
        let one_by_one = answers(&school);
        school.0.restart();
        assert_eq!(answers(&school), one_by_one);
        school.expect_slowdown(&grouping(40), slowdown);
    }
}

#[test]
fn a_run_corrects_no_query_that_differs_only_in_the_kind_of_an_operator() {
    let school = School::open();
    for (observed, other) in [
        ("SELECT DISTINCT c1 FROM t", "SELECT c1 FROM t ORDER BY c1"),
        ("SELECT c2, c3, count(*) FROM t GROUP BY c2, c3", "SELECT c2, c3, count(*) FROM t GROUP BY ROLLUP (c2, c3)"),
        ("SELECT count(*) FROM t GROUP BY CUBE (c4, c5)", "SELECT count(*) FROM t GROUP BY ROLLUP (c4, c5)"),
        ("SELECT c6 FROM t SORT BY c6", "SELECT c6 FROM t ORDER BY c6"),
    ] {
        let rows = school.answer(other)["rows"].clone();
        let run = json!({"sql": observed, "seconds": school.default_seconds(observed), "rows": 7});
        school.0.post("/v1/clusters/taught/observations", &json!({"observations": [run]})).ok();
        assert_eq!(school.answer(observed)["evidence"]["source"], "own_runs", "{observed}");
        assert_ne!(school.answer(other)["evidence"]["source"], "own_runs", "{other}");
        assert_eq!(school.answer(other)["rows"], rows, "{other}");
    }
}

#[test]
fn the_rows_of_a_task_are_forgotten_when_an_operator_of_its_query_changes() {
    let school = School::open();
    let rows = |sql: &str| {
        let workflow = json!({"name": "w", "cluster": "taught", "tasks": [{"id": "a", "sql": sql}]});
        school.0.post("/v1/workflows", &workflow).ok()["plan"]["steps"][0]["estimate"]["rows"].clone()
    };
    assert_eq!(rows("SELECT DISTINCT c1 FROM t"), 1000);
    let run = json!({"workflow_name": "w", "task": "a", "seconds": 5, "rows": 700});
    school.0.post("/v1/clusters/taught/observations", &json!({"observations": [run]})).ok();
    assert_eq!(rows("SELECT DISTINCT c1 FROM t"), 700);
    assert_eq!(rows("SELECT c1 FROM t ORDER BY c1"), 100_000_000);
}
