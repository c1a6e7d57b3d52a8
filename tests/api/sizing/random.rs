//! What must hold for any topology, however odd.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn odd_request(random: &mut Xoshiro256PlusPlus) -> Value {
    let mut request = word_count(0.0);
    let (mut components, mut streams) = (Vec::new(), Vec::new());
    for index in 0..random.random_range(1..6) {
        let (executors, spare) = (random.random_range(1..4), random.random_range(0..9));
        let mut component = json!({
            "id": format!("c{index}"), "parallelism": executors, "tasks": executors + spare,
            "service_ms": ([0.0, 0.1, 1.0, 7.0].choose(random)),
        });
        if random.random_bool(0.4) {
            let weights: Vec<u32> =
                (0..executors + spare).map(|task| random.random_range(0..9) + u32::from(task == 0)).collect();
            (component["task_shares"], component["task_state_bytes"]) = (json!(weights), json!(weights));
        }
        if index == 0 || random.random_bool(0.2) {
            (component["kind"], component["rate_per_s"]) = ("spout".into(), json!([0, 300, 4000].choose(random)));
        } else {
            (component["kind"], component["selectivity"]) = ("bolt".into(), json!([0.0, 0.5, 3.0].choose(random)));
            for _ in 0..random.random_range(0..3) {
                let grouping = ["shuffle", "fields", "all", "global", "partial_key"].choose(random);
                streams.push(json!({"from": format!("c{}", random.random_range(0..index)), "to": component["id"], "grouping": grouping}));
            }
        }
        components.push(component);
    }
    request["topologies"][0] = json!({"name": "t", "workers": 2, "components": components, "streams": streams});
    request
}

#[test]
fn sizes_are_placed_and_stay_and_the_simulation_carries_what_is_predicted() {
    let (server, mut random) = (Server::start(), Xoshiro256PlusPlus::seed_from_u64(5));
    for _ in 0..20 {
        let mut request = running(&server, odd_request(&mut random));
        request["scale"] = json!({"goal": (["fewest_resources", "max_throughput", "min_latency"].choose(&mut random))});
        let answer = scale(&server, &request);
        assert_eq!([&answer["unplaced"], &answer["violations"]], [&json!([]); 2], "{request}");
        adopt(&mut request, &answer);
        assert_eq!(scale(&server, &request)["changed"], false, "{request}");

        request.as_object_mut().unwrap().remove("scale");
        let simulated = server.post("/v1/placements/simulate", &request).ok()["topologies"][0].take();
        let (carried, predicted) = (&simulated["timeline"][59], &answer["predicted"]["topologies"][0]);
        let (carried, predicted) = (number(&carried["throughput_per_s"]), number(&predicted["throughput_per_s"]));
        assert!((carried - predicted).abs() <= 0.02 * predicted, "{carried} against {predicted}: {request}");
        assert!(number(&simulated["latency_ms"]["p50"]) <= number(&simulated["latency_ms"]["p99"]));
    }
}
