//! Where tasks run: the choice of platform, and resources.

use super::*;
use crate::harness::Server;

/// Spark, then a task that is 2 s faster in Python, then Spark again.
fn detour(source_bytes: u64, cluster: Value) -> Value {
    let cost = json!({"seconds_by_platform": {"python": 1, "spark": 3}, "output_bytes": 0});
    let middle = json!({"id": "middle", "platform": "auto", "depends_on": ["source"], "cost": cost});
    json!({"cluster": cluster, "tasks": [task("source", "spark", &[], source_bytes), middle, task("sink", "spark", &["middle"], 0)]})
}

#[test]
fn a_choice_counts_run_time_switches_and_movement() {
    let server = Server::start();
    for (source_bytes, switch_seconds, chosen, runner_up, difference) in
        [(0, 0.25, "python", "spark", 1.5), (0, 4.0, "spark", "python", 6.0), (500, 0.0, "spark", "python", 3.0)]
    {
        let answer =
            server.plan(&detour(source_bytes, json!({"switch_seconds": switch_seconds, "network_bytes_per_s": 100})));
        assert_eq!(step(&answer, "middle")["platform"], chosen);
        assert_eq!(
            step(&answer, "middle")["choice"],
            json!({"runner_up": runner_up, "difference_seconds": difference})
        );
    }
}

#[test]
fn python_is_ruled_out_where_the_input_does_not_fit_one_process() {
    let cluster = json!({"switch_seconds": 0, "network_bytes_per_s": 1e15, "python_memory_bytes": "1g"});
    let answer = Server::start().plan(&detour(2 << 30, cluster));
    let middle = step(&answer, "middle");
    assert_eq!(middle["platform"], "spark");
    assert!(middle["choice"]["ruled_out"]["python"].as_str().unwrap().contains("2.0 GiB"));
}

#[test]
fn an_ml_task_that_cannot_fit_python_fails_there_and_moves_to_spark_if_it_may() {
    let server = Server::start();
    let ml = json!({"algorithm": "linear_regression", "rows": 1e8, "features": 100});
    let fixed = server.plan(&json!({"tasks": [{"id": "fit", "ml": ml}]}));
    assert_eq!([&fixed["verdict"], &findings(&fixed, "python_memory")[0]["task"]], ["fails", "fit"]);
    let free = server.plan(&json!({"tasks": [{"id": "fit", "ml": ml, "platform": "auto"}]}));
    assert_eq!([&free["verdict"], &step(&free, "fit")["platform"]], ["slow", "spark"]);
}

#[test]
fn resources_serve_their_platforms_at_their_speeds() {
    let answer = Server::start().plan(&example("parallel"));
    let placed =
        |task| (step(&answer, task)["resource"].as_str().unwrap(), number(&step(&answer, task)["seconds"]).round());
    assert_eq!(placed("list"), ("spark", 40.0));
    assert_eq!(placed("thumbnails"), ("cpu", 200.0));
    assert_eq!(placed("embeddings"), ("gpu", 90.0));
    assert_eq!(answer["plan"]["critical_path"], json!(["list", "thumbnails", "embeddings", "index"]));
    // Those four tasks, and 200 MiB, 2 GiB and 120 MiB at 100 MiB a second.
    assert_near(&answer["plan"]["seconds"], 400.0 + 2.0 + 20.48 + 1.2, 1e-9);
    assert!(number(&answer["plan"]["lower_bound"]["seconds"]) <= number(&answer["plan"]["seconds"]));
}

/// Topcuoglu, Hariri and Wu, "Performance-effective and low-complexity task scheduling for heterogeneous computing".
#[test]
fn the_published_example_of_heft_and_cpop_can_be_posted() {
    let seconds = [
        [14, 16, 9],
        [13, 19, 18],
        [11, 13, 19],
        [13, 8, 17],
        [12, 13, 10],
        [13, 16, 9],
        [7, 15, 11],
        [5, 11, 14],
        [18, 12, 20],
        [21, 7, 16],
    ];
    let inputs = json!([
        {}, {"1": 18}, {"1": 12}, {"1": 9}, {"1": 11}, {"1": 14}, {"3": 23},
        {"2": 19, "4": 27, "6": 15}, {"2": 16, "4": 23, "5": 13}, {"7": 17, "8": 11, "9": 13}
    ]);
    let task = |(id, ([a, b, c], inputs)): (usize, (&[u32; 3], &Value))| {
        let parents: Vec<_> = inputs.as_object().unwrap().keys().collect();
        let cost = json!({"seconds_by_resource": {"a": a, "b": b, "c": c}, "input_bytes": inputs});
        json!({"id": id.to_string(), "depends_on": parents, "cost": cost})
    };
    let tasks: Vec<Value> = (1..).zip(seconds.iter().zip(items(&inputs))).map(task).collect();
    let server = Server::start();
    let makespan = |scheduler| {
        let resources = json!([{"id": "a"}, {"id": "b"}, {"id": "c"}]);
        let scheduling = json!({"scheduler": scheduler, "resources": resources, "bandwidth_bytes_per_s": 1});
        number(&server.plan(&json!({"tasks": tasks, "scheduling": scheduling}))["plan"]["seconds"])
    };
    assert_eq!((makespan("heft"), makespan("cpop")), (80.0, 86.0));
    assert!(makespan("search") < 80.0);
}
