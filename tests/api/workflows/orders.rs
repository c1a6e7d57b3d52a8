//! Orders of tasks whose costs are declared: their figures, limits and scale.

use super::*;
use crate::harness::Server;

#[test]
fn the_papers_figure_needs_eight_switches_by_kahn_two_by_algorithm_1_and_one_by_the_search() {
    let (server, mut workflow) = (Server::start(), example("paper-figure-1"));
    let plan = &server.plan(&workflow)["plan"];
    assert_eq!((&plan["switches"], &plan["peak_bytes"]), (&json!(2), &json!(1_600_000_000)));
    let kahn = &plan["baselines"]["kahn"];
    assert_eq!((&kahn["switches"], &kahn["peak_bytes"]), (&json!(8), &json!(1_900_000_000)));

    workflow["scheduling"] = json!({"objective": "switches"});
    let plan = &server.plan(&workflow)["plan"];
    assert_eq!((&plan["switches"], &plan["lower_bound"]["switches"]), (&json!(1), &json!(1)));
    assert_eq!(plan["optimal"], true);
    assert_eq!(plan["alternatives"][0], json!({"switches": 1, "peak_bytes": plan["peak_bytes"]}));
}

#[test]
fn an_output_is_held_for_its_readers_but_not_for_tasks_that_merely_follow() {
    let mut follower = task("follower", "python", &[], 1);
    follower["after"] = json!(["source", "reader"]);
    let tasks = [task("source", "python", &[], 100), task("reader", "python", &["source"], 10), follower];
    let answer = Server::start().plan(&json!({"tasks": tasks}));
    assert_eq!(order(&answer), ["source", "reader", "follower"]);
    let figures = |task| (step(&answer, task)["live_bytes"].clone(), step(&answer, task)["release"].clone());
    assert_eq!(figures("source"), (json!(100), json!([])));
    assert_eq!(figures("reader"), (json!(110), json!(["source", "reader"])));
    assert_eq!(figures("follower"), (json!(1), json!(["follower"])));
    assert_eq!((&answer["verdict"], &answer["findings"]), (&json!("fits"), &json!([])));
}

#[test]
fn a_sequence_pays_for_switches_and_for_moving_what_is_read() {
    let mut reader = task("reader", "python", &["source", "log"], 0);
    reader["cost"]["input_bytes"] = json!({"source": 300});
    let tasks = [task("source", "spark", &[], 1000), task("log", "any", &["source"], 0), reader];
    let answer =
        Server::start().plan(&json!({"tasks": tasks, "cluster": {"switch_seconds": 7, "network_bytes_per_s": 100}}));
    let plan = &answer["plan"];
    assert_eq!([&plan["switch_seconds"], &plan["move_seconds"], &plan["seconds"]], [7.0, 3.0, 13.0]);
    assert_eq!([&plan["seconds_low"], &plan["seconds_high"]], [13.0, 13.0]);
    assert_eq!([&step(&answer, "log")["platform"], &step(&answer, "log")["runs_on"]], ["any", "spark"]);
}

#[test]
fn a_task_without_a_cost_is_ordered_and_reported_unless_waived() {
    let waiver = json!([{"code": "missing_cost", "reason": "it only sends a mail"}]);
    let tasks = json!([{"id": "mail", "depends_on": ["code"], "waive": waiver}, {"id": "code"}, task("timed", "python", &[], 0)]);
    let answer = Server::start().plan(&json!({"tasks": tasks}));
    assert_eq!(step(&answer, "code").get("seconds"), Some(&Value::Null));
    assert_eq!(answer["plan"]["seconds"], 1.0);
    let [open, waived] = findings(&answer, "missing_cost")[..] else { panic!("{answer}") };
    assert_eq!(
        [&open["task"], &open["severity"], &waived["task"], &waived["severity"]],
        ["code", "warning", "mail", "info"]
    );
    assert!(waived["message"].as_str().unwrap().contains("it only sends a mail"));
}

#[test]
fn a_memory_limit_that_no_order_meets_spills_and_one_below_a_single_task_fails() {
    // `kept` waits in memory while `wide` runs, whatever the order.
    let tasks = [
        task("kept", "python", &[], 60),
        task("narrow", "python", &["kept"], 1),
        task("wide", "python", &["narrow"], 60),
        task("summary", "python", &["wide"], 1),
        task("end", "python", &["kept", "summary"], 1),
    ];
    let cluster = json!({"disk_write_bytes_per_s": 10, "disk_read_bytes_per_s": 20});
    let server = Server::start();
    let within =
        |limit| server.plan(&json!({"tasks": tasks, "cluster": cluster, "scheduling": {"memory_limit_bytes": limit}}));

    assert_eq!(within(121)["plan"].get("spill"), None);
    let answer = within(70);
    assert_eq!(answer["plan"]["spill"], json!({"bytes": 60, "seconds": 9.0, "peak_bytes": 62}));
    assert_eq!((&answer["plan"]["seconds"], &step(&answer, "narrow")["spill"]), (&json!(14.0), &json!(["kept"])));
    assert_eq!(findings(&answer, "outputs_spilled").len(), 1);
    let measured = json!({"memory_limit_bytes": 70, "spill_bytes_per_s": 60});
    let answer = server.plan(&json!({"tasks": tasks, "cluster": cluster, "scheduling": measured}));
    assert_eq!(answer["plan"]["spill"]["seconds"], 2.0);
    let answer = within(50);
    assert_eq!(
        (&answer["verdict"], &answer["findings"][0]["code"]),
        (&json!("fails"), &json!("memory_limit_exceeded"))
    );
}

#[test]
fn a_long_chain_is_planned_and_its_findings_are_summed_up() {
    const TASKS: usize = 20_000;
    let link = |n: usize| match n % 3 {
        _ if n == 0 => json!({"id": "t0"}),
        0 => json!({"id": format!("t{n}"), "after": [format!("t{}", n - 1)]}),
        1 => json!({"id": format!("t{n}"), "reads": [format!("T{}", n - 1)], "writes": format!("table{n}")}),
        _ => json!({"id": format!("t{n}"), "reads": [format!("table{}", n - 1)]}),
    };
    let tasks: Vec<Value> = (0..TASKS).rev().map(link).collect();
    let answer = Server::start().plan(&json!({"tasks": tasks, "scheduling": {"scheduler": "platform_first"}}));
    assert!(order(&answer).into_iter().eq((0..TASKS).map(|n| format!("t{n}"))));
    let missing = findings(&answer, "missing_cost");
    assert_eq!(missing.len(), 6);
    assert!(missing[5]["message"].as_str().unwrap().contains("20000"));
}
