//! Keeps each cluster's [`Feedback`] in step with its stored observations.
//!
//! Only observations are stored. Feedback is a function of them, so every process has the same.

use std::sync::Arc;

use chrono::Utc;

use super::context::{Setting, StoredCluster};
use super::{Failure, Service, WorkContext, planning, stored};
use crate::api::cluster::ClusterChoice;
use crate::api::json;
use crate::api::workflow::WorkflowRequest;
use crate::feedback::{Executors, Feedback, Record, TaskFeedback, TaskRecord};
use crate::learn;
use crate::store::{Lease, Remembered, Watermark, is_same_epoch};
use crate::types::cancel::Cancel;

/// How many of the newest runs are loaded. Older ones would have faded to nothing.
pub(super) const REMEMBERED: Remembered =
    Remembered { of_a_kind: learn::REMEMBERED as i64, of_a_job: TaskFeedback::RUNS_PER_TASK as i64 };
/// A decoded record and its part of the models take about this many times its stored bytes.
const DECODED_FACTOR: usize = 4;

/// What a cluster's feedback depends on: the version of its observations, and its executors.
pub(super) type FeedbackVersion = (String, Executors);

pub(super) struct LoadedFeedback {
    pub feedback: Arc<Feedback>,
    version: FeedbackVersion,
    /// How far the cluster's own observations have been read.
    watermark: Watermark,
    /// The stored bytes of all that were read. Some may have dropped out since.
    bytes: usize,
}

impl Service {
    /// What the stored cluster `name` has learned. Any other cluster has only what all clusters share.
    pub(super) async fn feedback(
        &self,
        name: Option<&str>,
        cluster: &StoredCluster,
        cancel: &Cancel,
    ) -> Result<Arc<Feedback>, Failure> {
        let (key, version) =
            (name.map(str::to_owned), (cluster.history_version.clone(), Executors::of(&cluster.cluster)));
        let earlier = self.feedback.get(&key);
        let load = async || {
            let caught_up = match earlier {
                Some(earlier) => self.catch_up(name, &earlier, &version, cancel).await?,
                None => None,
            };
            let loaded = match caught_up {
                Some(loaded) => loaded,
                None => self.load_feedback(name, &version, cancel).await?,
            };
            let bytes = loaded.bytes * DECODED_FACTOR;
            Ok::<_, Failure>((Arc::new(loaded), bytes))
        };
        Ok(Arc::clone(&self.feedback.get_or_load(&key, version.clone(), load).await?.feedback))
    }

    async fn load_feedback(
        &self,
        name: Option<&str>,
        version: &FeedbackVersion,
        cancel: &Cancel,
    ) -> Result<LoadedFeedback, Failure> {
        let (own, watermark) = match name {
            Some(name) => self.store.own_records(name, REMEMBERED).await?,
            None => Default::default(),
        };
        let shared = self.store.shared_records(name, REMEMBERED).await?;
        let feedback = Feedback::fit(decode(&own, version.1), &decode(&shared, version.1), cancel)?;
        let bytes = own.iter().chain(&shared).map(String::len).sum();
        Ok(LoadedFeedback { feedback: Arc::new(feedback), version: version.clone(), watermark, bytes })
    }

    /// Reads only the observations that were added since `earlier`. `None` if anything else has changed.
    async fn catch_up(
        &self,
        name: Option<&str>,
        earlier: &LoadedFeedback,
        version: &FeedbackVersion,
        cancel: &Cancel,
    ) -> Result<Option<LoadedFeedback>, Failure> {
        let is_extension = is_same_epoch(&earlier.version.0, &version.0) && earlier.version.1 == version.1;
        let Some(name) = name.filter(|_| is_extension) else { return Ok(None) };
        let Some((newer, watermark)) = self.store.records_after(name, &earlier.watermark, REMEMBERED).await? else {
            return Ok(None);
        };
        let feedback = Arc::new(earlier.feedback.extended(decode(&newer, version.1), cancel)?);
        let bytes = earlier.bytes + newer.iter().map(String::len).sum::<usize>();
        Ok(Some(LoadedFeedback { feedback, version: version.clone(), watermark, bytes }))
    }

    /// Gives a scale to the runs that were posted between the last workflow of this name and this stored one.
    pub(super) async fn add_scales(
        &self,
        lease: &Lease,
        request: &WorkflowRequest,
        worker: &WorkContext,
    ) -> Result<(), Failure> {
        let (Some(name), Some(cluster)) = (&request.name, ClusterChoice::base(request.cluster.as_ref())) else {
            return Ok(());
        };
        let setting = self.setting(request.cluster.as_ref(), worker).await?;
        if !setting.feedback.tasks.lacks_scales(name) {
            return Ok(());
        }
        let unscaled = |(id, record): (String, String)| match stored(&record) {
            Ok(Record::Task(run)) if run.workflow == *name && run.scale.is_none() => Some((id, run)),
            _ => None,
        };
        let posted = self.store.task_records_before(cluster, name, &lease.id).await?;
        let (ids, runs): (Vec<String>, Vec<TaskRecord>) = posted.into_iter().filter_map(unscaled).unzip();
        if runs.is_empty() {
            return Ok(());
        }
        let tables = request.parse(self.limits.request, &worker.cancel)?.table_names();
        let setting = Setting { cluster: self.cluster_as_of_batch(cluster, worker).await?.cluster.clone(), ..setting };
        let scaled = self.in_context(&setting, &tables, Utc::now(), &worker.cancel, |context| {
            planning::scale_earlier_runs(request, &runs, context)
        });
        let encode = |(id, run): (String, Option<TaskRecord>)| Some((id, json::write(&Record::Task(run?))));
        let scaled: Vec<_> = ids.into_iter().zip(scaled.await?).filter_map(encode).collect();
        if !scaled.is_empty() {
            self.store.replace_records(cluster, &scaled).await?;
            self.clusters.remove(&cluster.to_owned());
        }
        Ok(())
    }
}

/// A damaged record is passed over, so that it cannot stop every estimate. A task's run that does not say what it ran
/// on is taken to have had the cluster's `executors`.
fn decode(records: &[String], executors: Executors) -> Vec<Record> {
    let with_executors = |record| match record {
        Record::Task(run) if run.scale.is_none() => {
            Record::Task(TaskRecord { executors: run.executors.or(Some(executors)), ..run })
        }
        record => record,
    };
    records.iter().flat_map(|record| stored(record)).map(with_executors).collect()
}
