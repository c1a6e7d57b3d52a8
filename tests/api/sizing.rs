//! Sizing executors, workers and queues.

mod learning;
mod migration;
mod random;

use serde_json::{Value, json};

use crate::harness::Server;

const SCALE: &str = "/v1/placements/scale";

/// Each line is 10 words. At 1,000 lines a second, `split` has work for 2 executors and `count` for 5.
fn word_count(rate: f64) -> Value {
    let node = |id| json!({"id": format!("n{id}"), "slots": 4, "cpu": 400, "memory_mb": 8192});
    json!({
        "nodes": (0..4).map(node).collect::<Vec<_>>(),
        "effort": "low",
        "topologies": [{
            "name": "t",
            "components": [
                {"id": "lines", "kind": "spout", "rate_per_s": rate},
                {"id": "split", "kind": "bolt", "tasks": 64, "selectivity": 10, "service_ms": 2},
                {"id": "count", "kind": "bolt", "tasks": 64, "service_ms": 0.5}
            ],
            "streams": [{"from": "lines", "to": "split"}, {"from": "split", "to": "count"}]
        }]
    })
}

fn component(request: &mut Value, index: usize) -> &mut Value {
    &mut request["topologies"][0]["components"][index]
}

fn sizes(answer: &Value) -> [u64; 2] {
    ["split", "count"].map(|id| answer["sizing"][0]["parallelism"][id].as_u64().unwrap())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn scale(server: &Server, request: &Value) -> Value {
    server.post(SCALE, request).ok()
}

/// Makes an answer what runs.
fn adopt(request: &mut Value, answer: &Value) {
    for component in request["topologies"][0]["components"].as_array_mut().unwrap() {
        component["parallelism"] = answer["sizing"][0]["parallelism"][component["id"].as_str().unwrap()].clone();
    }
    request["topologies"][0]["workers"] = answer["sizing"][0]["workers"].clone();
    request["current"] = answer["assignments"].clone();
}

fn running(server: &Server, mut request: Value) -> Value {
    request["current"] = server.post("/v1/placements", &request).ok()["assignments"].take();
    request
}

fn measure(request: &mut Value, id: &str, figures: impl IntoIterator<Item = Value>) {
    let mut executors = request["measured"]["executors"].as_array().cloned().unwrap_or_default();
    executors.retain(|seen| seen["component"] != id);
    for (executor, mut seen) in figures.into_iter().enumerate() {
        (seen["topology"], seen["component"], seen["executor"]) = ("t".into(), id.into(), executor.into());
        executors.push(seen);
    }
    request["measured"] = json!({"executors": executors});
}

#[test]
fn executors_follow_the_rate_and_workers_the_heap() {
    let (server, mut request) = (Server::start(), word_count(1000.0));
    let answer = scale(&server, &request);
    assert_eq!(sizes(&answer), [3, 8]);
    assert_eq!((&answer["sizing"][0]["bottleneck"], &answer["sizing"][0]["workers"]), (&json!("count"), &json!(1)));
    assert_eq!(answer["assignments"].as_array().unwrap().len(), 12);
    assert_eq!(answer["predicted"]["topologies"][0]["throughput_per_s"], 1000.0);

    request["topologies"][0]["worker_heap_mb"] = 512.into();
    request["scale"] = json!({"target_utilization": 0.5});
    let answer = scale(&server, &request);
    assert_eq!((sizes(&answer), &answer["sizing"][0]["workers"]), ([4, 10], &json!(4)));
    assert_eq!(answer["violations"], json!([]));
}

#[test]
fn a_back_pressured_topology_settles_within_three_steps_and_then_stays() {
    let server = Server::start();
    for (rate, start) in [(1000.0, [1, 1]), (3000.0, [1, 30]), (200.0, [20, 40]), (2500.0, [16, 2])] {
        let mut request = word_count(rate);
        for (index, executors) in [(1, start[0]), (2, start[1])] {
            *component(&mut request, index) =
                json!({"id": (["", "split", "count"][index]), "kind": "bolt", "tasks": 64, "parallelism": executors});
        }
        request["topologies"][0]["workers"] = 4.into();
        let (mut request, mut now, mut steps) = (running(&server, request), start, 0);
        let carried = loop {
            // The truth, which the service sees only through measurements: executors get slower as they multiply.
            let (split, count) = (now[0] as f64, now[1] as f64);
            let (split_ms, count_ms) = (2.0 * (1.0 + 0.01 * split), 0.5 * (1.0 + 0.01 * count));
            let lines = rate.min(split * 1000.0 / split_ms).min(count * 100.0 / count_ms);
            measure(&mut request, "lines", [json!({"out_per_s": lines})]);
            let seen = json!({"in_per_s": lines / split, "out_per_s": 10.0 * lines / split, "service_ms": split_ms});
            measure(&mut request, "split", vec![seen; now[0] as usize]);
            measure(
                &mut request,
                "count",
                vec![json!({"in_per_s": 10.0 * lines / count, "service_ms": count_ms}); now[1] as usize],
            );
            let answer = scale(&server, &request);
            if answer["changed"] == false {
                assert!(number(&answer["sizing"][0]["utilization"]["count"]) > 0.49, "{}", answer["sizing"]);
                break lines;
            }
            steps += 1;
            assert!(steps <= 3, "from {start:?}: {}", answer["reason"]);
            adopt(&mut request, &answer);
            now = sizes(&answer);
        };
        assert!(steps > 0 && carried == rate, "from {start:?}");
    }
}

#[test]
fn the_band_and_the_cooldown_hold_a_change_back_and_a_backlog_brings_one() {
    let (server, mut request) = (Server::start(), word_count(1000.0));
    let first = scale(&server, &request);
    adopt(&mut request, &first);
    component(&mut request, 0)["rate_per_s"] = 1200.into();
    assert_eq!(scale(&server, &request)["changed"], false);

    measure(&mut request, "lines", [json!({"backlog_tuples": 48_000})]);
    request["scale"] = json!({"catch_up_seconds": 60});
    let answer = scale(&server, &request);
    assert_eq!((sizes(&answer), &answer["sizing"][0]["rate_per_s"]), ([6, 15], &json!(2000.0)));
    assert_eq!((&answer["restarts"], &answer["moves"]), (&json!(1), &json!([])));

    request["rebalance"] = json!({"cooldown_seconds": 300, "since_last_seconds": 10});
    assert_eq!(scale(&server, &request)["changed"], false);
}

#[test]
fn measured_cpu_sizes_a_component_whose_service_time_is_unknown() {
    let mut request = word_count(1000.0);
    *component(&mut request, 2) = json!({"id": "count", "kind": "bolt", "tasks": 64, "parallelism": 2});
    measure(&mut request, "count", vec![json!({"cpu": 95}); 2]);
    assert_eq!(sizes(&scale(&Server::start(), &request))[1], 3);
}

#[test]
fn a_limit_on_latency_is_met_with_as_few_executors_as_brute_force_needs() {
    let server = Server::start();
    let latency = |[split, count]: [u64; 2]| {
        let stay = |ms: f64, work: f64, executors: u64| ms / (1.0 - work / executors as f64).max(0.0);
        stay(2.0, 2.0, split) + stay(0.5, 5.0, count)
    };
    for limit in [6.0, 4.5, 3.6] {
        let mut request = word_count(1000.0);
        request["limits"] = json!({"max_latency_ms": limit});
        let answer = scale(&server, &request);
        let all = (3..=64).flat_map(|split| (8..=64).map(move |count| [split, count]));
        let fewest = all.filter(|sizes| latency(*sizes) <= limit).map(|[split, count]| split + count).min();
        assert_eq!(Some(sizes(&answer).iter().sum()), fewest);
        assert!(number(&answer["predicted"]["topologies"][0]["latency_ms"]) <= limit);
    }

    let mut request = word_count(1000.0);
    request["scale"] = json!({"goal": "min_latency", "max_executors": 21});
    let best = (3..=12).map(|split| latency([split, 20 - split])).fold(f64::INFINITY, f64::min);
    assert_eq!(latency(sizes(&scale(&server, &request))), best);
}

#[test]
fn a_topology_that_fits_an_empty_node_is_sized_as_if_it_were_alone() {
    let (server, mut request) = (Server::start(), word_count(1000.0));
    request["limits"] = json!({"max_latency_ms": 6});
    let alone = scale(&server, &request)["sizing"][0].take();
    let neighbour = json!({"name": "first", "components": [{"id": "idle", "kind": "spout", "cpu": 380}]});
    request["topologies"].as_array_mut().unwrap().insert(0, neighbour);
    assert_eq!(scale(&server, &request)["sizing"][1], alone);
}

#[test]
fn a_budget_is_spent_where_it_carries_most() {
    let server = Server::start();
    let most = (1..15).map(|split| (500 * split).min(200 * (15 - split))).max().unwrap();
    for (goal, rate, obstacle) in
        [("max_throughput", 100.0, Value::Null), ("fewest_resources", 9000.0, json!("max_executors"))]
    {
        let mut request = word_count(rate);
        request["scale"] = json!({"goal": goal, "max_executors": 16});
        let sizing = scale(&server, &request)["sizing"][0].take();
        assert!((number(&sizing["capacity_per_s"]) - f64::from(most)).abs() < 1e-6, "{sizing}");
        assert_eq!(sizing["obstacle"], obstacle);
    }
}

#[test]
fn it_says_when_more_executors_will_not_help() {
    type Change<'a> = &'a dyn Fn(&mut Value);
    let server = Server::start();
    let changed = |change: Change| {
        let mut request = word_count(1000.0);
        change(&mut request);
        scale(&server, &request)
    };
    let cases: [(&str, &str, Change); 6] = [
        ("tasks", "`tasks` of 8", &|request| component(request, 2)["tasks"] = 4.into()),
        ("grouping", "`global`", &|request| request["topologies"][0]["streams"][1]["grouping"] = "global".into()),
        ("key_skew", "50%", &|request| {
            request["topologies"][0]["streams"][1]["grouping"] = "fields".into();
            component(request, 2)["task_shares"] = (0..64).map(|task| if task == 9 { 63 } else { 1 }).collect();
        }),
        ("slow_executor", "executor 2 of `split`", &|request| {
            component(request, 1)["parallelism"] = 3.into();
            measure(request, "split", [2, 2, 9].map(|ms| json!({"service_ms": ms})));
        }),
        ("cluster", "room", &|request| component(request, 2)["cpu"] = 300.into()),
        ("latency", "over the limit", &|request| request["limits"] = json!({"max_latency_ms": 2})),
    ];
    for (obstacle, words, change) in cases {
        let answer = changed(change);
        assert_eq!(answer["sizing"][0]["obstacle"], obstacle, "{}", answer["reason"]);
        assert!(answer["reason"].as_str().unwrap().contains(words), "{}", answer["reason"]);
        assert!(obstacle != "slow_executor" || sizes(&answer)[0] == 3);
    }
}

#[test]
fn a_queue_that_fills_in_bursts_is_doubled_and_one_too_slow_for_the_limit_is_cut() {
    let (server, mut request) = (Server::start(), word_count(1000.0));
    request["topologies"][0]["queue_tuples"] = 1024.into();
    let first = scale(&server, &request);
    adopt(&mut request, &first);
    measure(&mut request, "count", [json!({"queue_fill": 0.95})]);
    let answer = scale(&server, &request);
    assert_eq!((sizes(&answer), &answer["sizing"][0]["queue_tuples"]), (sizes(&first), &json!(2048)));

    request["limits"] = json!({"max_latency_ms": 600});
    assert_eq!(scale(&server, &request)["sizing"][0]["queue_tuples"], 256);
}
