//! The memory that a job needs, its data included, and the size of what it makes.

use super::workload::{Algorithm, Hardware, Phase, Platform, Sizes, Workload};
use crate::types::units::Bytes;

/// An interpreter that has imported NumPy and scikit-learn.
const PYTHON_PROCESS: Bytes = Bytes(190e6);
/// The headers and references of a JVM object that wraps an array.
const JVM_ROW: f64 = 64.0;

/// The memory in the one Python process, or summed over Spark's executors.
pub fn needed(job: &Workload, platform: Platform, hardware: &Hardware) -> Bytes {
    let sizes = job.sizes();
    let (copies, each_row) = match platform {
        Platform::Python => python_work(job, sizes, hardware.cores(platform)),
        Platform::Spark => spark_work(job, sizes),
    };
    let process = if platform == Platform::Python { PYTHON_PROCESS } else { Bytes::ZERO };
    let labels = 8.0;
    process + sizes.matrix() * (1.0 + copies) + Bytes(sizes.rows * (labels + each_row)) + model(job)
}

/// What all executors can cache.
pub fn spark_pool(hardware: &Hardware) -> Bytes {
    hardware.unified_memory * f64::from(hardware.nodes)
}

/// The size of the output: a model, or one double for each row.
pub fn output(job: &Workload) -> Bytes {
    match job.method.phase() {
        Phase::Fit => model(job),
        Phase::Predict => job.rows * Bytes(8.0),
    }
}

fn model(job: &Workload) -> Bytes {
    let sizes = job.sizes();
    Bytes(match job.method.algorithm() {
        // Two nodes a leaf, each with its class counts.
        Some(Algorithm::DecisionTree | Algorithm::RandomForest | Algorithm::GradientBoosting) => 160.0 * sizes.leaves(),
        // A mean and a variance for each of two classes.
        Some(Algorithm::NaiveBayes) => 32.0 * sizes.features,
        _ => 8.0 * (sizes.features + 1.0) * sizes.clusters,
    })
}

/// Further copies of the matrix, and bytes for each row, from the peak resident memory of scikit-learn's estimators.
fn python_work(job: &Workload, sizes: Sizes, cores: f64) -> (f64, f64) {
    // Trees work on a copy in single precision.
    match (job.method.algorithm(), job.method.phase()) {
        (Some(Algorithm::LogisticRegression), Phase::Fit) => (0.0, 44.0),
        (Some(Algorithm::LinearRegression), Phase::Fit) => (2.0, 24.0),
        (Some(Algorithm::DecisionTree), Phase::Fit) => (0.5, 64.0),
        (Some(Algorithm::RandomForest), Phase::Fit) => (0.5, 84.0 * cores.min(sizes.trees)),
        (Some(Algorithm::GradientBoosting), Phase::Fit) => (0.5, 120.0),
        (Some(Algorithm::NaiveBayes), Phase::Fit) => (1.0, 16.0),
        (Some(Algorithm::Kmeans), Phase::Fit) => (2.0, 12.0),
        (Some(Algorithm::LogisticRegression | Algorithm::LinearRegression | Algorithm::Kmeans), Phase::Predict) => {
            (0.0, 16.0)
        }
        (Some(Algorithm::DecisionTree | Algorithm::RandomForest | Algorithm::GradientBoosting), Phase::Predict) => {
            (0.5, 40.0)
        }
        (Some(Algorithm::NaiveBayes), Phase::Predict) => (2.0, 16.0),
        (None, _) => (1.0, 64.0),
    }
}

/// The same for MLlib, from what each algorithm persists.
fn spark_work(job: &Workload, sizes: Sizes) -> (f64, f64) {
    match (job.method.algorithm(), job.method.phase()) {
        (Some(Algorithm::LinearRegression | Algorithm::NaiveBayes), _) | (_, Phase::Predict) => (0.0, 0.0),
        // Standardised rows, stacked in blocks.
        (Some(Algorithm::LogisticRegression), Phase::Fit) => (1.0, 16.0),
        // An integer bin for each cell, and a row's count in each tree's bootstrap.
        (Some(Algorithm::RandomForest), Phase::Fit) => (0.5, 2.0 * JVM_ROW + 4.0 * sizes.trees),
        (Some(Algorithm::DecisionTree | Algorithm::GradientBoosting), Phase::Fit) => (0.5, 2.0 * JVM_ROW),
        (Some(Algorithm::Kmeans) | None, Phase::Fit) => (1.0, JVM_ROW),
    }
}
