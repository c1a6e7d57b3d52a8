//! The server's log, which never holds a token or a value of users' data.

use std::io::{self, IsTerminal};
use std::panic::PanicHookInfo;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;

use super::{Error, about};

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start(format: Option<LogFormat>) -> Result<(), Error> {
    let level = std::env::var("DAGCAST_LOG").ok().filter(|level| !level.is_empty());
    let level = EnvFilter::try_new(level.as_deref().unwrap_or("info")).map_err(about("DAGCAST_LOG"))?;
    // Libraries' own log lines would include SQL, headers and parts of the database's URL.
    let ours = filter_fn(|line| line.target().starts_with(env!("CARGO_CRATE_NAME")));
    let log = tracing_subscriber::registry().with(level).with(ours);
    // Reporting a failed write to the log would panic when the log's disk is full.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let on_terminal = io::stderr().is_terminal();
    match format.unwrap_or(if on_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => tracing::subscriber::set_global_default(log.with(lines.with_ansi(on_terminal)))?,
        LogFormat::Json => {
            tracing::subscriber::set_global_default(log.with(lines.json().flatten_event(true).with_span_list(false)))?;
        }
    }
    std::panic::set_hook(Box::new(log_panic));
    Ok(())
}

/// Logs a panic's message only if it is a constant, since a formatted one may quote data.
fn log_panic(panic: &PanicHookInfo) {
    let cause = panic.payload().downcast_ref::<&str>().copied();
    tracing::error!(cause, place = panic.location().map(tracing::field::display), "panicked");
}
