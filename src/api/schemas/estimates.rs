//! The schemas of the core's types that are part of estimates and plans.

use std::collections::BTreeMap;

use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::cardinality::Basis;
use crate::cluster::Storage;
use crate::engine::Model;
use crate::engine::ml::{Phase, Platform};
use crate::engine::risk::Collect;
use crate::engine::spark::{Evidence, EvidenceSource, JoinStrategy, Metrics, Operator, StageCost};
use crate::learn::{Accuracy, PredictedRun};
use crate::types::finding::{Finding, FindingCode, Fix, Severity, Verdict};
use crate::types::units::{Bytes, Rows, Seconds};

describe! {
    /// Where rows come from: exact counts, a sample, column statistics, or a guess for want of them.
    #[serde(rename_all = "snake_case")]
    enum Basis as RowBasis {
        Exact,
        Sample,
        Statistics,
        Guess,
    }
}

describe! {
    /// Whether a model is trained, or applied to rows.
    #[serde(rename_all = "snake_case")]
    enum Phase as Phase {
        Fit,
        Predict,
    }
}

describe! {
    /// `python` is scikit-learn in one process, and `spark` is MLlib on the whole cluster.
    #[serde(rename_all = "snake_case")]
    enum Platform as MlPlatform {
        Python,
        Spark,
    }
}

describe! {
    /// How rows and time of SQL are estimated.
    #[serde(rename_all = "snake_case")]
    enum Model as Model {
        /// Rows from samples; time from the stages that Spark would run, corrected by the cluster's observations.
        Staged,
        /// Xu et al. 2021: rows from histograms and independence; time from bytes read, written and sent.
        Classic,
    }
}

describe! {
    /// How the driver takes a result: `rows` as `collect()` does, `pandas` as `toPandas()`.
    #[serde(rename_all = "snake_case")]
    enum Collect as Collect {
        Rows,
        Pandas,
    }
}

describe! {
    /// Where the tables' files are: `disk` is local disks or HDFS, and `object_store` is S3 and its kin.
    #[serde(rename_all = "snake_case")]
    enum Storage as Storage {
        Disk,
        ObjectStore,
    }
}

describe! {
    /// Spark's task metrics as they are predicted, summed over the query.
    struct Metrics as Metrics {
        /// `executorRunTime`.
        task_seconds: Seconds,
        /// `executorCpuTime`.
        cpu_seconds: Seconds,
        tasks: u64,
        /// `recordsRead`: after pruning, and before filters.
        input_rows: Rows,
        input_bytes: Bytes,
        /// Written to shuffles.
        shuffle_rows: Rows,
        /// Written to shuffles, compressed.
        shuffle_bytes: Bytes,
        /// `diskBytesSpilled`.
        spill_bytes: Bytes,
    }
}

describe! {
    /// What a predicted time rests on.
    struct Evidence as Evidence {
        source: EvidenceSource,
        /// The observed runs behind it.
        runs: usize,
    }
}

describe! {
    /// `defaults`: no observed run. `other_clusters`: only runs elsewhere. `cluster`: runs of other work on this cluster.
    /// `own_runs`: runs of this very work.
    #[serde(rename_all = "snake_case")]
    enum EvidenceSource as EvidenceSource {
        Defaults,
        OtherClusters,
        Cluster,
        OwnRuns,
    }
}

describe! {
    /// One operator of a query's plan, above its inputs.
    struct Operator as Operator {
        /// `query` at the top; below it `scan`, `filter`, `shuffle`, `sort_merge_join` and so on.
        operator: &'static str,
        /// Its table or keys, and what Spark changes about it while it runs.
        #[serde(skip_serializing_if = "String::is_empty")]
        detail: String,
        rows: Rows,
        /// The rows times the plain sum of their columns' widths.
        bytes: Bytes,
        /// Its own part of the query's time, without its inputs'. All operators' seconds add up to the query's.
        seconds: Seconds,
        basis: Basis,
        /// What Spark takes the size to be when it picks a join.
        spark_bytes: Bytes,
        /// On the last operator of each stage.
        #[serde(skip_serializing_if = "Option::is_none")]
        stage: Option<StageCost>,
        /// The plan is too deep for JSON parsers, so `inputs` lists all operators below this one, each before its own.
        #[serde(rename = "flattened", skip_serializing_if = "std::ops::Not::not")]
        is_flattened: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[schema(no_recursion)]
        inputs: Vec<Operator>,
    }
}

describe! {
    /// The operators between two exchanges, which run as one set of tasks. Its seconds are parts of the query's time.
    struct StageCost as StageCost {
        tasks: u64,
        /// The rounds in which the cluster's cores get through the tasks.
        waves: u64,
        /// The busiest task's share of the stage's work.
        largest_task_share: f64,
        /// Adaptive execution spreads a hot key over several tasks.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        splits_skew: bool,
        /// Written to disk for want of memory.
        spill_bytes: Bytes,
        /// Starting the stage and its tasks.
        overhead_seconds: Seconds,
        cpu_seconds: Seconds,
        /// Waiting for the disk, beyond what computing hides.
        disk_seconds: Seconds,
        /// Likewise for the network.
        network_seconds: Seconds,
    }
}

describe! {
    /// How Spark runs a join.
    #[serde(rename_all = "snake_case")]
    enum JoinStrategy as JoinStrategy {
        BroadcastHash,
        SortMerge,
        ShuffleHash,
        BroadcastNestedLoop,
        Cartesian,
    }
}

describe! {
    /// Something to know about a query or a task before it runs.
    struct Finding as Finding {
        /// Stable, for programs and waivers.
        // A string in the schema, so that a generated client can read the codes of later versions.
        #[schema(value_type = String, example = "missing_statistics")]
        code: FindingCode,
        severity: Severity,
        /// What this finding alone leads to. An answer's verdict is the worst of its findings'.
        #[serde(default)]
        verdict: Verdict,
        #[serde(skip_serializing_if = "Option::is_none")]
        task: Option<String>,
        /// All tasks that it stands for, if there are several. `task` is then the first, or absent.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tasks: Vec<String>,
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        fix: Option<Fix>,
    }
}

describe! {
    #[serde(rename_all = "snake_case")]
    enum Severity as Severity {
        Info,
        Warning,
        Error,
    }
}

describe! {
    /// What to do about a finding.
    struct Fix as Fix {
        text: String,
        /// Settings that clear the finding.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        spark_conf: BTreeMap<String, String>,
        /// The predicted time of the query with those settings.
        #[serde(skip_serializing_if = "Option::is_none")]
        seconds: Option<Seconds>,
    }
}

describe! {
    /// Whether the work will end well. `unknown` means that a statistic or a model that decides it is missing.
    #[serde(rename_all = "snake_case")]
    enum Verdict as Verdict {
        Fits,
        Slow,
        Unknown,
        AtRisk,
        Fails,
    }
}

describe! {
    /// How well a model predicted runs that it had not seen, by formula (12) of Xu et al. 2021:
    /// |actual − estimate| / actual.
    struct Accuracy as Accuracy {
        /// The runs that the model remembers.
        observations: usize,
        /// 0.2 is 20%. Null without observations.
        mean_error: Option<f64>,
        /// Unlike the mean, not moved by one absurd observation.
        median_error: Option<f64>,
        /// At most 100 of the runs behind those errors, evenly picked.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        sample: Vec<PredictedRun>,
    }
}

describe! {
    /// A run's time, and what was predicted without knowing it.
    struct PredictedRun as PredictedRun {
        predicted_seconds: Seconds,
        seconds: Seconds,
    }
}

impl PartialSchema for FindingCode {
    fn schema() -> RefOr<Schema> {
        let names =
            ObjectBuilder::new().schema_type(Type::String).enum_values(Some(Self::ALL.iter().map(|it| it.name())));
        names.description(Some("The kind of a finding.")).into()
    }
}

impl ToSchema for FindingCode {}
