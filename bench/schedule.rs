//! Times one scheduler on one graph, in process. `bench/schedule.py` makes the graphs and runs this.
//!
//! The argument names the scheduler. Each line of the input is a task: its platform (or `any`), seconds and output
//! bytes, and the line numbers of the tasks that it reads, from 0. The output is one line of JSON.

#[allow(dead_code, unused_imports, reason = "only the schedulers are timed")]
#[path = "../src/schedule/mod.rs"]
mod schedule;
#[allow(dead_code, unused_imports, reason = "only the schedulers are timed")]
#[path = "../src/types/mod.rs"]
mod types;

use std::error::Error;
use std::time::{Duration, Instant};

use schedule::{CostMatrix, Edge, Effort, Goal, Graph, GraphTask, Objective, Overheads, Parallel, Resource, TaskId};
use types::cancel::Cancel;
use types::units::{Bytes, BytesPerSecond, Seconds};

const THROUGHPUT: BytesPerSecond = BytesPerSecond(1e8);
const SPEEDS: [f64; 4] = [1.0, 1.0, 1.5, 2.0];

/// The scheduler is run again until this much time has passed, and its fastest run counts.
const PATIENCE: Duration = Duration::from_millis(200);

fn main() -> Result<(), Box<dyn Error>> {
    let Some(scheduler) = std::env::args().nth(1).filter(|argument| argument != "--bench") else {
        println!("run bench/schedule.py");
        return Ok(());
    };
    let (tasks, edges) = read(&std::io::read_to_string(std::io::stdin())?)?;
    let (began, mut fastest) = (Instant::now(), Duration::MAX);
    let (graph, order) = loop {
        let start = Instant::now();
        let graph = Graph::new(tasks.clone(), &edges).map_err(|cycle| format!("{cycle:?}"))?;
        let order = run(&scheduler, &graph)?;
        fastest = fastest.min(start.elapsed());
        if began.elapsed() > PATIENCE {
            break (graph, order);
        }
    };
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    let overheads = Overheads {
        switch: Seconds::ZERO,
        between_platforms: THROUGHPUT,
        disk_write: THROUGHPUT,
        disk_read: THROUGHPUT,
    };
    println!(
        r#"{{"seconds": {}, "resident_kib": {}, "peak_bytes": {}}}"#,
        fastest.as_secs_f64(),
        resident.ok_or("/proc/self/status has no VmHWM")?,
        schedule::judge(&graph, &order, &overheads, None).peak.whole()
    );
    Ok(())
}

fn read(text: &str) -> Result<(Vec<GraphTask>, Vec<Edge>), Box<dyn Error>> {
    let (mut tasks, mut pairs) = (Vec::new(), Vec::new());
    for (task, line) in text.lines().enumerate() {
        let fields: Vec<&str> = line.split(' ').collect();
        let [platform, seconds, bytes, inputs @ ..] = &fields[..] else {
            return Err(format!("bad line: {line}").into());
        };
        tasks.push(GraphTask {
            platform: platform.parse().ok(),
            seconds: Seconds(seconds.parse()?),
            output: Bytes(bytes.parse()?),
        });
        for input in inputs {
            pairs.push((input.parse::<TaskId>()?, task));
        }
    }
    let edges = pairs.into_iter().map(|(from, to)| Edge { from, to, read: Some(tasks[from].output) }).collect();
    Ok((tasks, edges))
}

fn run(scheduler: &str, graph: &Graph) -> Result<Vec<TaskId>, Box<dyn Error>> {
    let cancel = &Cancel::default();
    let search =
        |objective, effort| Ok(schedule::search(graph, Goal { objective, ..Goal::default() }, effort, cancel)?.order);
    let parallel = |scheduler| {
        let resources = SPEEDS.map(|speed| Resource { speed, platforms: None });
        let matrix =
            CostMatrix::new(graph, &resources, &[], THROUGHPUT).map_err(|infeasible| format!("{infeasible:?}"))?;
        Ok(matrix.schedule(scheduler, cancel)?.steps.iter().map(|step| step.task).collect())
    };
    match scheduler {
        "kahn" => Ok(schedule::kahn(graph)),
        "platform_first" => Ok(schedule::platform_first(graph)),
        "memory-low" => search(Objective::Memory, Effort::Low),
        "memory-normal" => search(Objective::Memory, Effort::Normal),
        "balanced-low" => search(Objective::Balanced, Effort::Low),
        "balanced-normal" => search(Objective::Balanced, Effort::Normal),
        "heft" => parallel(Parallel::Heft),
        "cpop" => parallel(Parallel::Cpop),
        "pets" => parallel(Parallel::Pets),
        "parallel-low" => parallel(Parallel::Search(Effort::Low)),
        "parallel-normal" => parallel(Parallel::Search(Effort::Normal)),
        unknown => Err(format!("unknown scheduler `{unknown}`").into()),
    }
}
