//! Loads what the planner needs for a request: the cluster, its feedback and the tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::{Failure, Service, WorkContext, stored};
use crate::api::cluster::{ClusterBody, ClusterChoice, DEFAULT_CLUSTER};
use crate::cluster::Cluster;
use crate::feedback::Feedback;
use crate::planner::Context;
use crate::stats::{Catalog, TableName};
use crate::store::ClusterRow;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// The cluster that a request means, and what it has learned.
pub(super) struct Setting {
    pub cluster: Cluster,
    pub feedback: Arc<Feedback>,
}

pub(super) struct StoredCluster {
    pub cluster: Cluster,
    pub history_version: String,
}

impl StoredCluster {
    pub fn of(row: &ClusterRow) -> Result<Self, Failure> {
        let cluster = stored::<ClusterBody>(&row.description)?.to_cluster()?;
        Ok(Self { cluster, history_version: row.history_version.clone() })
    }
}

impl Service {
    pub(super) async fn setting(
        &self,
        choice: Option<&ClusterChoice>,
        worker: &WorkContext,
    ) -> Result<Setting, Failure> {
        let name = ClusterChoice::base(choice);
        // A shared observation bumps every cluster's version, so an unstored cluster can use the default one's.
        let stored = self.cluster_as_of_batch(name.unwrap_or(DEFAULT_CLUSTER), worker).await.map_err(|failure| {
            let is_base = matches!(choice, Some(ClusterChoice::Described(_)));
            if is_base { failure.within("base") } else { failure }.within("cluster")
        })?;
        let base = if name.is_some() { stored.cluster.clone() } else { ClusterBody::default().to_cluster()? };
        let cluster = ClusterChoice::resolve(choice, base)?;
        Ok(Setting { cluster, feedback: self.feedback(name, &stored, &worker.cancel).await? })
    }

    pub(super) async fn cluster_as_of_batch(
        &self,
        name: &str,
        worker: &WorkContext,
    ) -> Result<Arc<StoredCluster>, Failure> {
        let read = async || {
            let row = self.stored_cluster(name).await??;
            Ok((Arc::new(StoredCluster::of(&row)?), row.description.len()))
        };
        self.clusters.get_or_load(&name.to_owned(), worker.batch_start, read).await
    }

    /// Calls the planner with those of the named tables that are stored.
    pub(super) async fn in_context<T>(
        &self,
        setting: &Setting,
        tables: &BTreeSet<TableName>,
        now: DateTime<Utc>,
        cancel: &Cancel,
        call: impl Fn(&Context) -> Result<T, Refusal>,
    ) -> Result<T, Failure> {
        let Setting { cluster, feedback } = setting;
        let call = |catalog: &Catalog| {
            call(&Context {
                catalog,
                cluster,
                feedback,
                now,
                limits: self.limits.request,
                cache: Some(&self.cardinalities),
                cancel,
            })
        };
        let mut catalog = self.catalog(tables, cancel).await?;
        match call(&catalog) {
            // The names of all tables are loaded only here, to suggest the nearest one.
            Err(refusal) if refusal.code == "unknown_table" => {
                self.mention_tables(&mut catalog).await?;
                Ok(call(&catalog)?)
            }
            result => Ok(result?),
        }
    }
}
