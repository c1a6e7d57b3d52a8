//! Finds a statement's tables by the keywords before them, so that one which the parser refuses keeps its edges.

use std::collections::BTreeSet;

use super::tokens::{Kind, Token};
use crate::stats::TableName;

/// Statements that name the table or view that they change after one of these keywords.
const DEFINITIONS: &[&str] = &[
    "alter", "analyze", "cache", "create", "drop", "fsck", "msck", "refresh", "reorg", "repair", "replace", "restore",
    "uncache",
];
/// Statements whose second word is the table that they change.
const CHANGES: &[&str] = &["update", "optimize", "vacuum", "truncate"];
/// After these, a comma no longer stands between tables.
const OTHER_CLAUSES: &[&str] = &[
    "cluster",
    "distribute",
    "group",
    "having",
    "insert",
    "lateral",
    "limit",
    "order",
    "qualify",
    "select",
    "set",
    "sort",
    "values",
    "when",
    "where",
    "window",
];
const NO_NAMES: &[&str] = &["directory", "from", "into", "lateral", "local", "select", "table", "values", "with"];

#[derive(Default)]
pub struct Names {
    pub reads: Vec<TableName>,
    pub changes: Vec<Name>,
}

#[derive(Clone)]
pub struct Name {
    pub table: TableName,
    /// The indexes of its first token, and of the one after its last.
    pub first: usize,
    pub next: usize,
}

/// What is known within one pair of brackets.
#[derive(Default)]
struct Level {
    /// Outside a query, a `FROM` belongs to a function such as `extract(… FROM …)`.
    is_query: bool,
    lists_tables: bool,
}

pub fn names(tokens: &[Token]) -> Names {
    let is = |at: usize, spellings: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(spellings));
    let defines_cte = |at: &usize| is(at + 1, &["as"]) && is(at + 2, &["("]) && *at > 0 && is(at - 1, &["with", ","]);
    let ctes: BTreeSet<String> =
        (0..tokens.len()).filter(defines_cte).filter_map(|at| tokens[at].name().map(str::to_lowercase)).collect();
    // A join may stand in brackets.
    let brackets =
        |keyword: usize| (1..8).take_while(|ahead| is(keyword + ahead, &["("]) && !is(keyword, &["using"])).count();
    let (mut names, mut seen) = (Names::default(), BTreeSet::new());
    let (mut level, mut outer) = (Level { is_query: true, ..Level::default() }, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        let follows = |spellings: &[&str]| at > 0 && is(at - 1, spellings);
        let is_read = match () {
            () if follows(&["."]) => false,
            () if token.is("from") => level.is_query && !follows(&["delete"]) && !follows(&["distinct"]),
            () if token.is(",") => level.lists_tables,
            () if token.is("using") => is(0, &["merge", "delete"]),
            () if token.is_any(&["like", "clone"]) => {
                is(0, &["create"]) && names.changes.first().is_some_and(|it| at <= it.next + 1)
            }
            () => token.is("join"),
        };
        let is_changed = token.is_any(&["into", "overwrite"])
            || token.is_any(&["table", "view"]) && is(0, DEFINITIONS) && names.changes.is_empty()
            || token.is("from") && follows(&["delete"])
            || token.is("to") && follows(&["rename"])
            || at == 0 && token.is_any(CHANGES);
        if is_changed && !follows(&["."]) {
            let skipped = (at + 1..at + 5).take_while(|&next| is(next, &["table", "if", "not", "exists"])).count();
            names.changes.extend(name_at(tokens, at + 1 + skipped));
        } else if is_read && let Some(Name { table, next, .. }) = name_at(tokens, at + 1 + brackets(at)) {
            let is_table = !is(next, &["("]) && !ctes.contains(table.as_str());
            names.reads.extend((is_table && seen.insert(table.clone())).then_some(table));
        }

        level.is_query |= token.is("select");
        level.lists_tables = (level.lists_tables || is_read && token.is("from")) && !token.is_any(OTHER_CLAUSES);
        if token.is("(") {
            outer.push(std::mem::take(&mut level));
        } else if token.is(")")
            && let Some(around) = outer.pop()
        {
            level = around;
        }
    }
    names
}

pub fn name_at(tokens: &[Token], first: usize) -> Option<Name> {
    let token = tokens.get(first).filter(|token| token.kind != Kind::Plain || !token.is_any(NO_NAMES))?;
    let (mut parts, mut next) = (vec![token.name()?], first + 1);
    while let Some([dot, part]) = tokens.get(next..next + 2) {
        let Some(part) = part.name().filter(|_| dot.is(".")) else { break };
        parts.push(part);
        next += 2;
    }
    let is_global_view = parts.len() == 2 && parts[0].eq_ignore_ascii_case("global_temp");
    Some(Name { table: TableName::parse(&parts[usize::from(is_global_view)..].join(".")).ok()?, first, next })
}
