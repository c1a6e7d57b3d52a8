//! SQL scripts: a step for each statement that reads or changes a table.

mod names;
mod schema;
mod session;
mod step;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use self::names::Name;
use self::session::Session;
pub use self::words::backticked;
use self::words::{Kind, Word, words};
use super::pipeline::{Pipeline, Step};
use super::{Input, listed};
use crate::api::json::Map;
use crate::api::scope;
use crate::cancel::Cancel;
use crate::finding::{Finding, FindingCode, Severity};
use crate::frontend::Parameters;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::TableName;

const MOST_STATEMENTS: usize = 200_000;
/// Twice what the parser takes. The words of one statement are held in memory.
const MOST_WORDS: usize = 1_000_000;
/// Of a source that several INSERTs share, written out for each.
const MOST_REPEATED_BYTES: usize = 1 << 20;
const QUERIES: &[&str] = &["(", "from", "select", "table", "values", "with"];
const WRITES: &[&str] = &["cache", "copy", "create", "delete", "insert", "load", "merge", "replace", "update"];
/// These change only the catalog.
const INSTANT: &[&str] = &["alter", "create", "drop", "refresh", "truncate", "uncache"];
const UPKEEP: &[&str] = &["analyze", "call", "msck", "optimize", "repair", "vacuum"];
/// These read no rows, and change no table.
const IDLE: &[&str] = &[
    "add",
    "begin",
    "clear",
    "comment",
    "commit",
    "desc",
    "describe",
    "end",
    "explain",
    "grant",
    "list",
    "revoke",
    "show",
    "start",
    "transaction",
    "work",
];
const OTHER_OBJECTS: &[&str] = &["catalog", "database", "function", "index", "namespace", "schema", "volume"];

/// Whether the text starts as a statement does, and not as a key of YAML.
pub fn starts_like_sql(text: &str) -> bool {
    let start: Vec<Word> = words(text).map_while(Result::ok).filter(|word| word.kind != Kind::End).take(2).collect();
    let starts = [QUERIES, WRITES, INSTANT, UPKEEP, IDLE, session::STATEMENTS];
    matches!(&start[..], [first, second] if starts.iter().any(|it| first.is_any(it)) && !second.is_any(&[":", ","]))
}

/// The tables that SQL of any dialect seems to read.
pub fn tables_read(sql: &str) -> Vec<TableName> {
    names::names(&words(sql).map_while(Result::ok).take(MOST_WORDS).collect::<Vec<_>>()).reads
}

/// Reads scripts as one session would run them, one after another.
pub struct Scripts<'a> {
    pipeline: &'a mut Pipeline,
    parameters: Parameters,
    session: Session,
    statements: usize,
    /// How many steps have had each id.
    ids: BTreeMap<String, usize>,
    dropped: BTreeSet<TableName>,
    skipped: BTreeSet<String>,
    limits: Limits,
    cancel: &'a Cancel,
}

impl<'a> Scripts<'a> {
    pub fn new(
        pipeline: &'a mut Pipeline,
        values: &BTreeMap<String, Json>,
        limits: Limits,
        cancel: &'a Cancel,
    ) -> Result<Self, Refusal> {
        let parameters = scope::parameters(&Map(values.clone()))?;
        let (session, ids) = (Session::new(&parameters), BTreeMap::new());
        Ok(Self {
            pipeline,
            parameters,
            session,
            statements: 0,
            ids,
            dropped: BTreeSet::new(),
            skipped: BTreeSet::new(),
            limits,
            cancel,
        })
    }

    pub fn add(&mut self, input: &Input, script: &str) -> Result<(), Refusal> {
        self.pipeline.name = self.pipeline.name.take().or(input.stem().map(super::plain_name));
        let (mut start, mut end, mut line, mut counted) = (None, 0, 1, 0);
        let last = Word { kind: Kind::End, text: "", start: script.len() };
        for word in words(script).chain([Ok(last)]) {
            let word = word?;
            if word.kind != Kind::End {
                // The statements of a block are taken one by one.
                (start, end) = (start.or((!word.is("begin")).then_some(word.start)), word.end());
            } else if let Some(start) = start.take() {
                self.cancel.check()?;
                (line, counted) = (line + script[counted..start].matches('\n').count(), start);
                let file = if input.name.is_empty() { String::new() } else { format!("{}, ", input.name) };
                self.statement(&script[start..end], format!("{file}line {line}"))?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Finding> {
        let skipped: Vec<&str> = self.skipped.iter().map(String::as_str).collect();
        let message = format!("statements that touch no table are no tasks: {}", listed(&skipped));
        (!skipped.is_empty()).then(|| Finding::new(Severity::Info, FindingCode::SkippedStatements, message))
    }

    fn statement(&mut self, text: &str, origin: String) -> Result<(), Refusal> {
        let placed = |refusal: Refusal| Refusal { message: format!("{origin}: {}", refusal.message), ..refusal };
        let sql = self.session.substituted(text).map_err(placed)?;
        let words: Vec<Word> = words(&sql).map_while(Result::ok).take(MOST_WORDS + 1).collect();
        self.statements += 1;
        if words.len() > MOST_WORDS || self.statements > MOST_STATEMENTS {
            let message = format!("a script has at most {MOST_STATEMENTS} statements, of {MOST_WORDS} words each");
            return Err(placed(Refusal::too_large("sql_too_long", message)));
        }
        let Some(first) = words.first() else { return Ok(()) };
        if first.is_any(session::STATEMENTS) {
            self.session.apply(&sql, &words).map_err(placed)?;
            return Ok(());
        }
        // Hive's INSERT into several tables is a step for each.
        let inserts = words.iter().filter(|word| first.is("from") && word.is("insert")).map(|word| word.start);
        if let starts @ [source, _, ..] = &inserts.collect::<Vec<_>>()[..]
            && source.saturating_mul(starts.len()) <= MOST_REPEATED_BYTES
        {
            for (start, end) in starts.iter().zip(starts[1..].iter().chain([&sql.len()])) {
                self.cancel.check()?;
                self.statement(&format!("{}{}", &sql[..*source], sql[*start..*end].trim_end()), origin.clone())?;
            }
            return Ok(());
        }
        let names = names::names(&words);
        let is_of_other_object =
            first.is_any(&["create", "alter"]) && words.iter().take(5).any(|it| it.is_any(OTHER_OBJECTS));
        if first.is_any(IDLE) || is_of_other_object && names.changes.is_empty() {
            self.skipped.insert(format!("{} at {origin}", first.text.to_uppercase()));
            return Ok(());
        }

        if self.pipeline.steps.is_empty() {
            self.pipeline.database.clone_from(&self.session.database);
        }
        let makes_view = first.is("create") && words.iter().take(6).any(|word| word.is_any(&["temp", "temporary"]));
        if let Some(Name { table, .. }) =
            names.changes.first().filter(|_| makes_view || first.is("cache") && words.len() > 4)
        {
            self.session.temporary.insert(table.clone());
        }
        let mut step = self.query(&sql, &words, &names).unwrap_or_else(|fault| self.other(&sql, &words, names, fault));
        step.id = self.id(first, &step);
        step.origin = origin;
        if step.sql.is_some() {
            step.spark_conf = self.session.conf.clone();
        }
        self.pipeline.steps.push(step);
        Ok(())
    }

    /// Such as `insert_orders`, and then `insert_orders_2`: a statement added elsewhere renames no other.
    fn id(&mut self, first: &Word, step: &Step) -> String {
        let table = step.product.iter().map(|product| &product.name).chain(&step.alters).chain(&step.reads).next();
        let verb = match () {
            () if first.is_any(QUERIES) => {
                if step.product.is_some() {
                    "insert"
                } else {
                    "select"
                }
            }
            () => first.name().unwrap_or("statement"),
        };
        let table = table.and_then(|name| name.as_str().rsplit('.').next()).map(|name| format!("_{name}"));
        let base = super::plain_name(&(verb.to_lowercase() + &table.unwrap_or_default()));
        let mut id = base.clone();
        while self.ids.contains_key(&id) {
            id = format!("{base}_{}", self.ids.entry(base.clone()).and_modify(|count| *count += 1).or_insert(1));
        }
        self.ids.insert(id.clone(), 1);
        id
    }
}

/// A name as Spark SQL spells it.
pub fn quoted(name: &TableName) -> String {
    let part = |part: &str| {
        let is_plain =
            part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !part.starts_with(char::is_numeric);
        if is_plain { part.to_owned() } else { format!("`{}`", part.replace('`', "``")) }
    };
    name.as_str().split('.').map(part).collect::<Vec<_>>().join(".")
}
