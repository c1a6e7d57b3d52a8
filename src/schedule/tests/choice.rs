//! The choice of platforms.

use super::*;
use crate::schedule::choice::Choice;

/// Candidate `i` is on platform `i`.
fn open(task: TaskId, seconds: &[f64]) -> AutoTask {
    let candidates =
        seconds.iter().enumerate().map(|(platform, &seconds)| Candidate { platform, seconds: Seconds(seconds) });
    AutoTask { task, candidates: candidates.collect() }
}

fn choose(case: &Case, open: &[AutoTask]) -> (Vec<Choice>, Graph) {
    let mut graph = case.graph();
    (choose_platforms(&mut graph, open, &COSTS, Effort::Normal, &Cancel::default()).unwrap(), graph)
}

#[test]
fn a_faster_platform_loses_if_getting_there_costs_more() {
    let case = Case::of(&[(Some(0), 100.0, &[]), (None, 20.0, &[0]), (Some(0), 0.0, &[1])]);
    // Going to platform 1 and back costs two switches of 7 s, and moves of 10 s and 2 s.
    let (choices, _) = choose(&case, &[open(1, &[30.0, 5.0])]);
    assert_eq!(choices, [Choice { chosen: 0, runner_up: Some((1, Seconds(1.0))) }]);
    let (choices, graph) = choose(&case, &[open(1, &[35.0, 5.0])]);
    assert_eq!(choices, [Choice { chosen: 1, runner_up: Some((0, Seconds(4.0))) }]);
    assert_eq!(judge(&graph, &[0, 1, 2], &COSTS, None).seconds, Seconds(33.0));
    assert_eq!(choose(&case, &[open(1, &[35.0])]).0, [Choice { chosen: 0, runner_up: None }]);
}

#[test]
fn small_workflows_match_brute_force_over_platforms_and_orders() {
    let rng = &mut Rng::new();
    for _ in 0..40 {
        let mut case = Case::random(6, rng);
        case.tasks.iter_mut().for_each(|task| task.platform = task.platform.or(Some(0)));
        let open: Vec<AutoTask> = (0..3).map(|task| open(task, &[(); 3].map(|()| rng.below(20) as f64))).collect();
        let orders = case.all_orders();
        let shortest = |picks: [usize; 3]| {
            let mut case = case.clone();
            for (open, pick) in open.iter().zip(picks) {
                (case.tasks[open.task].platform, case.tasks[open.task].seconds) =
                    (Some(pick), open.candidates[pick].seconds);
            }
            let graph = case.graph();
            orders.iter().map(|order| judge(&graph, order, &COSTS, None).seconds.0).fold(f64::INFINITY, f64::min)
        };
        let best =
            (0..27).map(|digits| shortest([digits % 3, digits / 3 % 3, digits / 9])).fold(f64::INFINITY, f64::min);

        let (choices, _) = choose(&case, &open);
        let chosen = [0, 1, 2].map(|task| choices[task].chosen);
        assert!((shortest(chosen) - best).abs() < 1e-9, "{case:?}");
        for (task, choice) in choices.iter().enumerate() {
            let moved_to = |other| shortest([0, 1, 2].map(|id| if id == task { other } else { chosen[id] }));
            let (runner_up, difference) = choice.runner_up.unwrap();
            assert!((moved_to(runner_up) - best - difference.0).abs() < 1e-9);
            assert!(moved_to(runner_up) <= moved_to(3 - runner_up - choice.chosen) + 1e-9);
        }
    }
}

#[test]
fn a_long_chain_matches_dynamic_programming() {
    let rng = &mut Rng::new();
    let (mut case, mut opened, mut shortest) = (Case::of(&[]), Vec::new(), [0.0, 0.0]);
    for task in 0..1000_usize {
        let crossing = case.tasks.last().map_or(0.0, |last| (COSTS.switch + last.output / COSTS.between_platforms).0);
        let seconds = [(); 2].map(|()| rng.below(20) as f64);
        shortest = [0, 1].map(|here| seconds[here] + f64::min(shortest[here], shortest[1 - here] + crossing));
        case.push(None, 10.0 * rng.below(10) as f64, task.checked_sub(1));
        opened.push(open(task, &seconds));
    }
    let (_, graph) = choose(&case, &opened);
    assert_eq!(judge(&graph, &kahn(&graph), &COSTS, None).seconds.0, shortest[0].min(shortest[1]));
}

#[test]
fn a_cancelled_choice_is_an_error() {
    let chosen =
        choose_platforms(&mut Case::figure_1().graph(), &[open(1, &[1.0, 2.0])], &COSTS, Effort::High, &cancelled());
    assert!(chosen.is_err());
}
