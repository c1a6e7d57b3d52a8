//! Schedules on several resources.

use super::*;
use crate::schedule::scheduled_task::ResourceId;

const SCHEDULERS: [Parallel; 4] = [Parallel::Heft, Parallel::Cpop, Parallel::Pets, Parallel::Search(Effort::Low)];
const GENERAL: Resource = Resource { speed: 1.0, platforms: None };

/// A case on resources, with a bandwidth of one byte a second.
struct Setting {
    case: Case,
    resources: Vec<Resource>,
    overrides: Vec<(TaskId, ResourceId, Seconds)>,
}

impl Setting {
    /// The ten-task example of Topcuoglu, Hariri and Wu, 2002.
    fn published() -> Self {
        let seconds = [
            [14, 13, 11, 13, 12, 13, 7, 5, 18, 21],
            [16, 19, 13, 8, 13, 16, 15, 11, 12, 7],
            [9, 18, 19, 17, 10, 9, 11, 14, 20, 16],
        ];
        let from = [1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 9];
        let to = [2, 3, 4, 5, 6, 8, 9, 7, 8, 9, 9, 8, 10, 10, 10];
        let transfer = [18, 12, 9, 11, 14, 19, 16, 23, 27, 23, 13, 15, 17, 11, 13].map(f64::from);
        let mut case = Case::of(&[(None, 0.0, &[][..]); 10]);
        case.edges.extend((0..15).map(|at| Edge {
            from: from[at] - 1,
            to: to[at] - 1,
            read: Some(Bytes(transfer[at])),
        }));
        let overrides = (0..30).map(|at| (at % 10, at / 10, Seconds(f64::from(seconds[at / 10][at % 10]))));
        Self { case, resources: vec![GENERAL; 3], overrides: overrides.collect() }
    }

    /// All resources but the first serve only two platforms.
    fn random(tasks: usize, resources: usize, rng: &mut Rng) -> Self {
        let special = |_| Resource { speed: rng.noise(1.0), platforms: Some(vec![rng.below(4), rng.below(2)]) };
        let resources = [GENERAL].into_iter().chain((1..resources).map(special)).collect();
        let overrides = (0..tasks / 3).map(|task| (task, task % 2, Seconds(rng.length(50) as f64))).collect();
        Self { case: Case::random(tasks, rng), resources, overrides }
    }

    fn seconds(&self, task: TaskId, resource: ResourceId) -> f64 {
        let (GraphTask { platform, seconds, .. }, Resource { speed, platforms }) =
            (self.case.tasks[task], &self.resources[resource]);
        let is_served = platform.zip(platforms.as_ref()).is_none_or(|(own, served)| served.contains(&own));
        let own = self.overrides.iter().find(|own| (own.0, own.1) == (task, resource));
        if is_served { own.map_or(seconds.0 / speed, |own| own.2.0) } else { f64::INFINITY }
    }

    /// Checks that the schedule can be run as it says.
    fn schedule(&self, scheduler: Parallel) -> Timetable {
        let graph = self.case.graph();
        let matrix = CostMatrix::new(&graph, &self.resources, &self.overrides, BytesPerSecond(1.0)).unwrap();
        let table = matrix.schedule(scheduler, &Cancel::default()).unwrap();
        self.case.assert_is_order(&table.steps.iter().map(|step| step.task).collect::<Vec<_>>());
        assert!(table.steps.is_sorted_by_key(|step| step.start));
        let mut steps: Vec<&ScheduledTask> = table.steps.iter().collect();
        steps.sort_by_key(|step| step.task);
        let arrival = |edge: &Edge| {
            let moves = steps[edge.from].resource != steps[edge.to].resource;
            steps[edge.from].finish + Seconds(edge.read.filter(|_| moves).map_or(0.0, |bytes| bytes.0))
        };
        assert!(self.case.edges.iter().all(|edge| steps[edge.to].start >= arrival(edge)));
        let mut free = vec![Seconds::ZERO; self.resources.len()];
        for step in &table.steps {
            let resource = step.resource.unwrap();
            assert!(((step.finish - step.start).0 - self.seconds(step.task, resource)).abs() < 1e-6);
            assert!(step.start >= std::mem::replace(&mut free[resource], step.finish));
        }
        assert_eq!(table.seconds, free.into_iter().fold(Seconds::ZERO, Seconds::max));
        for pair in table.critical_path.windows(2) {
            let (earlier, later) = (steps[pair[0]], steps[pair[1]]);
            let mut edges = self.case.edges.iter().filter(|edge| [edge.from, edge.to] == pair);
            let waits_for_resource = earlier.resource == later.resource && earlier.finish == later.start;
            assert!(waits_for_resource || edges.any(|edge| arrival(edge) == later.start));
        }
        assert!(table.critical_path.first().is_none_or(|&task| steps[task].start == Seconds::ZERO));
        assert_eq!(table.critical_path.last().map_or(Seconds::ZERO, |&task| steps[task].finish), table.seconds);
        table
    }

    fn shortest_by_brute_force(&self) -> f64 {
        let (tasks, resources) = (self.case.tasks.len(), self.resources.len());
        let makespan = |order: &[TaskId], digits: usize| {
            let resource = |task: TaskId| digits / resources.pow(task as u32) % resources;
            let (mut finish, mut free) = (vec![0.0; tasks], vec![0.0; resources]);
            for &task in order {
                let arrivals = self.case.edges.iter().filter(|edge| edge.to == task).map(|edge| {
                    finish[edge.from]
                        + edge.read.filter(|_| resource(edge.from) != resource(task)).map_or(0.0, |bytes| bytes.0)
                });
                finish[task] = arrivals.fold(free[resource(task)], f64::max) + self.seconds(task, resource(task));
                free[resource(task)] = finish[task];
            }
            free.into_iter().fold(0.0, f64::max)
        };
        let orders = self.case.all_orders();
        let all =
            orders.iter().flat_map(|order| (0..resources.pow(tasks as u32)).map(|digits| makespan(order, digits)));
        all.fold(f64::INFINITY, f64::min)
    }
}

#[test]
fn the_published_example() {
    let schedulers = [Parallel::Heft, Parallel::Cpop, Parallel::Pets, Parallel::Search(Effort::Normal)];
    let [heft, cpop, pets, search] = schedulers.map(|scheduler| Setting::published().schedule(scheduler));
    assert_eq!((heft.seconds.0, cpop.seconds.0), (80.0, 86.0));
    let tasks_on =
        |resource| heft.steps.iter().filter(move |step| step.resource == Some(resource)).map(|step| step.task + 1);
    assert!(tasks_on(0).eq([2, 8]) && tasks_on(1).eq([4, 6, 9, 10]) && tasks_on(2).eq([1, 3, 5, 7]));
    assert_eq!((pets.seconds.0, search.seconds.0), (76.0, 73.0));
}

#[test]
fn heft_fills_an_idle_gap() {
    // Task 1 must wait for task 0 on the other resource. Task 2 is placed last, and fits before it.
    let mut case = Case::of(&[(Some(0), 5.0, &[]), (Some(1), 0.0, &[0]), (Some(1), 0.0, &[])]);
    case.tasks[1].seconds = Seconds(10.0);
    let resources = [0, 1].map(|platform| Resource { platforms: Some(vec![platform]), ..GENERAL }).to_vec();
    let table = Setting { case, resources, overrides: Vec::new() }.schedule(Parallel::Heft);
    assert_eq!((table.seconds, table.optimal, table.critical_path), (Seconds(16.0), true, vec![0, 1]));
}

#[test]
fn schedules_can_be_run_and_the_search_is_never_behind() {
    let rng = &mut Rng::new();
    for tasks in [0, 1, 5, 20, 20, 60, 60, 200, 2000] {
        let setting = Setting::random(tasks, 2 + rng.below(4), rng);
        let [heft, cpop, pets, search] = SCHEDULERS.map(|scheduler| setting.schedule(scheduler).seconds);
        assert!(search <= heft.min(cpop).min(pets));
    }
}

#[test]
fn the_search_matches_brute_force_and_the_bound_holds() {
    let rng = &mut Rng::new();
    for _ in 0..25 {
        let setting = Setting::random(6, 2, rng);
        let shortest = setting.shortest_by_brute_force();
        assert!((setting.schedule(Parallel::Search(Effort::Low)).seconds.0 - shortest).abs() < 1e-6);
        assert!(setting.schedule(Parallel::Pets).lower_bound.0 <= shortest + 1e-6);
    }
}

#[test]
fn outputs_of_tasks_that_overlap_are_live_together() {
    let case = Case::of(&[(None, 1.0, &[]), (None, 20.0, &[]), (None, 300.0, &[0]), (None, 4000.0, &[1])]);
    let table = Setting { case, resources: vec![GENERAL; 2], overrides: Vec::new() }.schedule(Parallel::Heft);
    assert_eq!((table.seconds, table.peak), (Seconds(2.0), Bytes(4321.0)));
    assert!(table.steps.iter().map(|step| &step.release[..]).eq([&[][..], &[], &[0, 2], &[1, 3]]));
}

#[test]
fn a_pool_says_why_it_cannot_be_used() {
    let graph = Case::of(&[(None, 0.0, &[]), (Some(0), 0.0, &[]), (Some(1), 0.0, &[])]).graph();
    let only_first = [Resource { platforms: Some(vec![0]), ..GENERAL }];
    let unserved = CostMatrix::new(&graph, &only_first, &[(2, 0, Seconds(1.0))], BytesPerSecond(1.0));
    assert_eq!(unserved.unwrap_err(), Infeasible::Unserved(2));
    let graph = Case::of(&[(None, 0.0, &[][..]); 10_000]).graph();
    let too_large = CostMatrix::new(&graph, &vec![GENERAL; 10_000], &[], BytesPerSecond(1.0));
    assert!(matches!(too_large, Err(Infeasible::TooLarge { .. })));
}

#[test]
fn a_cancelled_scheduler_is_an_error() {
    let graph = Case::figure_1().graph();
    let matrix = CostMatrix::new(&graph, &[GENERAL; 2], &[], BytesPerSecond(f64::INFINITY)).unwrap();
    assert!(SCHEDULERS.iter().all(|&scheduler| matrix.schedule(scheduler, &cancelled()).is_err()));
}

/// The oracle adds up, between any two events, how far each running task gets.
#[test]
fn tasks_on_a_shared_cluster_get_exactly_their_work_done() {
    let rng = &mut Rng::new();
    for tasks in [1, 5, 20, 20, 60] {
        let setting = Setting::random(tasks, 2 + rng.below(4), rng);
        let shares: Vec<f64> = (0..tasks).map(|_| rng.pick(&[0.0, 0.2, 0.7, 1.0])).collect();
        let graph = setting.case.graph();
        let matrix = CostMatrix::new(&graph, &setting.resources, &setting.overrides, BytesPerSecond(1.0)).unwrap();
        let matrix = matrix.sharing_a_cluster(shares.clone());
        let tables = SCHEDULERS.map(|scheduler| matrix.schedule(scheduler, &Cancel::default()).unwrap());
        let share = |step: &ScheduledTask| {
            let is_declared = setting.overrides.iter().any(|own| (own.0, Some(own.1)) == (step.task, step.resource));
            if is_declared { 0.0 } else { shares[step.task] }
        };
        for Timetable { steps, seconds, lower_bound, .. } in &tables {
            assert!(tables[3].seconds <= *seconds && tables[3].lower_bound.0 <= lower_bound.0 + 1e-6);
            let mut events: Vec<f64> = steps.iter().flat_map(|step| [step.start.0, step.finish.0]).collect();
            events.sort_by(f64::total_cmp);
            let mut done = vec![0.0; tasks];
            for span in events.windows(2).filter(|span| span[0] < span[1]) {
                let running = || steps.iter().filter(|step| step.start.0 <= span[0] && span[1] <= step.finish.0);
                assert!(running().all(|step| running().filter(|other| other.resource == step.resource).count() == 1));
                let slowdown = running().map(share).sum::<f64>().max(1.0);
                for step in running() {
                    done[step.task] += (span[1] - span[0]) / if share(step) > 0.0 { slowdown } else { 1.0 };
                }
            }
            let of = |task| steps.iter().find(|step| step.task == task).unwrap();
            assert!(
                (0..tasks).all(|task| (done[task] - setting.seconds(task, of(task).resource.unwrap())).abs() < 1e-6)
            );
            assert!(setting.case.edges.iter().all(|edge| of(edge.from).finish <= of(edge.to).start));
        }
    }
}
