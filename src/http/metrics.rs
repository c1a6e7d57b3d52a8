//! `/metrics`, for Prometheus. It needs no token, so no label holds anything that a user wrote.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::extract::State;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use crate::service::{Failure, Vitals, time_histogram};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(metrics))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Route {
    method: &'static str,
    route: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Status {
    status: u16,
}

pub struct Metrics {
    requests: Family<(Route, Status), Counter>,
    seconds: Family<Route, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { requests: Family::default(), seconds: Family::new_with_constructor(time_histogram) }
    }
}

impl Metrics {
    /// `route` is the pattern that the path matched.
    pub(super) fn count(&self, method: &Method, route: Option<&str>, status: u16, time: Duration) {
        let method = METHODS.into_iter().find(|known| *known == method.as_str()).unwrap_or("other");
        let route = Route { method, route: route.unwrap_or("unknown").to_owned() };
        self.seconds.get_or_create(&route).observe(time.as_secs_f64());
        self.requests.get_or_create(&(route, Status { status })).inc();
    }

    fn registry(&self, vitals: Vitals) -> Registry {
        let mut all = Registry::with_prefix("dagcast");
        all.register("http_requests", "Requests; status 499 if the client left first", self.requests.clone());
        all.register("http_request_duration_seconds", "From a request's head to its answer's", self.seconds.clone());
        all.register("planning_seconds", "The time that a worker took to plan a workflow", vitals.planning);
        all.register("workers", "The size of the pool", ConstGauge::new(vitals.workers as f64));
        all.register("workers_busy", "The workers at work", ConstGauge::new(vitals.working as f64));
        let backlog = vitals.backlog.map(|count| count as f64);
        let depths = gauges("queue", [("requests", Some(vitals.waiting as f64)), ("workflows", backlog)]);
        all.register("queue_depth", "Work that waits for a worker here, and stored workflows without a plan", depths);
        all.register("database_up", "Whether the database answers", ConstGauge::new(i64::from(backlog.is_some())));
        let help = "Mean |actual - predicted| / actual, over the observed runs of the clusters in use here";
        all.register("prediction_error_ratio", help, gauges("model", vitals.errors));
        all
    }
}

type Gauges = Family<[(&'static str, &'static str); 1], Gauge<f64, AtomicU64>>;

/// What is not known is NaN.
fn gauges(label: &'static str, values: impl IntoIterator<Item = (&'static str, Option<f64>)>) -> Gauges {
    let family = Gauges::default();
    for (name, value) in values {
        family.get_or_create(&[(label, name)]).set(value.unwrap_or(f64::NAN));
    }
    family
}

/// Read the metrics
///
/// Requests, queue depth, planning time and prediction error, in the OpenMetrics text that Prometheus scrapes.
#[utoipa::path(get, path = "/metrics", tag = "Health",
    responses((status = OK, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Failure> {
    let mut page = String::new();
    text::encode(&mut page, &app.metrics.registry(app.service.vitals().await)).map_err(Failure::internal)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], page))
}
