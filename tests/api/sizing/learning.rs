//! Choosing a configuration from past measurements, of a system whose truth the test knows.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

/// Batches double what `count` can do.
fn capacity([split, count]: [u64; 2], batch: f64) -> f64 {
    (400.0 * split as f64).min(if batch > 1.0 { 300.0 } else { 150.0 } * count as f64)
}

/// Nothing is declared of the service times. The batch size matters, and the moon does not.
fn with_history(seed: u64, runs: usize, batches: &[f64]) -> Value {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let run = |_| {
        let (sizes, rate) =
            ([random.random_range(1..=10), random.random_range(1..=16)], random.random_range(500.0..4000.0));
        let batch = batches[random.random_range(0..batches.len())];
        let throughput = capacity(sizes, batch).min(rate) * random.random_range(0.98..1.02);
        json!({
            "topology": "t", "rate_per_s": rate, "workers": 2, "parallelism": {"split": sizes[0], "count": sizes[1]},
            "features": {"batch": batch, "moon": random.random_range(0..28)},
            "observed": {"throughput_per_s": throughput, "memory_mb": 500 + 100 * (sizes[0] + sizes[1])},
        })
    };
    let mut request = word_count(1700.0);
    request["history"] = (0..runs).map(run).collect();
    for index in [1, 2] {
        component(&mut request, index).as_object_mut().unwrap().remove("service_ms");
    }
    request
}

#[test]
fn the_choice_truly_meets_the_rate_with_hardly_an_executor_to_spare() {
    let server = Server::start();
    for seed in 0..4 {
        let answer = scale(&server, &with_history(seed, 40, &[1.0]));
        let (chosen, model) = (sizes(&answer), &answer["model"]);
        assert_eq!(model["kind"], "learned");
        // 5 and 12 are the fewest.
        assert!(capacity(chosen, 1.0) >= 1700.0 && chosen[0] + chosen[1] <= 19, "{chosen:?}");
        assert!(number(&model["holdout_error"]) < 0.05, "{model}");
        let memory = (500 + 100 * (chosen[0] + chosen[1])) as f64;
        assert!((number(&model["predicted"]["memory_mb"]) / memory - 1.0).abs() < 0.05, "{model}");
    }
}

#[test]
fn a_feature_that_matters_is_found_and_one_that_does_not_is_dropped() {
    let mut request = with_history(7, 160, &[1.0, 64.0]);
    let candidate = |split, count, batch| json!({"topology": "t", "workers": 2, "parallelism": {"split": split, "count": count}, "features": {"batch": batch}});
    request["candidates"] = json!([candidate(5, 6, 1), candidate(10, 16, 1), candidate(6, 8, 64), candidate(2, 8, 64)]);
    let answer = scale(&Server::start(), &request);
    assert_eq!(answer["model"]["features_used"], json!(["batch"]), "{}", answer["model"]);
    assert_eq!((sizes(&answer), &answer["model"]["features"]["batch"]), ([6, 8], &json!(64.0)));
}

#[test]
fn a_short_history_falls_back_on_queueing_and_says_so() {
    let mut request = word_count(1000.0);
    request["history"] = with_history(0, 3, &[1.0])["history"].take();
    let server = Server::start();
    let answer = scale(&server, &request);
    assert_eq!((sizes(&answer), &answer["model"]["kind"]), ([3, 8], &json!("queueing")));
    assert!(answer["model"]["note"].as_str().unwrap().contains("3 runs"));

    request["history"][1]["parallelism"] = json!({"splt": 1});
    assert_eq!(server.post(SCALE, &request).problem(422, "unknown_name")["pointer"], "/history/1/parallelism/splt");
}
