//! Loading what the planner needs to answer a request, and the two estimates, which need no more than that.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};

use super::{Failure, Service, stored};
use crate::api::cluster::{ClusterBody, ClusterChoice};
use crate::api::estimate::{MlEstimateRequest, SqlEstimateRequest};
use crate::api::json;
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::planner::{Context, History};
use crate::refusal::Refusal;
use crate::stats::{Catalog, TableName};

/// The cluster that a request means, and what it has learned.
pub(super) struct Setting {
    pub cluster: Cluster,
    pub history: Arc<History>,
}

impl Service {
    pub async fn estimate_sql(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.compute(async move |service, cancel| {
            let request: SqlEstimateRequest = json::read(&body)?;
            let setting = service.setting(request.cluster.as_ref(), cancel).await?;
            let query = request.parse(service.limits.request)?;
            let estimate = |context: &Context| query.estimate(context);
            let answer = service.in_context(&setting, &query.table_names(), Utc::now(), cancel, estimate).await?;
            Ok(json::write(&answer))
        })
        .await
    }

    pub async fn estimate_ml(self: &Arc<Self>, body: Bytes) -> Result<String, Failure> {
        self.compute(async move |service, cancel| {
            let request: MlEstimateRequest = json::read(&body)?;
            let setting = service.setting(request.cluster.as_ref(), cancel).await?;
            let estimate = |context: &Context| request.estimate(context);
            Ok(json::write(&service.in_context(&setting, &BTreeSet::new(), Utc::now(), cancel, estimate).await?))
        })
        .await
    }

    pub(super) async fn setting(&self, choice: Option<&ClusterChoice>, cancel: &Cancel) -> Result<Setting, Failure> {
        let base = match ClusterChoice::base(choice) {
            Some(name) => match self.stored_cluster(name).await? {
                Ok(row) => Some(row),
                Err(unknown) if matches!(choice, Some(ClusterChoice::Described(_))) => {
                    return Err(unknown.within("base").within("cluster").into());
                }
                Err(unknown) => return Err(unknown.within("cluster").into()),
            },
            None => None,
        };
        let description = base.as_ref().map(|row| stored::<ClusterBody>(&row.description)).transpose()?;
        let cluster = ClusterChoice::resolve(choice, description.unwrap_or_default().to_cluster()?)?;
        Ok(Setting { cluster, history: self.history(base.as_ref(), cancel).await? })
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
        let Setting { cluster, history } = setting;
        let call =
            |catalog: &Catalog| call(&Context { catalog, cluster, history, now, limits: self.limits.request, cancel });
        let mut catalog = self.catalog(tables, cancel).await?;
        match call(&catalog) {
            // Only this refusal needs the names of all tables, to suggest one; so only it pays for them.
            Err(refusal) if refusal.code == "unknown_table" => {
                self.mention_tables(&mut catalog).await?;
                Ok(call(&catalog)?)
            }
            result => Ok(result?),
        }
    }
}
