//! The flags that set the limits on a request, for `serve` and `plan` alike.

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::size;
use crate::types::limits::Limits;
use crate::types::units::Bytes;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct RequestLimitFlags {
    /// The most tasks in a workflow
    #[arg(long, env = "DAGCAST_MAX_TASKS", value_name = "N", value_parser = count())]
    #[arg(default_value_t = Limits::default().tasks)]
    max_tasks: usize,
    /// The most edges in a workflow, counting what each task reads through views
    #[arg(long, env = "DAGCAST_MAX_EDGES", value_name = "N", value_parser = count())]
    #[arg(default_value_t = Limits::default().edges)]
    max_edges: usize,
    /// The most columns in a table
    #[arg(long, env = "DAGCAST_MAX_COLUMNS", value_name = "N", value_parser = count())]
    #[arg(default_value_t = Limits::default().columns)]
    max_columns: usize,
    /// The longest SQL statement. A plan that Spark printed may be 8 times as long
    #[arg(long, env = "DAGCAST_MAX_SQL_BYTES", value_name = "SIZE", value_parser = bytes)]
    #[arg(default_value_t = Bytes(Limits::default().sql_bytes as f64))]
    max_sql_bytes: Bytes,
    /// The most brackets within brackets in SQL, up to 800
    #[arg(long, env = "DAGCAST_MAX_SQL_DEPTH", value_name = "N", value_parser = up_to(Limits::DEEPEST_SQL))]
    #[arg(default_value_t = Limits::default().sql_depth)]
    max_sql_depth: usize,
    /// The most executors in a request's Storm topologies
    #[arg(long, env = "DAGCAST_MAX_EXECUTORS", value_name = "N", value_parser = count())]
    #[arg(default_value_t = Limits::default().executors)]
    max_executors: usize,
    /// The most that a compressed file may unpack to
    #[arg(long, env = "DAGCAST_MAX_UNPACKED_BYTES", value_name = "SIZE", value_parser = bytes)]
    #[arg(default_value_t = Bytes(Limits::default().unpacked_bytes as f64))]
    max_unpacked_bytes: Bytes,
}

impl RequestLimitFlags {
    pub fn to_limits(&self) -> Limits {
        Limits {
            tasks: self.max_tasks,
            edges: self.max_edges,
            columns: self.max_columns,
            sql_bytes: self.max_sql_bytes.whole().try_into().unwrap_or(usize::MAX),
            sql_depth: self.max_sql_depth,
            executors: self.max_executors,
            unpacked_bytes: self.max_unpacked_bytes.whole(),
        }
    }
}

/// As `Bytes`, a default shows in the help with its unit.
fn bytes(text: &str) -> Result<Bytes, &'static str> {
    size(text).map(|size| Bytes(size as f64))
}

/// Tasks and executors are numbered in 32 bits.
fn count() -> RangedU64ValueParser<usize> {
    up_to(i32::MAX as usize)
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}
