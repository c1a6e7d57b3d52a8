//! The fixed limits on SQL. They keep parsing, binding and estimating within bounded time, memory and stack.

use crate::types::refusal::Refusal;

/// Words and symbols, but for commas and what follows each. This bounds the depth of what the parser can build before
/// the other limits are checked.
pub const TOKENS: usize = 500_000;
/// Operators in one chain (`a + b + …`), set operations and joins in one statement, and levels in a plan.
pub const CHAIN: usize = 5_000;
/// Queries that read each other: subqueries, CTEs and views.
pub const QUERY_DEPTH: usize = 1_000;
/// Operators in a plan, with CTEs and views written out at each use, as Spark does.
pub const OPERATORS: usize = 50_000;
/// Expression nodes and columns in a plan, with CTEs and views inlined.
pub const PLAN_SIZE: usize = 2_000_000;
/// Bytes that may be copied within a printed plan, to expand what it prints only once.
pub const PLAN_TEXT_BYTES: usize = 16 << 20;
/// Operators in one section of a printed plan. An adaptive plan is printed twice.
pub const PRINTED_OPERATORS: usize = 2 * OPERATORS;

pub fn too_deep(what: &str, limit: usize) -> Refusal {
    Refusal::wrong("sql_too_deep", format!("the SQL has more than {limit} {what}; split it into several tasks"))
}

pub fn too_complex() -> Refusal {
    let message = format!(
        "with its CTEs, views and aliases written out, the SQL has more than {OPERATORS} operators or {PLAN_SIZE} \
         expressions and columns; compute what it reuses in a task of its own"
    );
    Refusal::wrong("sql_too_complex", message)
}

pub fn plan_too_complex() -> Refusal {
    let message = format!(
        "the plan has more than {CHAIN} levels, {OPERATORS} operators or {PLAN_SIZE} expressions and columns; split the \
         job into several tasks"
    );
    Refusal::wrong("plan_too_complex", message)
}

/// Rewords a refusal of SQL for its size, so that it speaks of a printed plan.
pub fn of_a_plan(refusal: Refusal) -> Refusal {
    let is_for_size = ["sql_too_deep", "sql_too_complex"].contains(&refusal.code);
    if is_for_size { plan_too_complex().at(refusal.place.position) } else { refusal }
}
