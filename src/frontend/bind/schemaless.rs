//! Columns of tables that have no schema: which table a name belongs to, where the query does not say.
//!
//! In `FROM store_sales, date_dim WHERE ss_sold_date_sk = d_date_sk`, each name goes to the table that its prefix
//! suggests, or else to the first. If both land in one table, the equality would leave the other unjoined. People
//! rarely mean that, so one of the names is then moved to the unjoined table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sqlparser::ast::Ident;

use super::names::Env;
use crate::frontend::builder::relation::Relation;
use crate::frontend::builder::scope::{Name, Scope};
use crate::frontend::builder::{Bound, PlanBuilder};
use crate::logical::UNKNOWN_COLUMNS;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, Join, JoinKind, Node, Op, Origin};
use crate::stats::{Column, Table, TableName};
use crate::types::DataType;

/// What one pass of the binder hands to the next. Names are in lower case.
#[derive(Clone, Default, PartialEq)]
pub struct Assumed {
    pub columns: BTreeMap<TableName, BTreeSet<String>>,
    /// The names that several tables could have had.
    ambiguous: BTreeSet<String>,
}

#[derive(Default)]
pub struct SchemalessTables {
    pub assumed: Assumed,
    /// The table behind each [`UNKNOWN_COLUMNS`].
    open_tables: BTreeMap<ColumnId, TableName>,
}

impl SchemalessTables {
    pub fn new(assumed: Assumed) -> Self {
        Self { assumed, ..Self::default() }
    }

    /// Scans `table`. One without a schema gets the columns that are assumed so far.
    pub fn scan(
        &mut self,
        builder: &mut PlanBuilder,
        origin: Origin,
        name: &TableName,
        table: &Arc<Table>,
    ) -> Relation {
        let has = |name: &str| table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        if !table.columns.is_empty() && !has(UNKNOWN_COLUMNS) {
            return builder.scan(origin, Arc::clone(table));
        }
        let assumed = self.assumed.columns.get(name).into_iter().flatten().map(String::as_str).chain([UNKNOWN_COLUMNS]);
        let added = assumed.filter(|name| !has(name)).map(|name| Arc::new(Column::new(name, DataType::Unknown)));
        let columns = table.columns.iter().cloned().chain(added).collect();
        let relation = builder.scan(origin, Arc::new(Table { columns, ..Table::clone(table) }));
        let unknown = relation.scope.names().iter().filter(|name| &*name.key == UNKNOWN_COLUMNS);
        self.open_tables.extend(unknown.map(|unknown| (unknown.column, name.clone())));
        relation
    }

    /// Lets the columns of a union stand for the same tables as those of its first input.
    pub fn inherit(&mut self, first_input: &[ColumnId], union: &[ColumnId]) {
        for (source, column) in first_input.iter().zip(union) {
            self.open_tables.extend(self.open_tables.get(source).cloned().map(|table| (*column, table)));
        }
    }

    /// Gives the column `name` to a table without a schema, from the next pass on. False if there is none in scope.
    pub fn assume(&mut self, qualifier: &str, name: &Ident, env: &Env) -> bool {
        let key = name.value.to_lowercase();
        let in_sight = std::iter::successors(Some(env), |env| env.outer).flat_map(|env| env.scope.names());
        let open = in_sight.filter(|name| &*name.key == UNKNOWN_COLUMNS && name.belongs_to(qualifier));
        let tables: Vec<&TableName> = open.filter_map(|name| self.open_tables.get(&name.column)).collect();
        let Some(table) = tables.iter().min_by_key(|table| prefix_distance(&key, table)) else { return false };
        if qualifier.is_empty() && tables.len() > 1 {
            self.assumed.ambiguous.insert(key.clone());
        }
        self.assumed.columns.entry((*table).clone()).or_default().insert(key);
        true
    }

    /// Moves ambiguous names in the equalities of `condition` so that they join as many of `inputs` as they can.
    pub fn join_inputs(
        &mut self,
        builder: &mut PlanBuilder,
        inputs: &[&Node],
        scope: &Scope,
        condition: &mut [Expr],
    ) -> Bound<()> {
        if self.assumed.ambiguous.is_empty() || inputs.len() < 2 {
            return Ok(());
        }
        let mut input_of = FxHashMap::<ColumnId, usize>::default();
        for (index, input) in inputs.iter().enumerate() {
            input_of.extend(input.descendants().flat_map(|node| node.op.made_columns()).map(|column| (column, index)));
        }
        builder.charge((input_of.len() + condition.len() * (inputs.len() + scope.names().len())) / 64)?;

        // Inputs that equalities tie together share a group.
        let mut groups: Vec<usize> = (0..inputs.len()).collect();
        let mut spare = Vec::new();
        for equality in condition {
            let Some(columns) = compared_columns(equality) else { continue };
            let [Some(&left), Some(&right)] = columns.map(|column| input_of.get(&column)) else { continue };
            if !merge(&mut groups, left, right) {
                spare.push((equality, columns, left));
            }
        }
        for (equality, columns, joined) in spare {
            let Some(side) = (0..2).rfind(|side| self.is_ambiguous(builder, columns[*side])) else { continue };
            let input = |name: &Name| input_of.get(&name.column).copied();
            let unjoined = scope.names().iter().find_map(|name| {
                let index = input(name).filter(|index| groups[*index] != groups[joined])?;
                Some((index, self.open_tables.get(&name.column)?.clone()))
            });
            let Some((index, table)) = unjoined else { break };
            merge(&mut groups, joined, index);
            let key = builder.columns.name(columns[side]).to_owned();
            if let Some(moved) = scope.names().iter().find(|name| *name.key == key && input(name) == Some(index)) {
                let moved = builder.columns.reference(moved.column);
                equality.args[side] = equality.args[side].replacing(&|part| part.as_column().map(|_| moved.clone()));
            }
            self.assumed.columns.entry(table).or_default().insert(key);
        }
        Ok(())
    }

    fn is_ambiguous(&self, builder: &PlanBuilder, column: ColumnId) -> bool {
        *builder.columns.data_type(column) == DataType::Unknown
            && self.assumed.ambiguous.contains(builder.columns.name(column))
    }
}

/// The tables of `FROM a, b, c`, which only `WHERE` can join.
pub fn comma_joined(mut node: &Node) -> Vec<&Node> {
    let mut inputs = Vec::new();
    while matches!(&node.op, Op::Join(Join { kind: JoinKind::Inner, residual, .. }) if residual.is_empty()) {
        inputs.push(&node.inputs[1]);
        node = &node.inputs[0];
    }
    inputs.push(node);
    inputs
}

/// How badly a column's prefix suits a table: `ss_` suits `store_sales`, and `order_` suits `orders`.
fn prefix_distance(column: &str, table: &TableName) -> usize {
    let table = table.as_str().rsplit('.').next().unwrap_or_default();
    let initials: String = table.split('_').filter_map(|word| word.chars().next()).collect();
    match column.split_once('_') {
        Some((prefix, _)) if prefix == initials => 0,
        Some((prefix, _)) if !prefix.is_empty() && table.starts_with(prefix) => table.len(),
        _ => usize::MAX,
    }
}

/// The two columns of an equality whose sides each read one.
fn compared_columns(predicate: &Expr) -> Option<[ColumnId; 2]> {
    match (&predicate.kind, &predicate.args[..]) {
        (Kind::Compare(Comparison::Equal | Comparison::NullSafeEqual), [left, right]) => {
            Some([left.only_column()?, right.only_column()?])
        }
        _ => None,
    }
}

/// False if the two inputs were in one group already.
fn merge(groups: &mut [usize], left: usize, right: usize) -> bool {
    let (kept, merged) = (groups[left], groups[right]);
    groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
    kept != merged
}
