//! The tables in a statement, told by the words before them. This is for statements that the parser does not take.

use std::collections::BTreeSet;

use super::words::{Kind, Word};
use crate::stats::TableName;

/// Statements that name the table or view that they change after one of these words.
const DEFINITIONS: &[&str] = &[
    "alter", "analyze", "cache", "create", "drop", "fsck", "msck", "refresh", "reorg", "repair", "replace", "restore",
    "uncache",
];
/// Statements in which it comes second.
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
const NO_NAMES: &[&str] = &["directory", "into", "lateral", "local", "select", "table", "values", "with"];

#[derive(Default)]
pub struct Names {
    pub reads: Vec<TableName>,
    pub changes: Vec<Name>,
}

#[derive(Clone)]
pub struct Name {
    pub table: TableName,
    /// Its first word, and the one after its last.
    pub first: usize,
    pub next: usize,
}

/// What is known within one pair of brackets.
#[derive(Default)]
struct Level {
    /// Else a `FROM` is that of `extract(… FROM …)` or the like.
    is_query: bool,
    lists_tables: bool,
}

pub fn names(words: &[Word]) -> Names {
    let is = |at: usize, spellings: &[&str]| words.get(at).is_some_and(|word| word.is_any(spellings));
    let defines_cte = |at: &usize| is(at + 1, &["as"]) && is(at + 2, &["("]) && *at > 0 && is(at - 1, &["with", ","]);
    let ctes: BTreeSet<String> =
        (0..words.len()).filter(defines_cte).filter_map(|at| words[at].name().map(str::to_lowercase)).collect();
    let (mut names, mut seen) = (Names::default(), BTreeSet::new());
    let (mut level, mut outer) = (Level { is_query: true, ..Level::default() }, Vec::new());
    for (at, word) in words.iter().enumerate() {
        let follows = |spellings: &[&str]| at > 0 && is(at - 1, spellings);
        let is_read = match () {
            () if follows(&["."]) => false,
            () if word.is("from") => level.is_query && !follows(&["delete"]) && !follows(&["distinct"]),
            () if word.is(",") => level.lists_tables,
            () if word.is("using") => is(0, &["merge", "delete"]),
            () if word.is_any(&["like", "clone"]) => {
                is(0, &["create"]) && names.changes.first().is_some_and(|it| at <= it.next + 1)
            }
            () => word.is("join"),
        };
        let is_changed = word.is_any(&["into", "overwrite"])
            || word.is_any(&["table", "view"]) && is(0, DEFINITIONS) && names.changes.is_empty()
            || word.is("from") && follows(&["delete"])
            || word.is("to") && follows(&["rename"])
            || at == 0 && word.is_any(CHANGES);
        if is_changed && !follows(&["."]) {
            let skipped = (at + 1..at + 5).take_while(|&next| is(next, &["table", "if", "not", "exists"])).count();
            names.changes.extend(name_at(words, at + 1 + skipped));
        } else if is_read && let Some(Name { table, next, .. }) = name_at(words, at + 1) {
            let is_table = !is(next, &["("]) && !ctes.contains(table.as_str());
            names.reads.extend((is_table && seen.insert(table.clone())).then_some(table));
        }

        level.is_query |= word.is("select");
        level.lists_tables = (level.lists_tables || is_read && word.is("from")) && !word.is_any(OTHER_CLAUSES);
        if word.is("(") {
            outer.push(std::mem::take(&mut level));
        } else if word.is(")")
            && let Some(around) = outer.pop()
        {
            level = around;
        }
    }
    names
}

pub fn name_at(words: &[Word], first: usize) -> Option<Name> {
    let word = words.get(first).filter(|word| word.kind != Kind::Plain || !word.is_any(NO_NAMES))?;
    let (mut parts, mut next) = (vec![word.name()?], first + 1);
    while let Some([dot, part]) = words.get(next..next + 2) {
        let Some(part) = part.name().filter(|_| dot.is(".")) else { break };
        parts.push(part);
        next += 2;
    }
    let is_global_view = parts.len() == 2 && parts[0].eq_ignore_ascii_case("global_temp");
    Some(Name { table: TableName::parse(&parts[usize::from(is_global_view)..].join(".")).ok()?, first, next })
}
