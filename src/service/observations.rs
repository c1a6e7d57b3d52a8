//! Adding, listing and deleting observed runs.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use chrono::Utc;
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::context::{Setting, StoredCluster};
use super::{Failure, Service, WorkContext, idempotency, is_id, page_range, planning, stored};
use crate::api::json;
use crate::api::observation::{Accuracy, ObservationsRequest};
use crate::api::page::{Page, Paging};
use crate::api::stored::{Learned, StoredObservation};
use crate::api::workflow::WorkflowRequest;
use crate::feedback::Record;
use crate::planner::Context;
use crate::redact;
use crate::store::{ClusterRow, NewObservation, ObservationRow, Scope};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// A request's observations as raw JSON, to be stored.
#[derive(Deserialize)]
struct Submitted {
    observations: Vec<Box<RawValue>>,
}

impl Service {
    /// Returns once the cluster's models have learned.
    pub async fn observe(self: &Arc<Self>, name: String, body: Bytes, key: Option<String>) -> Result<Learned, Failure> {
        self.compute(async move |service, WorkContext { cancel, .. }| {
            let mut cluster = service.addressed_cluster(&name).await?;
            let request: ObservationsRequest = json::read(&body)?;
            let Submitted { observations: submitted } = json::read(&body)?;
            let masked: Vec<Option<String>> = submitted.iter().map(|text| redact::mask_secrets(text.get())).collect();
            let submitted: Vec<&str> =
                masked.iter().zip(&submitted).map(|(masked, text)| masked.as_deref().unwrap_or(text.get())).collect();
            let has_secrets = masked.iter().any(Option::is_some);
            let key =
                if has_secrets { idempotency(key, submitted.concat().as_bytes()) } else { idempotency(key, &body) };
            let added = loop {
                if service.replay(Scope::Observations(&name), key.as_ref()).await?.is_some() {
                    break submitted.len() as u64;
                }
                let records = service.records(&request, &cluster, cancel).await?;
                let given = request.observations.iter().zip(&submitted);
                let observations: Vec<_> = records
                    .iter()
                    .zip(given)
                    .map(|(record, (given, text))| new_observation(record, given.key.as_deref(), text))
                    .collect();
                cancel.check()?;
                if let Some(added) = service.store.add_observations(&name, &observations, key.as_ref()).await? {
                    break added;
                }
                cluster = service.addressed_cluster(&name).await?;
            };
            Ok(Learned { added, accuracy: service.current_accuracy(&name, cancel).await? })
        })
        .await
    }

    pub async fn accuracy(self: &Arc<Self>, name: String) -> Result<Accuracy, Failure> {
        self.compute(async move |service, WorkContext { cancel, .. }| service.current_accuracy(&name, cancel).await)
            .await
    }

    pub async fn observations(
        self: &Arc<Self>,
        name: &str,
        paging: &Paging,
    ) -> Result<Page<StoredObservation>, Failure> {
        let range = page_range(paging)?;
        self.addressed_cluster(name).await?;
        let observations = self.described(self.store.observations(name, &range).await?).await?;
        Page::of(observations, range.limit, |observation| &observation.id, Ok)
    }

    pub async fn observation(self: &Arc<Self>, name: &str, id: &str) -> Result<StoredObservation, Failure> {
        Ok(self.described(vec![self.observation_row(name, id).await?]).await?.remove(0))
    }

    /// Deletes the observation `id`, or all of the cluster's.
    pub async fn delete_observations(&self, name: &str, id: Option<&str>) -> Result<(), Failure> {
        match id {
            Some(id) => self.observation_row(name, id).await.map(drop)?,
            None => self.addressed_cluster(name).await.map(drop)?,
        }
        Ok(self.store.delete_observations(name, id).await?)
    }

    async fn observation_row(&self, name: &str, id: &str) -> Result<ObservationRow, Failure> {
        self.addressed_cluster(name).await?;
        let row = if is_id(id) { self.store.observation(name, id).await? } else { None };
        row.ok_or_else(|| {
            let message = format!("the cluster `{name}` has no observation `{id}`");
            Failure::not_found(Refusal::wrong("unknown_observation", message))
        })
    }

    async fn described(self: &Arc<Self>, mut rows: Vec<ObservationRow>) -> Result<Vec<StoredObservation>, Failure> {
        let submitted =
            self.visible_requests(rows.iter_mut().map(|row| mem::take(&mut row.submitted)).collect()).await?;
        let describe = |(ObservationRow { id, kind, created_at, .. }, submitted): (_, String)| {
            Ok(StoredObservation { id, kind, created_at: created_at.into(), observation: stored(&submitted)? })
        };
        rows.into_iter().zip(submitted).map(describe).collect()
    }

    async fn current_accuracy(&self, name: &str, cancel: &Cancel) -> Result<Accuracy, Failure> {
        let cluster = StoredCluster::of(&self.addressed_cluster(name).await?)?;
        Ok(Accuracy::of(&*self.feedback(Some(name), &cluster, cancel).await?))
    }

    /// One for each observation, with the statistics and the cluster as they are now.
    async fn records(
        &self,
        request: &ObservationsRequest,
        cluster: &ClusterRow,
        cancel: &Cancel,
    ) -> Result<Vec<Record>, Failure> {
        let mut workflows: Vec<WorkflowRequest> = Vec::new();
        for name in request.workflow_names() {
            if let Some(workflow) = self.store.newest_workflow_request(name).await? {
                workflows.push(stored::<WorkflowRequest>(&workflow)?.without_unknown_waivers());
            }
        }
        // A record holds nothing that was learned.
        let setting = Setting { cluster: StoredCluster::of(cluster)?.cluster, feedback: Arc::default() };
        let records = |context: &Context| planning::records(request, &workflows, context);
        let tables = request.table_names(&workflows, self.limits.request, cancel)?;
        self.in_context(&setting, &tables, Utc::now(), cancel, records).await
    }
}

pub(super) fn new_observation<'a>(record: &Record, key: Option<&'a str>, submitted: &'a str) -> NewObservation<'a> {
    // A digest, since two names can be too long for an index.
    let digest = |names| format!("{:032x}", xxh3_128(json::write(&names).as_bytes()));
    let job = if let Record::Task(run) = record { Some(digest([&run.workflow, &run.task])) } else { None };
    NewObservation { kind: record.kind(), job, key, record: json::write(record), submitted }
}
