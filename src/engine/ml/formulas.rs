//! A job's time as a sum of terms, one for each part of the algorithm's work.
//!
//! Each coefficient is in seconds, on two cores, for dense data that is already in memory, with every iteration used.
//! They come from timings of scikit-learn and MLlib: `docs/ml.md` says from how many.

use super::memory;
use super::workload::{Algorithm, Hardware, Phase, Platform, Sizes, Workload};
use crate::types::units::Bytes;

/// The seconds of each term. The first [`OVERHEADS`] do not grow with the data: starting, and starting each step.
pub type Terms = Vec<f64>;
pub const OVERHEADS: usize = 2;

const REFERENCE_CORES: f64 = 2.0;
/// Ten times the cores are eight times as fast.
const CORES_EXPONENT: f64 = 0.9;
/// A row gets cheaper in a long Spark job, as the JVM compiles and its heap settles.
const SPARK_ROWS_EXPONENT: f64 = 0.85;
/// A row gets costlier in a large array, as the processor's caches run out.
const PYTHON_ROWS_EXPONENT: f64 = 1.04;

pub fn terms(job: &Workload, platform: Platform, hardware: &Hardware) -> Terms {
    let (algorithm, sizes, cores) = (job.method.algorithm(), job.sizes(), hardware.cores(platform));
    match (platform, job.method.phase()) {
        (Platform::Python, Phase::Fit) => python_fit(algorithm, sizes, cores),
        (Platform::Python, Phase::Predict) => python_predict(algorithm, sizes, cores),
        (Platform::Spark, Phase::Fit) => {
            let mut terms = spark_fit(algorithm, sizes, cores);
            terms.push(reading_spilled_cache(job, hardware));
            terms
        }
        (Platform::Spark, Phase::Predict) => spark_predict(algorithm, sizes, cores),
    }
}

/// The time on `cores` of what takes one second on the reference machine.
fn core_factor(cores: f64) -> f64 {
    (REFERENCE_CORES / cores).powf(CORES_EXPONENT)
}

/// The rows, weighted by their cost at this scale. Outside the measured range, time is linear in the rows.
fn effective_rows(rows: f64, exponent: f64) -> f64 {
    rows * (rows.clamp(1e3, 5e6) / 1e5).powf(exponent - 1.0)
}

/// The features tried at each split.
fn features_per_split(algorithm: Algorithm, features: f64) -> f64 {
    if algorithm == Algorithm::RandomForest { features.sqrt() } else { features }
}

fn python_fit(algorithm: Option<Algorithm>, sizes: Sizes, cores: f64) -> Terms {
    const START: f64 = 1.3e-3;
    let Sizes { features, iterations, trees, depth, clusters, .. } = sizes;
    let rows = effective_rows(sizes.rows, PYTHON_ROWS_EXPONENT);
    let cells = rows * features;
    let validating = 3.2e-9 * cells;
    // The allocator reuses no block over 32 MiB, so every copy of a larger matrix first faults in its pages.
    let fresh_cells = cells / (1.0 + (Bytes::MIB * 32.0 / sizes.matrix()).powi(4));
    match algorithm {
        Some(Algorithm::LogisticRegression) => {
            let (losses, gradients) = (3.1e-8 * iterations * rows, 1.7e-9 * iterations * cells * core_factor(cores));
            vec![START, 1.3e-4 * iterations, validating, losses, gradients]
        }
        Some(Algorithm::LinearRegression) => {
            let factorising = 2.2e-10 * cells * features.min(sizes.rows) * core_factor(cores);
            vec![START, 0.0, 1.3e-8 * cells, 6.3e-8 * fresh_cells, factorising]
        }
        Some(Algorithm::NaiveBayes) => vec![START, 0.0, 9.5e-9 * cells, 1.9e-8 * fresh_cells, 1.2e-7 * rows],
        Some(Algorithm::Kmeans) => {
            let visits = iterations * rows * core_factor(cores);
            let (distances, nearest) = (6.7e-11 * visits * clusters * features, 7.3e-10 * visits * clusters);
            vec![START, 5.5e-5 * iterations, 1.1e-8 * cells, 1.9e-8 * fresh_cells, 1.5e-8 * visits, distances, nearest]
        }
        Some(algorithm @ (Algorithm::DecisionTree | Algorithm::RandomForest | Algorithm::GradientBoosting)) => {
            // Only a forest grows trees side by side, each on the 63% of the rows that its bootstrap holds.
            let (each_tree, each_comparison, each_row, share) = match algorithm {
                Algorithm::RandomForest => (2.5e-3, 2.2e-9, 4.4e-8 * depth, core_factor(cores.min(trees))),
                Algorithm::GradientBoosting => (5e-4, 8.3e-9, 3.2e-7, 1.0),
                _ => (5e-4, 7.9e-9, 4.7e-8 * depth, 1.0),
            };
            let sorted = trees * depth * rows * features_per_split(algorithm, features) * share;
            let sorting = each_comparison * sorted * sizes.rows.log2();
            // A column is gathered from a row-major matrix, which misses the processor's cache once it outgrows it.
            let gathering = 2.6e-8 * sorted * sizes.cells() / (sizes.cells() + 4e6);
            vec![START, each_tree * trees, validating, sorting, gathering, each_row * trees * rows * share]
        }
        None => vec![START, 0.0, 1e-7 * sizes.cells() * iterations * trees],
    }
}

fn spark_fit(algorithm: Option<Algorithm>, sizes: Sizes, cores: f64) -> Terms {
    /// A stage's round trip between the driver and the executors.
    const JOB: f64 = 0.049;
    /// MLlib solves the normal equations up to this many features, and iterates beyond.
    const MAX_GRAM_FEATURES: f64 = 4096.0;
    let Sizes { features, iterations, trees, depth, clusters, .. } = sizes;
    let rows = effective_rows(sizes.rows * core_factor(cores), SPARK_ROWS_EXPONENT);
    let cells = rows * features;
    match algorithm {
        Some(Algorithm::LogisticRegression) => {
            vec![0.51, JOB * iterations, 8.4e-7 * rows, 5.6e-8 * cells, 2e-9 * iterations * cells]
        }
        Some(Algorithm::LinearRegression) => {
            vec![0.27, 0.0, 8.4e-7 * rows, 2.1e-8 * cells, 2e-10 * cells * features.min(MAX_GRAM_FEATURES)]
        }
        Some(Algorithm::NaiveBayes) => vec![0.2, 0.0, 8.4e-7 * rows, 2.1e-8 * cells],
        Some(Algorithm::Kmeans) => {
            let visits = iterations * rows;
            let (distances, nearest) = (1e-9 * visits * clusters * features, 5.1e-9 * visits * clusters);
            vec![0.47, 0.032 * iterations, 1.9e-6 * rows, 1.3e-7 * cells, 2e-7 * visits, distances, nearest]
        }
        Some(algorithm @ (Algorithm::DecisionTree | Algorithm::RandomForest | Algorithm::GradientBoosting)) => {
            // One job grows a level: of all the trees of a forest, but of one tree when boosting.
            let jobs = depth * if algorithm == Algorithm::GradientBoosting { trees } else { 1.0 };
            let tried = features_per_split(algorithm, features);
            let finding_bins = 1.3e-6 * features * sizes.rows.min(10_000.0) * core_factor(cores);
            let visits = trees * depth * rows;
            let (routing, counting) = (9.1e-8 * visits, 6.7e-9 * visits * tried);
            let choosing_splits = 1e-5 * sizes.leaves() * tried;
            vec![0.28, JOB * jobs, finding_bins, 1e-6 * rows, 6.1e-8 * cells, routing, counting, choosing_splits]
        }
        None => vec![0.3, 0.0, 1e-7 * sizes.cells() * core_factor(cores) * iterations * trees],
    }
}

/// What does not fit the executors' memory is read from disk again in every pass.
fn reading_spilled_cache(job: &Workload, hardware: &Hardware) -> f64 {
    let Sizes { iterations, trees, depth, .. } = job.sizes();
    let passes = iterations * depth * if job.method.algorithm() == Some(Algorithm::RandomForest) { 1.0 } else { trees };
    let spilled = memory::needed(job, Platform::Spark, hardware) - memory::spark_pool(hardware);
    passes * (spilled.max(Bytes::ZERO) / hardware.cores(Platform::Spark) / hardware.disk_read).0
}

fn python_predict(algorithm: Option<Algorithm>, sizes: Sizes, cores: f64) -> Terms {
    const START: f64 = 3e-4;
    let Sizes { rows, trees, depth, clusters, .. } = sizes;
    let cells = sizes.cells();
    match algorithm {
        Some(Algorithm::LogisticRegression) => vec![START, 0.0, 1.6e-8 * rows, 1.3e-9 * cells],
        Some(Algorithm::LinearRegression) => vec![START, 0.0, 6e-9 * rows, 1.3e-9 * cells],
        Some(Algorithm::NaiveBayes) => vec![START, 0.0, 4e-8 * rows, 2e-8 * cells],
        Some(Algorithm::Kmeans) => {
            let pairs = rows * clusters * core_factor(cores);
            vec![START, 0.0, 1.3e-9 * cells, 7.6e-10 * pairs, 6.1e-11 * pairs * sizes.features]
        }
        Some(Algorithm::DecisionTree) => vec![START, 0.0, 2e-9 * cells, 1.2e-8 * depth * rows],
        Some(Algorithm::RandomForest) => {
            vec![5e-3, 1e-4 * trees, 2e-9 * cells, 4.5e-9 * trees * depth * rows * core_factor(cores.min(trees))]
        }
        Some(Algorithm::GradientBoosting) => vec![START, 0.0, 2e-9 * cells, 6.5e-9 * trees * depth * rows],
        None => vec![START, 0.0, 1e-8 * cells * trees],
    }
}

fn spark_predict(algorithm: Option<Algorithm>, sizes: Sizes, cores: f64) -> Terms {
    const START: f64 = 0.15;
    let Sizes { features, trees, depth, clusters, .. } = sizes;
    let rows = effective_rows(sizes.rows * core_factor(cores), SPARK_ROWS_EXPONENT);
    let cells = rows * features;
    let applying = match algorithm {
        Some(Algorithm::LogisticRegression | Algorithm::LinearRegression) => 0.0,
        Some(Algorithm::NaiveBayes) => 2e-8 * cells,
        Some(Algorithm::Kmeans) => 5e-10 * cells * clusters,
        Some(Algorithm::DecisionTree | Algorithm::RandomForest | Algorithm::GradientBoosting) => {
            1.3e-8 * trees * depth * rows
        }
        None => return vec![START, 0.0, 2e-8 * cells * trees],
    };
    vec![START, 0.0, 3e-7 * rows, 3e-9 * cells, applying]
}
