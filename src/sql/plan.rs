//! The operator tree that every estimator reads. It knows nothing of the syntax that it came from.
//!
//! A column is made once, by one operator, and keeps its id all the way up. So there is no projection operator:
//! `Compute` only adds columns, and each node lists in `output` those that something above it needs.

use std::sync::Arc;

use super::expr::Expr;
use crate::stats::{DataType, Table, TableName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(pub u32);

/// Dense within a plan, so that figures for each node live in a plain vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// An optimised query: predicates pushed down, columns pruned, and joins in the order that Spark would run them.
#[derive(Clone, Debug)]
pub struct Plan {
    pub root: Node,
    /// Uncorrelated scalar subqueries, each with one output column. They run first, in this order.
    pub subqueries: Vec<Node>,
    /// The result's columns under the names that the query gives them. An id may occur twice.
    pub result: Vec<(String, ColumnId)>,
    pub columns: Columns,
    /// Node ids run from 0 up to this, inputs before their readers.
    pub node_count: usize,
}

/// The name and type of every column of a plan.
#[derive(Clone, Debug, Default)]
pub struct Columns(Vec<(Arc<str>, DataType)>);

#[derive(Clone, Debug)]
pub struct Node {
    pub id: NodeId,
    pub op: Op,
    /// None for a scan, left and right for a join, any number for a union, else one.
    pub inputs: Vec<Node>,
    /// The columns that leave this node, by rising id. Empty where only the number of rows matters.
    pub output: Vec<ColumnId>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Scan(Scan),
    /// Keeps the rows for which all predicates hold.
    Filter(Vec<Expr>),
    /// Adds columns, each an expression over the input's.
    Compute(Vec<(ColumnId, Expr)>),
    Join(Join),
    /// `DISTINCT` too, as an aggregate without calls.
    Aggregate(Aggregate),
    Window(Window),
    Generate(Generate),
    /// `UNION ALL`.
    Union(Union),
    /// `ORDER BY` if `global`, else `SORT BY`.
    Sort {
        keys: Vec<SortKey>,
        global: bool,
    },
    Limit {
        count: Option<u64>,
        offset: u64,
    },
    Repartition(Repartition),
    /// Only ever the root.
    Write {
        mode: WriteMode,
        partitioned_by: Vec<ColumnId>,
    },
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub origin: Origin,
    pub table: Arc<Table>,
    /// The columns read, with their indexes in the table.
    pub columns: Vec<(ColumnId, usize)>,
    /// Predicates on partition columns alone, which spare whole files.
    pub partition_filter: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Stored(TableName),
    /// Another task's output, in memory.
    Held(TableName),
    /// `VALUES`, `range()`, or the one row of a `SELECT` without `FROM`.
    Inline,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// Equalities between the two sides: what Spark can hash or sort by.
    pub keys: Vec<JoinKey>,
    /// The rest of the condition.
    pub residual: Vec<Expr>,
    /// For the left and the right side.
    pub hints: [Option<JoinHint>; 2],
    /// What a physical plan shows that Spark chose. It binds the first choice as a hint does, but not adaptive execution.
    pub planned: [Option<JoinHint>; 2],
    /// An uncorrelated `IN (subquery)`, which Spark treats as a predicate on its column for as long as it can.
    pub is_predicate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JoinKey {
    pub left: ColumnId,
    pub right: ColumnId,
    /// `<=>`: null joins null.
    pub null_safe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    /// A cross join too.
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    /// `NOT IN (subquery)`, where one null on the right rejects every row.
    NullAwareAnti,
    /// Spark's existence join: every left row, with a column that says whether it has a partner.
    Mark(ColumnId),
}

/// By Spark's order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum JoinHint {
    Broadcast,
    Merge,
    ShuffleHash,
    ReplicateNestedLoop,
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<ColumnId>,
    /// `GROUPING SETS`, `ROLLUP` and `CUBE` as subsets of `keys`; empty for a plain `GROUP BY`.
    pub sets: Vec<Vec<ColumnId>>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub struct Window {
    pub partition: Vec<ColumnId>,
    pub order: Vec<SortKey>,
    pub calls: Vec<Call>,
}

/// An aggregate or window function. `count(*)` is `count(1)`, and `FILTER` is a `CASE` around the argument.
#[derive(Clone, Debug)]
pub struct Call {
    pub output: ColumnId,
    pub function: Reducer,
    pub args: Vec<Expr>,
    pub distinct: bool,
}

/// Functions over many rows, told apart only as far as rows or costs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Count,
    Sum,
    Average,
    Min,
    Max,
    /// One of the argument's values: `first`, `max_by`, `lag`.
    Pick,
    /// Keeps its values: `collect_list`, `percentile`.
    Collect,
    RowNumber,
    Rank,
    DenseRank,
    /// Run by a Python worker, which gets a whole group at once.
    Python,
    Other,
}

/// Makes rows out of each row: `explode` and its kin, `UNPIVOT`.
#[derive(Clone, Debug)]
pub struct Generate {
    pub args: Vec<Expr>,
    /// The rows made of each; `None` for as many as the first argument has items.
    pub copies: Option<u64>,
    /// Keeps a row that makes none.
    pub outer: bool,
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Debug)]
pub struct Union {
    pub columns: Vec<ColumnId>,
    /// For each input, its columns in the order of `columns`.
    pub sources: Vec<Vec<ColumnId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub column: ColumnId,
    pub descending: bool,
}

#[derive(Clone, Debug)]
pub struct Repartition {
    pub kind: RepartitionKind,
    pub keys: Vec<ColumnId>,
    pub partitions: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RepartitionKind {
    /// By the hash of the keys, or round robin without any.
    Shuffle,
    Range,
    Rebalance,
    Coalesce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteMode {
    Replace,
    Append,
    ReplacePartitions,
    Merge,
}

impl Columns {
    pub fn add(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.0.push((name.into(), data_type));
        ColumnId(self.0.len() as u32 - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, column: ColumnId) -> &str {
        &self.0[column.0 as usize].0
    }

    pub fn data_type(&self, column: ColumnId) -> &DataType {
        &self.0[column.0 as usize].1
    }

    pub fn reference(&self, column: ColumnId) -> Expr {
        Expr::column(column, self.data_type(column).clone())
    }
}

impl Scan {
    pub fn partition_columns(&self) -> Vec<ColumnId> {
        let is_partition = |index: usize| {
            self.table.partitioned_by.iter().any(|name| name.eq_ignore_ascii_case(&self.table.columns[index].name))
        };
        self.columns.iter().filter(|(_, index)| is_partition(*index)).map(|(column, _)| *column).collect()
    }
}

impl Join {
    /// The whole condition starts as the residual; the optimiser finds the keys in it.
    pub fn new(kind: JoinKind, condition: Vec<Expr>, hints: [Option<JoinHint>; 2]) -> Self {
        Self { kind, keys: Vec::new(), residual: condition, hints, planned: [None, None], is_predicate: false }
    }

    /// The key columns of the left side, 0, or the right.
    pub fn keys_of(&self, side: usize) -> Vec<ColumnId> {
        self.keys.iter().map(|key| [key.left, key.right][side]).collect()
    }
}

impl JoinKind {
    /// Whether the right side only decides about left rows, and adds none of its columns.
    pub fn only_probes(self) -> bool {
        matches!(self, Self::Semi | Self::Anti | Self::NullAwareAnti | Self::Mark(_))
    }

    /// For the left and the right side, whether a row without a partner is in the result.
    pub fn keeps_unmatched(self) -> [bool; 2] {
        match self {
            Self::Inner | Self::Semi => [false, false],
            Self::Left | Self::Anti | Self::NullAwareAnti | Self::Mark(_) => [true, false],
            Self::Right => [false, true],
            Self::Full => [true, true],
        }
    }
}

impl Plan {
    /// Every node, by rising id.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.subqueries.iter().chain([&self.root]).flat_map(Node::descendants)
    }
}

impl Node {
    pub fn new(op: Op, inputs: Vec<Node>) -> Self {
        Self { id: NodeId::default(), op, inputs, output: Vec::new() }
    }

    /// `op` with this node as its input.
    pub fn under(self, op: Op) -> Self {
        Self::new(op, vec![self])
    }

    /// This node and all below it, inputs before their readers.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let (mut reversed, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            reversed.push(node);
            pending.extend(&node.inputs);
        }
        reversed.into_iter().rev()
    }
}

impl Op {
    /// The expressions that this operator evaluates.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Scan(Scan { partition_filter: list, .. })
            | Self::Filter(list)
            | Self::Join(Join { residual: list, .. })
            | Self::Generate(Generate { args: list, .. }) => list.iter().collect(),
            Self::Compute(columns) => columns.iter().map(|(_, expr)| expr).collect(),
            Self::Aggregate(Aggregate { calls, .. }) | Self::Window(Window { calls, .. }) => {
                calls.iter().flat_map(|call| &call.args).collect()
            }
            Self::Union(_) | Self::Sort { .. } | Self::Limit { .. } | Self::Repartition(_) | Self::Write { .. } => {
                vec![]
            }
        }
    }

    /// The columns by which this operator joins, groups, sorts or partitions.
    pub fn keys(&self) -> Vec<ColumnId> {
        match self {
            Self::Join(join) => join.keys.iter().flat_map(|key| [key.left, key.right]).collect(),
            Self::Aggregate(Aggregate { keys, .. })
            | Self::Repartition(Repartition { keys, .. })
            | Self::Write { partitioned_by: keys, .. } => keys.clone(),
            Self::Window(window) => {
                window.partition.iter().copied().chain(window.order.iter().map(|key| key.column)).collect()
            }
            Self::Sort { keys, .. } => keys.iter().map(|key| key.column).collect(),
            _ => Vec::new(),
        }
    }

    /// The columns that this operator brings into being.
    pub fn made_columns(&self) -> Vec<ColumnId> {
        match self {
            Self::Scan(scan) => scan.columns.iter().map(|(column, _)| *column).collect(),
            Self::Compute(columns) => columns.iter().map(|(column, _)| *column).collect(),
            Self::Join(Join { kind: JoinKind::Mark(column), .. }) => vec![*column],
            Self::Aggregate(Aggregate { calls, .. }) | Self::Window(Window { calls, .. }) => {
                calls.iter().map(|call| call.output).collect()
            }
            Self::Generate(Generate { columns, .. }) | Self::Union(Union { columns, .. }) => columns.clone(),
            _ => Vec::new(),
        }
    }
}
