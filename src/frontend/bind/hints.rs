//! Spark's hints: `/*+ BROADCAST(a), REPARTITION(100, day) */`.

use std::cell::Cell;

use sqlparser::ast::{self, Ident};

use super::Binder;
use super::names::Env;
use crate::frontend::builder::relation::{Relation, join_hint};
use crate::frontend::builder::scope::Scope;
use crate::frontend::parse::shortened;
use crate::logical::plan::{JoinHint, Op, Repartition, RepartitionKind};
use crate::types::finding::{Finding, FindingCode, Severity};

#[derive(Default)]
pub struct Hints {
    /// Each join hint, with its table's name in lower case and whether a table has matched it.
    tables: Vec<(JoinHint, String, Cell<bool>)>,
    /// A join hint without arguments is for the whole query.
    whole: Option<JoinHint>,
    partitionings: Vec<(RepartitionKind, Vec<String>)>,
    unknown: Vec<String>,
}

impl Hints {
    pub fn read(comments: &[ast::OptimizerHint]) -> Self {
        const MAX_HINTS: usize = 1_000;
        let mut hints = Self::default();
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
            words.take(MAX_HINTS).map(|word| word.replace(['`', '\'', '"'], "").to_lowercase()).collect()
        };
        for piece in comments.iter().flat_map(|comment| comment.text.split(')')).take(MAX_HINTS) {
            let (names, args) = piece.split_once('(').unwrap_or((piece, ""));
            let mut names = words(names);
            let last = names.pop();
            names.into_iter().for_each(|name| hints.add(name, Vec::new()));
            last.into_iter().for_each(|name| hints.add(name, words(args)));
        }
        hints.tables.truncate(MAX_HINTS);
        hints
    }

    fn add(&mut self, name: String, args: Vec<String>) {
        if let Some(hint) = join_hint(&name) {
            self.whole = self.whole.or(args.is_empty().then_some(hint));
            self.tables.extend(args.into_iter().map(|table| (hint, table, Cell::new(false))));
        } else if let Some(kind) = partitioning_hint(&name) {
            self.partitionings.push((kind, args));
        } else {
            self.unknown.push(name);
        }
    }

    /// The first join hint that names this table.
    pub fn for_table(&self, scope: &Scope) -> Option<JoinHint> {
        let any_column = scope.names().first()?;
        let named = self.tables.iter().filter(|(_, table, _)| any_column.belongs_to(table));
        named.inspect(|(_, _, is_used)| is_used.set(true)).map(|(hint, ..)| *hint).reduce(|first, _| first)
    }
}

fn partitioning_hint(name: &str) -> Option<RepartitionKind> {
    match name {
        "repartition" => Some(RepartitionKind::Shuffle),
        "repartition_by_range" => Some(RepartitionKind::Range),
        "rebalance" => Some(RepartitionKind::Rebalance),
        "coalesce" => Some(RepartitionKind::Coalesce),
        _ => None,
    }
}

impl Binder<'_> {
    /// Applies the hints that concern a query's result, and reports those that Spark would ignore.
    pub(super) fn hinted(&mut self, mut relation: Relation, hints: &Hints) -> Relation {
        let unmatched = hints.tables.iter().filter(|(.., is_used)| !is_used.get());
        let unmatched =
            unmatched.map(|(_, table, _)| format!("no table in this FROM is called `{}`", shortened(table)));
        for cause in unmatched.chain(hints.unknown.iter().map(|name| format!("there is no hint `{}`", shortened(name))))
        {
            self.builder.note(Finding::new(
                Severity::Info,
                FindingCode::IgnoredHint,
                format!("a hint is ignored: {cause}"),
            ));
        }
        // Spark applies the leftmost partitioning hint last, so the others have no effect.
        if let Some((kind, args)) = hints.partitionings.first() {
            let partitions = args.iter().find_map(|arg| arg.parse().ok()).filter(|count| *count > 0);
            let named = args.iter().filter(|arg| !arg.starts_with(|c: char| c.is_ascii_digit()));
            let column = |arg: &String| {
                let name = Ident::new(arg.rsplit('.').next()?);
                self.column(&[name], &Env::new(&relation.scope, None)).ok()?.as_column()
            };
            let keys = named.filter_map(column).collect();
            relation = relation.under(Op::Repartition(Repartition { kind: *kind, keys, partitions }));
        }
        relation.hint = hints.whole.or(relation.hint);
        relation
    }
}
