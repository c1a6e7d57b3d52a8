//! The graph, the two classic orders, and the judge.

use super::*;

fn letters(order: &[TaskId]) -> String {
    order.iter().map(|&task| char::from(b'A' + task as u8)).collect()
}

#[test]
fn the_papers_figure_1() {
    let graph = Case::figure_1().graph();
    let l1: Vec<TaskId> = "ABCDEJFGKILH".bytes().map(|letter| usize::from(letter - b'A')).collect();
    assert_eq!(judge(&graph, &l1, &COSTS, None).switches, 8);
    assert_eq!(letters(&kahn(&graph)), "ABCDEFGJHIKL");
    assert_eq!(letters(&platform_first(&graph)), "ABDFCEGIJKLH");
    assert_eq!(judge(&graph, &platform_first(&graph), &COSTS, None).switches, 2);
}

/// Algorithm 1 with one list, searched anew for every task.
fn platform_first_slowly(case: &Case) -> Vec<TaskId> {
    let (mut order, mut ready, mut current) = (Vec::new(), Vec::new(), None);
    while order.len() < case.tasks.len() {
        let fresh: Vec<_> =
            (0..case.tasks.len()).filter(|task| case.is_ready(*task, &order) && !ready.contains(task)).collect();
        ready.extend(&fresh);
        let fits = |task: &&TaskId| current.is_none() || [None, current].contains(&case.tasks[**task].platform);
        let task = *fresh.iter().find(fits).or(ready.iter().find(fits)).or(fresh.first()).unwrap_or(&ready[0]);
        ready.retain(|&other| other != task);
        current = case.tasks[task].platform.or(current);
        order.push(task);
    }
    order
}

#[test]
fn platform_first_breaks_ties_as_the_plain_algorithm_does() {
    let rng = &mut Rng::new();
    for tasks in (0..30).cycle().take(300) {
        let case = Case::random(tasks, rng);
        assert_eq!(platform_first(&case.graph()), platform_first_slowly(&case), "{case:?}");
    }
}

#[test]
fn a_cycle_is_named_without_the_tasks_around_it() {
    assert_eq!(Dag::new(6, [(5, 0), (4, 2), (2, 5), (5, 4), (1, 2), (0, 3)]).unwrap_err(), Cycle(vec![2, 5, 4]));
    assert_eq!(Dag::new(2, [(0, 1), (1, 1)]).unwrap_err(), Cycle(vec![1]));
}

#[test]
fn a_dags_order_only_brings_parents_forward() {
    assert_eq!(Dag::new(4, [(0, 2), (0, 2), (1, 3)]).unwrap().order(), [0, 1, 2, 3]);
    assert_eq!(Dag::new(4, [(3, 1)]).unwrap().order(), [0, 3, 1, 2]);
}

#[test]
fn a_long_chain_of_distinct_platforms_needs_no_stack() {
    const TASKS: usize = 50_000;
    let tasks = (0..TASKS).map(|id| GraphTask { platform: Some(id), seconds: Seconds(1.0), output: Bytes(1.0) });
    let edges: Vec<_> = (1..TASKS).map(|from| Edge { from, to: from - 1, read: Some(Bytes(1.0)) }).collect();
    let graph = Graph::new(tasks.collect(), &edges).unwrap();
    let found = search(&graph, Goal::default(), Effort::Low, &Cancel::default()).unwrap();
    assert!(found.optimal && found.order.into_iter().eq((0..TASKS).rev()));
    let ring = Dag::new(TASKS, (0..TASKS).map(|task| (task, (task + 1) % TASKS)));
    assert_eq!(ring.unwrap_err(), Cycle((0..TASKS).collect()));
}

#[test]
fn the_judge_agrees_with_the_definitions() {
    let rng = &mut Rng::new();
    for tasks in (0..20).cycle().take(200) {
        let case = Case::random(tasks, rng);
        let order = kahn(&case.graph());
        case.assert_is_order(&order);
        let judged = judge(&case.graph(), &order, &COSTS, None);
        assert_eq!((judged.switches, judged.peak.whole()), case.switches_and_peak(&order));
        let Sequence { switches, peak, seconds, .. } = judged;
        assert_eq!(totals(&case.graph(), &order, &COSTS), Totals { switches, peak, seconds });
        for (position, step) in judged.steps.iter().enumerate() {
            assert_eq!(step.live.0, case.live_at(&order, position));
            let last_user =
                order.iter().rposition(|&user| user == step.task || case.readers(step.task).any(|id| id == user));
            let releases = (0..tasks).filter(|&at| judged.steps[at].release.contains(&step.task));
            assert!(releases.eq(last_user));
        }
    }
}

#[test]
fn seconds_include_switches_and_data_moved_between_platforms() {
    let mut case = Case::of(&[(None, 100.0, &[]), (Some(0), 50.0, &[0]), (Some(1), 20.0, &[0, 1]), (None, 0.0, &[2])]);
    case.edges[1].read = Some(Bytes(30.0));
    let judged = judge(&case.graph(), &[0, 1, 2, 3], &COSTS, None);
    assert!(judged.steps.iter().map(|step| step.platform).eq([0, 0, 1, 1].map(Some)));
    assert!(judged.steps.iter().map(|step| step.start.0).eq([0.0, 1.0, 2.0 + 7.0 + 3.0 + 5.0, 18.0]));
    assert_eq!([judged.seconds, judged.switch_seconds, judged.move_seconds], [19.0, 7.0, 8.0].map(Seconds));
}

#[test]
fn sizes_past_64_bits_neither_overflow_nor_swallow_small_ones() {
    let case =
        Case::of(&[(None, 1.0, &[]), (None, 9e18, &[]), (None, 9e18, &[]), (None, 9e18, &[1, 2]), (None, 2.0, &[0])]);
    let judged = judge(&case.graph(), &[0, 1, 2, 3, 4], &COSTS, None);
    assert_eq!((judged.peak, judged.steps[4].live), (Bytes(27e18), Bytes(3.0)));
}

#[test]
fn only_what_is_needed_to_make_room_is_spilled() {
    // Task 2 needs 40 more than there is. Task 0's output is read last, but is too small to help.
    let case =
        Case::of(&[(None, 4.0, &[]), (None, 40.0, &[]), (None, 90.0, &[]), (None, 1.0, &[1]), (None, 1.0, &[0])]);
    let judged = judge(&case.graph(), &[0, 1, 2, 3, 4], &COSTS, Some(Bytes(100.0)));
    assert!(judged.steps.iter().map(|step| &step.spill[..]).eq([&[][..], &[1], &[], &[], &[]]));
    let spilling =
        SpillSummary { written: Bytes(40.0), seconds: Seconds(20.0 + 10.0), peak: Bytes(94.0), too_large: None };
    assert_eq!((judged.spilling, judged.peak, judged.seconds), (Some(spilling), Bytes(134.0), Seconds(35.0)));
}

#[test]
fn following_the_spills_keeps_to_the_limit_unless_one_task_cannot() {
    let rng = &mut Rng::new();
    for _ in 0..300 {
        let case = Case::random(25, rng);
        let (graph, size) = (case.graph(), |task: TaskId| case.tasks[task].output.0);
        let used_by =
            |task| (0..25).filter(|&id| id == task || case.readers(id).any(|reader| reader == task)).collect();
        let used: Vec<Vec<TaskId>> = (0..25).map(used_by).collect();
        let largest = used.iter().map(|outputs| outputs.iter().map(|&id| size(id)).sum()).fold(0.0, f64::max);
        let limit = (largest * (0.8 + rng.unit())).round();
        let judged = judge(&graph, &kahn(&graph), &COSTS, Some(Bytes(limit)));

        let (mut in_memory, mut peak) = (std::collections::BTreeSet::new(), 0.0);
        for step in &judged.steps {
            in_memory.extend(&used[step.task]);
            peak = f64::max(peak, in_memory.iter().map(|&id| size(id)).sum());
            assert!(step.release.iter().chain(&step.spill).all(|output| in_memory.remove(output)));
        }
        assert!(peak <= limit.max(largest) && in_memory.is_empty());
        assert_eq!(judged.spilling.is_some(), judged.peak.0 > limit);
        assert_eq!(judged.spilling.as_ref().map_or(judged.peak, |spilling| spilling.peak), Bytes(peak));
        let too_large = judged.spilling.and_then(|spilling| spilling.too_large);
        assert_eq!(too_large.map(|(_, needs)| needs.0), (largest > limit).then_some(largest));
    }
}
