//! The limits on a request that an operator can set. `docs/limits.md` lists them, and the fixed ones.

use std::fmt;

use crate::types::refusal::Refusal;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of a workflow.
    pub tasks: usize,
    /// Of a workflow, counting what each task reads through views.
    pub edges: usize,
    /// Of a table.
    pub columns: usize,
    /// Of one statement, with its parameters filled in.
    pub sql_bytes: usize,
    /// Brackets within brackets. At most [`Self::DEEPEST_SQL`].
    pub sql_depth: usize,
    /// Of all the Storm topologies in a request.
    pub executors: usize,
    /// Of one compressed file.
    pub unpacked_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            tasks: 1_000_000,
            edges: 10_000_000,
            columns: 10_000,
            sql_bytes: 2 << 20,
            sql_depth: 200,
            executors: 200_000,
            unpacked_bytes: 256 << 30,
        }
    }
}

impl Limits {
    /// The SQL front end recurses, and this is what its stack is known to bear.
    pub const DEEPEST_SQL: usize = 800;
    /// A plan that Spark printed spells out every column at every operator.
    const PLAN_BYTES_FOR_ONE_OF_SQL: usize = 8;

    pub fn check_tasks(self, tasks: usize) -> Result<(), Refusal> {
        check(tasks <= self.tasks, "too_many_tasks", || {
            past(format_args!("the workflow has {tasks} tasks"), self.tasks, "tasks")
        })
    }

    /// Counting may stop as soon as there are too many.
    pub fn check_edges(self, edges: usize) -> Result<(), Refusal> {
        check(edges <= self.edges, "too_many_edges", || {
            past(format_args!("the workflow has at least {edges} edges, with those through views"), self.edges, "edges")
        })
    }

    pub fn check_columns(self, columns: usize) -> Result<(), Refusal> {
        check(columns <= self.columns, "too_many_columns", || {
            past(format_args!("the table has at least {columns} columns"), self.columns, "columns")
        })
    }

    pub fn check_sql_bytes(self, bytes: usize) -> Result<(), Refusal> {
        check(bytes <= self.sql_bytes, "sql_too_long", || {
            past(format_args!("the SQL has at least {bytes} bytes"), self.sql_bytes, "sql-bytes")
        })
    }

    pub fn check_plan_bytes(self, bytes: usize) -> Result<(), Refusal> {
        let (factor, most) = (Self::PLAN_BYTES_FOR_ONE_OF_SQL, self.sql_bytes);
        check(bytes <= most.saturating_mul(factor), "plan_too_long", || {
            let fault = format_args!("the plan has {bytes} bytes (the mode `simple` prints fewer)");
            past(fault, format_args!("{factor} times {most}"), "sql-bytes")
        })
    }

    pub fn sql_too_deep(self) -> Refusal {
        Refusal::wrong("sql_too_deep", past("the SQL has too many levels of nesting", self.sql_depth, "sql-depth"))
    }

    pub fn check_executors(self, executors: usize) -> Result<(), Refusal> {
        check(executors <= self.executors, "placement_too_large", || {
            past(format_args!("the topologies have at least {executors} executors"), self.executors, "executors")
        })
    }

    pub fn check_unpacked_bytes(self, bytes: u64) -> Result<(), Refusal> {
        check(bytes <= self.unpacked_bytes, "file_too_complex", || {
            past("the file unpacks to too much", format_args!("{} bytes", self.unpacked_bytes), "unpacked-bytes")
        })
    }
}

fn check(is_within: bool, code: &'static str, message: impl FnOnce() -> String) -> Result<(), Refusal> {
    if is_within { Ok(()) } else { Err(Refusal::too_large(code, message())) }
}

/// `setting` is the end of a flag's name.
pub fn past(fault: impl fmt::Display, limit: impl fmt::Display, setting: &str) -> String {
    let variable = setting.to_uppercase().replace('-', "_");
    format!("{fault}; the limit is {limit}, and --max-{setting} or DAGCAST_MAX_{variable} raises it")
}
