//! Runs the scheduler that was asked for, and says what its limits led to.

use std::collections::BTreeMap;

use super::costing::{TaskCost, total};
use super::findings::Findings;
use super::platforms::{Platforms, prices};
use super::scheduling::{Orderer, Resource, Scheduling};
use super::{Context, Problem};
use crate::finding::{Finding, FindingCode, Verdict};
use crate::refusal::Refusal;
use crate::schedule::{self, Found, Goal, Graph, Parallel, Pool, Sequence, Step, TaskId, Timetable, Totals, Unfit};
use crate::units::{Bytes, Seconds, TimeRange};

pub struct Arrangement {
    pub layout: Layout,
    pub time: TimeRange,
    /// One task after another, whatever the layout.
    pub kahn: Totals,
    pub platform_first: Totals,
}

pub enum Layout {
    /// With what the search knows, if it ran.
    Sequential(Sequence, Option<Found>),
    Parallel(Timetable),
}

impl Layout {
    pub fn steps(&self) -> &[Step] {
        match self {
            Self::Sequential(sequence, _) => &sequence.steps,
            Self::Parallel(timetable) => &timetable.steps,
        }
    }
}

pub struct Arranger<'a> {
    pub problem: &'a Problem,
    pub costs: &'a [TaskCost<'a>],
    pub platforms: &'a Platforms<'a>,
    pub graph: &'a Graph,
    pub context: &'a Context<'a>,
}

impl Arranger<'_> {
    pub fn arrange(&self, findings: &mut Findings) -> Result<Arrangement, Refusal> {
        let (kahn, platform_first) = (schedule::kahn(self.graph), schedule::platform_first(self.graph));
        let (layout, time) = match self.problem.scheduling {
            Scheduling::Sequential { orderer, goal, effort, .. } => match orderer {
                Orderer::Kahn => self.one_after_another(&kahn, None, goal, findings)?,
                Orderer::PlatformFirst => self.one_after_another(&platform_first, None, goal, findings)?,
                Orderer::Search => {
                    let found = schedule::search(self.graph, goal, effort, self.context.cancel)?;
                    self.one_after_another(&found.order.clone(), Some(found), goal, findings)?
                }
            },
            Scheduling::Parallel { scheduler, ref resources, .. } => {
                self.side_by_side(scheduler, resources, findings)?
            }
        };
        let baseline = |order| schedule::totals(self.graph, order, &prices(self.problem, self.context));
        Ok(Arrangement { layout, time, kahn: baseline(&kahn), platform_first: baseline(&platform_first) })
    }

    fn duration(&self, id: TaskId) -> TimeRange {
        self.costs[id].duration(self.problem.workflow.task(id), self.platforms.offer(id, &self.costs[id]))
    }

    fn one_after_another(
        &self,
        order: &[TaskId],
        found: Option<Found>,
        goal: Goal,
        findings: &mut Findings,
    ) -> Result<(Layout, TimeRange), Refusal> {
        let sequence = schedule::judge(self.graph, order, &prices(self.problem, self.context), goal.memory_limit);
        if let Some(most) = goal.max_switches.filter(|&most| sequence.switches > most) {
            return Err(too_many_switches(most, sequence.switches, found.as_ref()));
        }
        if let Some(limit) = goal.memory_limit {
            self.report_spill(&sequence, limit, findings);
        }
        let time = total(sequence.seconds, order.iter().map(|&id| self.duration(id)));
        Ok((Layout::Sequential(sequence, found), time))
    }

    fn report_spill(&self, sequence: &Sequence, limit: Bytes, findings: &mut Findings) {
        let Some(spilling) = &sequence.spilling else { return };
        let peak = sequence.peak;
        if let Some(step) = sequence.steps.iter().find(|step| !step.spill.is_empty()) {
            let message = format!(
                "no order found stays within {limit}: this one peaks at {peak}, so the steps' `spill` moves {} to disk \
                 and back, which takes {}",
                spilling.written, spilling.seconds
            );
            let fix =
                format!("raise `memory_limit_bytes` to {}, or have large outputs written to tables", peak.whole());
            let finding = Finding::of(Verdict::Slow, FindingCode::OutputsSpilled, message).with_fix(fix);
            findings.add(step.task, finding);
        }
        if let Some((id, needed)) = spilling.too_large {
            let name = &self.problem.workflow.task(id).id;
            let message = format!("the inputs and output of `{name}` alone are {needed}, and the limit is {limit}");
            let fix = format!("raise `memory_limit_bytes` to {}, or have them written to tables", needed.whole());
            let finding = Finding::of(Verdict::Fails, FindingCode::MemoryLimitExceeded, message).with_fix(fix);
            findings.add(id, finding);
        }
    }

    fn side_by_side(
        &self,
        scheduler: Parallel,
        resources: &[Resource],
        findings: &mut Findings,
    ) -> Result<(Layout, TimeRange), Refusal> {
        let numbers = |names: &Vec<String>| names.iter().filter_map(|name| self.platforms.number(name)).collect();
        let plain =
            |it: &Resource| schedule::Resource { speed: it.speed, platforms: it.platforms.as_ref().map(numbers) };
        let plain: Vec<_> = resources.iter().map(plain).collect();
        let bandwidth = prices(self.problem, self.context).between_platforms;
        let pool = Pool::new(self.graph, &plain, &self.overrides(resources), bandwidth);
        let timetable = pool.map_err(|unfit| self.refuse(unfit))?.schedule(scheduler, self.context.cancel)?;

        let mut parts = vec![TimeRange::default(); self.costs.len()];
        for step in &timetable.steps {
            let (task, resource) = (self.problem.workflow.task(step.task), &resources[step.resource.unwrap_or(0)]);
            if task.cost.seconds_by_resource.contains_key(&resource.id) {
                continue;
            }
            let TimeRange { low, expected, high } = self.duration(step.task);
            let speed = resource.speed;
            parts[step.task] = TimeRange { low: low / speed, expected: expected / speed, high: high / speed };
            if self.platforms.offer(step.task, &self.costs[step.task]).is_by_resource {
                findings.add(step.task, unstated_resource(&task.id, &resource.id));
            }
        }
        let mut time = total(timetable.seconds, timetable.critical_path.iter().map(|&id| parts[id]));
        // A doubtful task off the critical path may still end last.
        let latest = timetable.steps.iter().map(|step| step.finish + parts[step.task].high - parts[step.task].expected);
        time.high = latest.fold(time.high, Seconds::max);
        Ok((Layout::Parallel(timetable), time))
    }

    fn overrides(&self, resources: &[Resource]) -> Vec<(TaskId, usize, Seconds)> {
        let numbers: BTreeMap<&String, usize> = resources.iter().map(|resource| &resource.id).zip(0..).collect();
        let tasks = self.problem.workflow.tasks().iter().enumerate().filter(|(_, task)| !task.delivery.is_view());
        let stated = tasks.flat_map(|(id, task)| task.cost.seconds_by_resource.iter().map(move |entry| (id, entry)));
        stated
            .map(|(id, (resource, &seconds))| (id, numbers[resource], seconds + self.costs[id].views.expected))
            .collect()
    }

    fn refuse(&self, unfit: Unfit) -> Refusal {
        match unfit {
            Unfit::Unserved(id) => {
                let refusal = Refusal::wrong("unserved_platform", "no resource serves this task's platform");
                self.problem.workflow.about(id)(refusal.within("platform"))
            }
            Unfit::TooLarge { limit } => {
                let message = format!("tasks and edges, times resources, may be at most {limit}; use fewer resources");
                Refusal::too_large("too_many_resources", message).within("resources").within("scheduling")
            }
        }
    }
}

fn too_many_switches(most: usize, switches: usize, found: Option<&Found>) -> Refusal {
    let reason = match found {
        Some(found) if found.fewest_switches > most => format!("every order needs at least {}", found.fewest_switches),
        Some(_) => format!("the best order found has {switches}; a higher `effort` may find a better one"),
        None => format!("this scheduler's order has {switches}; `search` may find a better one"),
    };
    let refusal = Refusal::wrong("limit_not_met", format!("`max_switches` is {most}, but {reason}"));
    refusal.within("max_switches").within("scheduling")
}

fn unstated_resource(task: &str, resource: &str) -> Finding {
    let message = format!("`{task}` has no time on `{resource}`, so its longest on any other resource is taken");
    let fix = "complete its `seconds_by_resource`, or keep it off that resource with a `platform`";
    Finding::of(Verdict::Unknown, FindingCode::MissingCost, message).with_fix(fix)
}
