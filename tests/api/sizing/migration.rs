//! Migration plans, against every way to cut the tasks and to match new executors with old ones.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const TASKS: usize = 12;

fn cuts(from: usize, parts: usize) -> Vec<Vec<Range<usize>>> {
    if parts == 0 {
        return Vec::from_iter((from == TASKS).then(Vec::new));
    }
    let with_first =
        |end| cuts(end, parts - 1).into_iter().map(move |rest| std::iter::once(from..end).chain(rest).collect());
    (from + 1..=TASKS).flat_map(with_first).collect()
}

/// Each of the `free` old executors, which had `each` tasks, is carried on by one range at most.
fn most_kept(ranges: &[Range<usize>], free: &[usize], each: usize, bytes: &[u64]) -> u64 {
    let Some((range, rest)) = ranges.split_first() else { return 0 };
    let keeping = |&old: &usize| {
        let others: Vec<usize> = free.iter().copied().filter(|other| *other != old).collect();
        let kept: u64 = range.clone().filter(|task| task / each == old).map(|task| bytes[task]).sum();
        kept + most_kept(rest, &others, each, bytes)
    };
    free.iter().map(keeping).chain([most_kept(rest, free, each, bytes)]).max().unwrap()
}

#[test]
fn the_least_state_moves_that_balance_allows() {
    let (server, mut random) = (Server::start(), Xoshiro256PlusPlus::seed_from_u64(3));
    for (old, new) in [(2, 3), (3, 5), (4, 2), (4, 3), (1, 4), (3, 4), (2, 5), (4, 5)] {
        let bytes: Vec<u64> = (0..TASKS).map(|_| random.random_range(1..1000)).collect();
        let shares: Vec<u64> = (0..TASKS).map(|_| random.random_range(2..6)).collect();
        let mut request = word_count(140.0 * new as f64 - 1.0);
        let count = component(&mut request, 2);
        (count["tasks"], count["parallelism"]) = (TASKS.into(), old.into());
        (count["task_state_bytes"], count["task_shares"]) = (json!(bytes), json!(shares));
        let mut request = running(&server, request);
        request["scale"] = json!({"band": 0});
        let answer = scale(&server, &request);
        assert_eq!(sizes(&answer)[1], new as u64);

        let heaviest =
            |cut: &[Range<usize>]| cut.iter().map(|range| shares[range.clone()].iter().sum::<u64>()).max().unwrap();
        let all = cuts(0, new);
        let allowed =
            (shares.iter().sum::<u64>() * 12 / 10 / new as u64).max(all.iter().map(|cut| heaviest(cut)).min().unwrap());
        let balanced = all.iter().filter(|cut| heaviest(cut) <= allowed);
        let kept = balanced.map(|cut| most_kept(cut, &Vec::from_iter(0..old), TASKS / old, &bytes)).max().unwrap();
        let migration = &answer["migration"];
        assert_eq!(migration["moved_bytes"], bytes.iter().sum::<u64>() - kept, "from {old} to {new}");

        let range = |of: &Value| number(&of["tasks"][0]) as usize..number(&of["tasks"][1]) as usize + 1;
        let cut: Vec<_> = migration["ranges"].as_array().unwrap().iter().map(range).collect();
        assert!(all.contains(&cut) && heaviest(&cut) <= allowed, "{cut:?}");
        let steps = migration["steps"].as_array().unwrap();
        let copied = steps.iter().filter(|step| step["action"] == "copy").flat_map(range).map(|task| bytes[task]);
        assert_eq!(migration["moved_bytes"], copied.sum::<u64>());
        let mut actions: Vec<_> = steps.iter().map(|step| &step["action"]).collect();
        actions.dedup();
        assert_eq!(actions, ["copy", "sync", "switch", "stop"]);
    }
}

#[test]
fn the_pause_is_the_time_of_the_busiest_link() {
    let (server, mut request) = (Server::start(), word_count(250.0));
    request["nodes"].as_array_mut().unwrap().iter_mut().for_each(|node| node["bandwidth_bytes_per_s"] = 1e7.into());
    let count = component(&mut request, 2);
    (count["tasks"], count["cpu"], count["task_state_bytes"]) = (2.into(), 300.into(), json!([9e7, 5e7]));
    let migration = scale(&server, &running(&server, request))["migration"].take();
    assert_eq!((&migration["moved_bytes"], &migration["pause_seconds"]), (&json!(50_000_000), &json!(5.0)));
}
