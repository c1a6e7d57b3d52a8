//! A job and its machines as the numbers that boosted trees split on (Xu et al. 2021, 2.2.2).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::engine::ml::{Algorithm, Hardware, Param, Phase, Workload};

/// The algorithms and parameters that were seen most often.
#[derive(Clone, Debug, Default)]
pub struct Features(Vec<Trait>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    Algorithm(String),
    Number { param: String },
    Text { param: String, value: String },
}

const MAX_TRAITS: usize = 32;
/// Below every value of a parameter, after [`f64::asinh`].
const ABSENT: f64 = -1000.0;

impl Features {
    pub fn seen_in<'a>(jobs: impl Iterator<Item = &'a Workload>) -> Self {
        let mut counts: BTreeMap<Trait, usize> = BTreeMap::new();
        for job in jobs {
            let params = job.method.params().iter().map(|(param, value)| match value {
                Param::Number(_) => Trait::Number { param: param.clone() },
                Param::Text(value) => Trait::Text { param: param.clone(), value: value.clone() },
            });
            for seen in params.chain([Trait::Algorithm(job.method.name().to_owned())]) {
                *counts.entry(seen).or_default() += 1;
            }
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|(_, count)| Reverse(*count));
        Self(counts.into_iter().take(MAX_TRAITS).map(|(seen, _)| seen).collect())
    }

    pub fn of(&self, job: &Workload, hardware: &Hardware) -> Vec<f64> {
        let (sizes, method) = (job.sizes(), &job.method);
        let kind = match method.algorithm() {
            None => 0.0,
            Some(Algorithm::LinearRegression) => 1.0,
            Some(Algorithm::Kmeans) => 2.0,
            Some(_) => 3.0,
        };
        let machines = [f64::from(hardware.nodes), f64::from(hardware.cores_per_node), hardware.unified_memory.0];
        let amounts = machines.into_iter().chain([sizes.rows, sizes.features, sizes.cells()]).map(f64::ln);
        let traits = self.0.iter().map(|seen| match seen {
            Trait::Algorithm(name) => f64::from(method.name() == name),
            Trait::Number { param } => method.params().get(param).and_then(Param::number).map_or(ABSENT, f64::asinh),
            Trait::Text { param, value } => {
                f64::from(matches!(method.params().get(param), Some(Param::Text(text)) if text == value))
            }
        });
        amounts.chain([kind, f64::from(method.phase() == Phase::Predict)]).chain(traits).collect()
    }
}
