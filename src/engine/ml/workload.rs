//! What is trained or applied, where, and on which machines. Observations are stored in these terms.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, BytesPerSecond, Rows};

/// One fit or prediction, with the size of its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub method: Method,
    pub rows: Rows,
    pub features: u32,
}

/// A job without its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Method {
    algorithm: String,
    phase: Phase,
    params: BTreeMap<String, Param>,
}

/// Whether a model is trained, or applied to rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Fit,
    Predict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Param {
    Number(f64),
    Text(String),
}

/// `python` is scikit-learn in one process, and `spark` is MLlib on the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    Python,
    Spark,
}

/// The part of a cluster that a job's time depends on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    pub nodes: u32,
    pub cores_per_node: u32,
    /// What one executor's tasks and cache share.
    pub unified_memory: Bytes,
    /// The throughput of one core, while all cores read.
    pub disk_read: BytesPerSecond,
}

/// The algorithms that have a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    LogisticRegression,
    LinearRegression,
    DecisionTree,
    RandomForest,
    GradientBoosting,
    NaiveBayes,
    Kmeans,
}

pub const ALGORITHMS: [(&str, Algorithm); 7] = [
    ("logistic_regression", Algorithm::LogisticRegression),
    ("linear_regression", Algorithm::LinearRegression),
    ("decision_tree", Algorithm::DecisionTree),
    ("random_forest", Algorithm::RandomForest),
    ("gradient_boosting", Algorithm::GradientBoosting),
    ("naive_bayes", Algorithm::NaiveBayes),
    ("kmeans", Algorithm::Kmeans),
];

/// The parameters that the formulas read, each with its names in scikit-learn and MLlib.
const KNOWN_PARAMS: [(&str, &[&str]); 4] = [
    ("max_iter", &["maxIter"]),
    ("trees", &["n_estimators", "numTrees"]),
    ("max_depth", &["maxDepth"]),
    ("k", &["n_clusters"]),
];
const MAX_PARAM_VALUE: f64 = 1e9;
const MAX_PARAMS: usize = 100;
const MAX_TEXT_BYTES: usize = 256;

/// A job's sizes, as the formulas read them. What does not apply to the algorithm is 1.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub rows: f64,
    pub features: f64,
    pub iterations: f64,
    pub trees: f64,
    pub depth: f64,
    pub clusters: f64,
}

impl Method {
    /// A refusal points at `algorithm` or into `params`.
    pub fn new(algorithm: &str, phase: Phase, given: BTreeMap<String, Param>) -> Result<Self, Refusal> {
        let wrong = |message: String| Refusal::wrong("invalid_value", message);
        let algorithm = algorithm.trim().to_lowercase();
        if !(1..=MAX_TEXT_BYTES).contains(&algorithm.len()) {
            return Err(wrong(format!("an algorithm's name has from 1 to {MAX_TEXT_BYTES} bytes")).within("algorithm"));
        }
        if given.len() > MAX_PARAMS {
            return Err(wrong(format!("a job has at most {MAX_PARAMS} parameters")).within("params"));
        }
        let mut params = BTreeMap::new();
        for (name, value) in given {
            let refuse = |message: String| Err(wrong(message).within(&name).within("params"));
            let known = KNOWN_PARAMS.iter().find(|(known, aliases)| *known == name || aliases.contains(&&*name));
            if known.is_some() && !value.number().is_some_and(|number| (1.0..=MAX_PARAM_VALUE).contains(&number)) {
                return refuse(format!("`{name}` must be a number from 1 to {MAX_PARAM_VALUE:e}"));
            }
            if name.len() > MAX_TEXT_BYTES || matches!(&value, Param::Text(text) if text.len() > MAX_TEXT_BYTES) {
                return refuse(format!("a parameter's name and value have at most {MAX_TEXT_BYTES} bytes each"));
            }
            let key = known.map_or(name.as_str(), |(known, _)| known);
            if params.insert(key.to_owned(), value).is_some() {
                return refuse(format!("`{key}` is given twice, under two of its names"));
            }
        }
        Ok(Self { algorithm, phase, params })
    }

    pub fn name(&self) -> &str {
        &self.algorithm
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn params(&self) -> &BTreeMap<String, Param> {
        &self.params
    }

    pub fn algorithm(&self) -> Option<Algorithm> {
        ALGORITHMS.iter().find(|(name, _)| *name == self.algorithm).map(|(_, algorithm)| *algorithm)
    }

    /// The parameters that the algorithm's formula reads, with the value assumed for one that is left out.
    pub fn defaults(&self) -> &'static [(&'static str, f64)] {
        match self.algorithm() {
            Some(Algorithm::LogisticRegression) => &[("max_iter", 100.0)],
            Some(Algorithm::DecisionTree) => &[("max_depth", 10.0)],
            Some(Algorithm::RandomForest) => &[("trees", 100.0), ("max_depth", 10.0)],
            Some(Algorithm::GradientBoosting) => &[("trees", 100.0), ("max_depth", 3.0)],
            Some(Algorithm::Kmeans) => &[("k", 8.0), ("max_iter", 20.0)],
            Some(Algorithm::LinearRegression | Algorithm::NaiveBayes) => &[],
            None => &[("max_iter", 1.0), ("trees", 1.0)],
        }
    }

    /// The [`Self::defaults`] that are left out, and matter in this phase.
    pub(super) fn assumed(&self) -> impl Iterator<Item = &(&'static str, f64)> {
        let matters = |param: &str| self.phase == Phase::Fit || param != "max_iter";
        self.defaults().iter().filter(move |(param, _)| matters(param) && self.given(param).is_none())
    }

    fn given(&self, param: &str) -> Option<f64> {
        // MLlib's boosting calls its trees `maxIter`.
        let stands_in = param == "trees" && self.algorithm() == Some(Algorithm::GradientBoosting);
        self.params.get(param).or(self.params.get("max_iter").filter(|_| stands_in))?.number()
    }

    fn read(&self, param: &str) -> f64 {
        let default = self.defaults().iter().find(|(name, _)| *name == param);
        default.map_or(1.0, |(_, default)| self.given(param).unwrap_or(*default))
    }
}

impl Workload {
    pub fn sizes(&self) -> Sizes {
        let rows = self.rows.0.max(1.0);
        Sizes {
            rows,
            features: f64::from(self.features.max(1)),
            iterations: self.method.read("max_iter"),
            trees: self.method.read("trees"),
            // Most branches end, pure or too small to split, before the rows are down to one a leaf.
            depth: self.method.read("max_depth").min(rows.log2() - 3.0).max(1.0),
            clusters: self.method.read("k"),
        }
    }
}

impl Sizes {
    pub fn cells(&self) -> f64 {
        self.rows * self.features
    }

    /// The data as a dense matrix of doubles.
    pub fn matrix(&self) -> Bytes {
        Bytes(8.0 * self.cells())
    }

    /// The leaves of all trees.
    pub fn leaves(&self) -> f64 {
        self.trees * self.depth.exp2()
    }
}

impl Param {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }
}

impl Platform {
    pub const BOTH: [Self; 2] = [Self::Python, Self::Spark];

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Spark => "spark",
        }
    }
}

impl From<&Cluster> for Hardware {
    fn from(cluster: &Cluster) -> Self {
        Self {
            nodes: cluster.nodes,
            cores_per_node: cluster.cores_per_node,
            unified_memory: cluster.unified_memory(),
            disk_read: cluster.disk_read.at(f64::from(cluster.cores_per_node)),
        }
    }
}

impl Hardware {
    /// One Python process has one node.
    pub fn cores(&self, platform: Platform) -> f64 {
        let nodes = if platform == Platform::Spark { self.nodes } else { 1 };
        f64::from(nodes) * f64::from(self.cores_per_node)
    }
}
