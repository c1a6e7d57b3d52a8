//! Estimates of ML jobs, and what observations teach them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Server, project_file};
use crate::sql::interval;

const ALGORITHMS: [&str; 7] = [
    "logistic_regression",
    "linear_regression",
    "decision_tree",
    "random_forest",
    "gradient_boosting",
    "naive_bayes",
    "kmeans",
];

fn job(algorithm: &str, rows: u64, features: u64, params: Value) -> Value {
    json!({"algorithm": algorithm, "rows": rows, "features": features, "params": params})
}

/// Sizes that are spread out and unrelated to one another.
fn size(n: u64) -> (u64, u64) {
    (20_000 + 37_000 * (n * 7 % 11), 10 + 9 * (n * 5 % 7))
}

fn estimate(server: &Server, cluster: impl Into<Value>, ml: &Value) -> Value {
    server.post("/v1/estimates/ml", &json!({"ml": ml, "cluster": cluster.into()})).ok()
}

fn python_seconds(server: &Server, cluster: &str, ml: &Value) -> f64 {
    number(&estimate(server, cluster, ml)["platforms"]["python"]["seconds"])
}

fn observe_python(server: &Server, cluster: &str, runs: impl IntoIterator<Item = (Value, f64)>) {
    let observation = |(ml, seconds)| json!({"ml": ml, "platform": "python", "seconds": seconds});
    let observations: Vec<Value> = runs.into_iter().map(observation).collect();
    server.post(&format!("/v1/clusters/{cluster}/observations"), &json!({"observations": observations})).ok();
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

#[track_caller]
fn assert_within(factor: f64, value: f64, expected: f64) {
    assert!((value / expected).ln().abs() <= factor.ln(), "{value} is not within {factor} times {expected}");
}

#[test]
fn with_no_history_more_data_takes_longer_and_more_nodes_help_only_spark() {
    let server = Server::start();
    for algorithm in ALGORITHMS {
        let on = |nodes: u32, rows, phase: &str| {
            let ml = json!({"algorithm": algorithm, "rows": rows, "features": 50, "phase": phase});
            estimate(&server, json!({"nodes": nodes}), &ml)
        };
        let (small, large, wide) = (on(1, 1000, "fit"), on(1, 2_000_000, "fit"), on(20, 2_000_000, "fit"));
        let applied = on(1, 2_000_000, "predict");
        let figure = |answer: &Value, platform: &str, name: &str| number(&answer["platforms"][platform][name]);
        for platform in ["python", "spark"] {
            assert!(figure(&small, platform, "seconds") < figure(&large, platform, "seconds"), "{algorithm}");
            assert!(figure(&applied, platform, "seconds") < figure(&large, platform, "seconds"), "{algorithm}");
            assert!(figure(&large, platform, "memory_bytes") > 2e6 * 50.0 * 8.0, "{algorithm}");
        }
        assert_eq!([&small["platform"], &small["verdict"]], ["python", "fits"]);
        assert!(figure(&wide, "spark", "seconds") < figure(&large, "spark", "seconds"));
        assert_eq!(wide["platforms"]["python"], large["platforms"]["python"]);
    }
}

#[test]
fn the_faster_platform_is_passed_over_if_the_job_does_not_fit_it() {
    let (server, ml) = (Server::start(), job("kmeans", 1_000_000, 100, json!({"n_clusters": 10, "maxIter": 10})));
    let roomy = estimate(&server, json!({}), &ml);
    assert_eq!((&roomy["platform"], &roomy["findings"]), (&json!("python"), &json!([])));
    let tight = estimate(&server, json!({"python_memory_bytes": "1g"}), &ml);
    assert_eq!(
        [&tight["platform"], &tight["verdict"], &tight["platforms"]["python"]["verdict"]],
        ["spark", "fits", "fails"]
    );
    let spilling = estimate(&server, json!({"python_memory_bytes": "1g", "executor_memory_bytes": "1g"}), &ml);
    assert_eq!([&spilling["verdict"], &spilling["findings"][0]["code"]], ["slow", "ml_cache_spill"]);
    assert!(number(&spilling["platforms"]["spark"]["seconds"]) > number(&tight["platforms"]["spark"]["seconds"]));
}

/// The timings are made three times longer, so that the default coefficients cannot pass for learning.
#[test]
fn real_timings_teach_a_slower_machine_and_its_intervals_hold() {
    let text = fs::read_to_string(project_file("bench/ml-timings.jsonl")).unwrap();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let runs = |sets: &'static [&str]| {
        let cases = cases.iter().filter(move |case| sets.iter().any(|set| case["set"] == *set));
        cases.flat_map(|case| ["python", "spark"].map(|on| (&case["ml"], on, 3.0 * number(&case["seconds"][on]))))
    };
    let server = Server::start();
    server.put("/v1/clusters/slow", &json!({"cores_per_node": 2})).ok();
    let observation = |(ml, platform, seconds)| json!({"ml": ml, "platform": platform, "seconds": seconds});
    let observations: Vec<Value> = runs(&["fit"]).map(observation).collect();
    server.post("/v1/clusters/slow/observations", &json!({"observations": observations})).ok();

    let (mut count, mut error, mut inside) = (0.0, 0.0, 0.0);
    for (ml, platform, seconds) in runs(&["inside", "beyond"]) {
        let time = &estimate(&server, "slow", ml)["platforms"][platform];
        count += 1.0;
        error += (number(&time["seconds"]) / seconds - 1.0).abs();
        inside += f64::from((number(&time["seconds_low"])..number(&time["seconds_high"])).contains(&seconds));
    }
    assert!(error / count < 0.28, "mean error {}", error / count);
    assert!((0.68..0.92).contains(&(inside / count)), "{inside} of {count} inside their interval");
}

#[test]
fn a_new_cluster_and_an_unseen_algorithm_start_from_the_others_despite_an_absurd_run() {
    let server = Server::start();
    for cluster in ["old", "new"] {
        server.put(&format!("/v1/clusters/{cluster}"), &json!({})).ok();
    }
    let bayes = |n| job("naive_bayes", size(n).0, size(n).1, json!({}));
    let unseen = job("linear_regression", 300_000, 40, json!({}));
    let cold = [&bayes(20), &unseen].map(|ml| python_seconds(&server, "old", ml));
    let mut runs: Vec<_> = (0..10).map(|n| (bayes(n), 5.0 * python_seconds(&server, "old", &bayes(n)))).collect();
    runs[8].1 *= 1000.0;
    observe_python(&server, "old", runs);

    for cluster in ["old", "new"] {
        assert_within(1.15, python_seconds(&server, cluster, &bayes(20)), 5.0 * cold[0]);
        assert_within(1.25, python_seconds(&server, cluster, &unseen), 5.0 * cold[1]);
    }
    assert_eq!(estimate(&server, "new", &unseen)["platforms"]["python"]["evidence"]["source"], "other_clusters");

    // The new cluster's own runs then win.
    let own: Vec<_> = (0..10).map(|n| (bayes(n), python_seconds(&server, "new", &bayes(n)) / 5.0)).collect();
    observe_python(&server, "new", own);
    assert_within(1.15, python_seconds(&server, "new", &bayes(20)), cold[0]);
}

#[test]
fn a_first_run_sets_its_own_job_and_neither_rescales_the_others_nor_narrows_their_intervals() {
    let bayes = |n| job("naive_bayes", size(n).0, size(n).1, json!({}));
    let others = [bayes(20), job("linear_regression", 300_000, 40, json!({}))];
    for slowdown in [0.1, 0.5, 3.0, 10.0] {
        let server = Server::start();
        let on_python = |ml: &Value| estimate(&server, "default", ml)["platforms"]["python"].take();
        let (cold, seconds) = (others.each_ref().map(on_python), python_seconds(&server, "default", &bayes(0)));
        observe_python(&server, "default", [(bayes(0), seconds * slowdown)]);

        assert_within(1.15, python_seconds(&server, "default", &bayes(0)), seconds * slowdown);
        for (before, after) in cold.iter().zip(others.each_ref().map(on_python)) {
            assert_within(1.5, number(&after["seconds"]), number(&before["seconds"]));
            assert!(interval(&after) > interval(before) * 0.999, "{slowdown}: {before}, then {after}");
        }
    }
}

#[test]
fn an_unknown_algorithm_is_learned_well_enough_to_go_beyond_its_runs() {
    let server = Server::start();
    let svm = |rows: u64, features: u64, epochs: u64, seed: u64| {
        let seconds = 2e-12 * (rows as f64).powi(2) * (features * epochs) as f64;
        (job("kernel_svm", rows, features, json!({"epochs": epochs, "seed": seed, "kernel": "rbf"})), seconds)
    };
    let (far, truth) = svm(2_000_000, 150, 40, 1);
    let cold = estimate(&server, "default", &far);
    assert_eq!([&cold["verdict"], &cold["findings"][0]["code"]], ["unknown", "unknown_algorithm"]);

    let noisy = |n: u64| {
        let (ml, seconds) = svm(size(n).0, size(n).1, 1 + n % 5, 1 + n * n % 13);
        (ml, seconds * [0.95, 1.0, 1.05][n as usize % 3])
    };
    observe_python(&server, "default", (0..16).map(noisy));
    assert_within(1.3, python_seconds(&server, "default", &far), truth);
}

#[test]
fn the_trees_learn_a_parameter_that_no_formula_reads() {
    let server = Server::start();
    let fit =
        |n: u64, solver| job("logistic_regression", size(n).0, size(n).1, json!({"max_iter": 50, "solver": solver}));
    let truth =
        |n, solver| python_seconds(&server, "default", &fit(n, solver)) * if solver == "saga" { 3.0 } else { 1.0 };
    let expected = ["lbfgs", "saga"].map(|solver| (solver, truth(70, solver)));
    let solver = |n: u64| if n % 3 == 1 { "saga" } else { "lbfgs" };
    let runs: Vec<_> = (0..60).map(|n| (fit(n, solver(n)), truth(n, solver(n)))).collect();
    observe_python(&server, "default", runs);
    for (solver, seconds) in expected {
        assert_within(1.25, python_seconds(&server, "default", &fit(70, solver)), seconds);
    }
}

#[test]
fn wrong_jobs_are_refused_and_huge_ones_stay_finite() {
    let server = Server::start();
    for (ml, code, pointer) in [
        (json!({"algorithm": "kmeans", "rows": 10}), "missing_field", "/ml/features"),
        (job("kmeans", 0, 1, json!({})), "invalid_value", "/ml/rows"),
        (job(" ", 1, 1, json!({})), "invalid_value", "/ml/algorithm"),
        (job("kmeans", 1, 1, json!({"k": -3})), "invalid_value", "/ml/params/k"),
        (job("kmeans", 1, 1, json!({"max_iter": "many"})), "invalid_value", "/ml/params/max_iter"),
    ] {
        assert_eq!(server.post("/v1/estimates/ml", &json!({"ml": ml})).problem(422, code)["pointer"], pointer);
    }
    let params = json!({"trees": 1e9, "max_depth": 1e9, "k": 1e9, "max_iter": 1e9, "other": 1e308});
    let huge = ALGORITHMS.map(|algorithm| job(algorithm, 9_000_000_000_000_000_000, u32::MAX.into(), params.clone()));
    observe_python(&server, "default", huge.iter().map(|ml| (ml.clone(), 1e-6)));
    for ml in huge {
        let spark = &estimate(&server, "default", &ml)["platforms"]["spark"];
        assert!(number(&spark["seconds_low"]) > 0.0 && python_seconds(&server, "default", &ml) > 0.0);
    }
}

#[test]
fn what_was_never_measured_is_not_claimed() {
    let server = Server::start();
    let estimate = |features: u32, phase: &str, nodes: u32| {
        let ml = json!({"algorithm": "naive_bayes", "rows": 1e6, "features": features, "phase": phase});
        server.post("/v1/estimates/ml", &json!({"ml": ml, "cluster": {"nodes": nodes}})).ok()
    };
    let hashed_text = estimate(262_144, "fit", 1);
    assert_eq!([&hashed_text["verdict"], &hashed_text["platforms"]["python"]["verdict"]], ["unknown", "unknown"]);

    let width = |answer: Value| {
        let spark = &answer["platforms"]["spark"];
        spark["seconds_high"].as_f64().unwrap() / spark["seconds_low"].as_f64().unwrap()
    };
    let measured = width(estimate(20, "fit", 1));
    assert!(width(estimate(20, "predict", 1)) > 1.3 * measured && width(estimate(20, "fit", 100)) > 1.3 * measured);
}
