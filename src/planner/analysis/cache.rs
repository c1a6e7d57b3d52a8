//! Keeps the cardinalities of queries from one plan to the next, so that an edit pays only for what it changes.
//!
//! The key is a hash of the bound plan and of the tables that it scans. A table is known by
//! - its address, if it is stored and has samples: another version, or another caller's view of it, is another object;
//! - the key of its query and all that corrected the result, if a task produced it;
//! - otherwise, its content.
//!
//! A result's *outline*, its rows and its columns' ranges and widths, takes kilobytes. Its samples and histograms take
//! megabytes, so fewer of those are kept. An outline is enough for as long as its readers are in the cache too.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use chrono::NaiveDate;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::footprint;
use super::outputs::Demand;
use crate::cache::Cache;
use crate::engine::Model;
use crate::engine::spark::{Cardinalities, for_each_scan};
use crate::frontend::Query;
use crate::logical::plan::{Node, Op, Origin};
use crate::stats::{Column, Table};
use crate::types::Value;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// The budget for the ids of tables, of which each counts as a KiB.
const TABLE_ID_BYTES: usize = 16 << 20;
/// What the estimates of one column of one operator take.
const COLUMN_BYTES: usize = 320;

/// Never stored, so it may depend on Rust's names.
pub type Key = u128;

pub struct CardinalityCache {
    outlines: Cache<Key, Cardinalities>,
    distributions: Cache<Key, Entry>,
    /// By address. Many results share one dictionary, so each is kept apart from them and weighed once.
    dictionaries: Cache<usize, (Arc<[Value]>, u64)>,
    /// By a table's address, which the weak pointer keeps from being reused. No id is given twice.
    table_ids: Cache<usize, (Weak<Table>, u64)>,
    next_id: AtomicU64,
}

#[derive(Clone)]
struct Entry {
    /// With empty dictionaries in its samples.
    cardinalities: Cardinalities,
    /// The address and the id of each of those.
    dictionaries: Vec<(usize, u64)>,
}

pub struct Estimate {
    pub cardinalities: Cardinalities,
    /// Set if the result is cached.
    pub key: Option<Key>,
    /// The result's distributions are missing, although a reader may need them.
    pub is_outline: bool,
}

/// Estimates the cardinalities of one workflow's queries, through the cache if there is one.
#[derive(Clone)]
pub struct CachedEstimator<'a> {
    cache: Option<&'a CardinalityCache>,
    /// Partitions that are newer than their statistics are counted up to this day.
    today: NaiveDate,
    pub cancel: &'a Cancel,
    /// By a table's address, as in the cache.
    table_keys: FxHashMap<usize, (Weak<Table>, Key)>,
}

impl CardinalityCache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            outlines: Cache::for_bursts(budget_bytes / 4),
            distributions: Cache::for_bursts(budget_bytes / 2),
            dictionaries: Cache::for_bursts(budget_bytes / 4),
            table_ids: Cache::new(TABLE_ID_BYTES),
            next_id: AtomicU64::new(0),
        }
    }

    fn get(&self, key: Key, demand: Demand) -> Option<Estimate> {
        let whole = || self.with_dictionaries(self.distributions.get(&key)?);
        if let Some(cardinalities) = (demand > Demand::Nothing).then(whole).flatten() {
            return Some(Estimate { cardinalities, key: Some(key), is_outline: false });
        }
        let cardinalities = self.outlines.get(&key).filter(|_| demand < Demand::Distributions)?;
        Some(Estimate { cardinalities, key: Some(key), is_outline: demand == Demand::Outline })
    }

    /// `operator_bytes` is what the estimates of the query's operators take.
    fn insert(&self, key: Key, cardinalities: &Cardinalities, operator_bytes: usize, demand: Demand) {
        let bytes = |it: &Cardinalities| operator_bytes + footprint::of_table(&it.output);
        let outline = outline(cardinalities.clone());
        self.outlines.insert(key, (), outline.clone(), bytes(&outline));
        if demand > Demand::Nothing {
            self.distributions.insert(key, (), self.without_dictionaries(cardinalities.clone()), bytes(cardinalities));
        }
    }

    fn without_dictionaries(&self, mut cardinalities: Cardinalities) -> Entry {
        let detach = |(dictionary, column): (&mut Arc<[Value]>, &Column)| {
            let (address, bytes) = (Arc::as_ptr(dictionary).addr(), footprint::of_dictionary(dictionary, column));
            let dictionary = std::mem::take(dictionary);
            let new = || Ok::<_, Infallible>(((dictionary, self.new_id()), bytes));
            let Ok((_, id)) = self.dictionaries.get_or_insert_with(&address, new);
            (address, id)
        };
        let dictionaries = dictionaries_of(&mut cardinalities.output).map(detach).collect();
        Entry { cardinalities, dictionaries }
    }

    /// `None` if one of them has been evicted.
    fn with_dictionaries(&self, Entry { mut cardinalities, dictionaries }: Entry) -> Option<Cardinalities> {
        for ((dictionary, _), (address, id)) in dictionaries_of(&mut cardinalities.output).zip(dictionaries) {
            *dictionary = self.dictionaries.get(&address).filter(|(_, kept)| *kept == id)?.0;
        }
        Some(cardinalities)
    }

    fn id_of(&self, table: &Arc<Table>) -> u64 {
        let new = || Ok::<_, Infallible>(((Arc::downgrade(table), self.new_id()), 0));
        let Ok((_, id)) = self.table_ids.get_or_insert_with(&Arc::as_ptr(table).addr(), new);
        id
    }

    fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }
}

fn dictionaries_of(table: &mut Table) -> impl Iterator<Item = (&mut Arc<[Value]>, &Column)> {
    let (samples, columns) = (table.samples.iter_mut().map(Arc::make_mut), &table.columns);
    let samples = samples.flat_map(|all| all.by_key.iter_mut().map(|it| &mut it.sample).chain([&mut all.uniform]));
    let sampled = samples.flat_map(move |sample| sample.columns.iter_mut().zip(columns));
    sampled.filter_map(|(sampled, column)| Some((&mut sampled.as_mut()?.dictionary, &**column)))
}

impl<'a> CachedEstimator<'a> {
    pub fn new(cache: Option<&'a CardinalityCache>, today: NaiveDate, cancel: &'a Cancel) -> Self {
        Self { cache, today, cancel, table_keys: FxHashMap::default() }
    }

    /// `None` if the query must be estimated, and cannot be because it `has_outline_input`.
    pub fn estimate(
        &mut self,
        query: &Query,
        model: Model,
        demand: Demand,
        has_outline_input: bool,
    ) -> Result<Option<Estimate>, Refusal> {
        let as_demanded = |whole, key| {
            let cardinalities = if demand == Demand::Nothing { outline(whole) } else { whole };
            Ok(Some(Estimate { cardinalities, key, is_outline: false }))
        };
        // Without samples, an estimate costs little more than its key. The output of a cached query may be an outline.
        let is_costly =
            |table: &Arc<Table>| table.samples.is_some() || self.table_keys.contains_key(&Arc::as_ptr(table).addr());
        let has_costly_scan = |node: &Node| matches!(&node.op, Op::Scan(scan) if is_costly(&scan.table));
        let Some(cache) = self.cache.filter(|_| query.plan.nodes().any(has_costly_scan)) else {
            return as_demanded(Cardinalities::estimate(query, model, self.cancel)?, None);
        };
        let (mut plan, mut tables, blank) = (query.plan.clone(), Vec::new(), Arc::default());
        for_each_scan(&mut plan, |_, scan| {
            let table = std::mem::replace(&mut scan.table, Arc::clone(&blank));
            tables.push(if scan.origin == Origin::Inline { digest(&table) } else { self.key_of(&table) });
        });
        let key = digest(&(&plan, tables, model, self.today));
        match cache.get(key, demand) {
            None if !has_outline_input => {
                let cardinalities = Cardinalities::estimate(query, model, self.cancel)?;
                let columns: usize = plan.nodes().map(|node| node.output.len() + 1).sum();
                cache.insert(key, &cardinalities, columns * COLUMN_BYTES, demand);
                as_demanded(cardinalities, Some(key))
            }
            cached => Ok(cached),
        }
    }

    /// The rows of a query that is no part of a workflow, and the outline of its result.
    pub fn estimate_alone(mut self, query: &Query, model: Model) -> Result<Cardinalities, Refusal> {
        let estimate = self.estimate(query, model, Demand::Nothing, false)?;
        Ok(estimate.expect("no input is an outline").cardinalities)
    }

    pub fn key_of(&mut self, table: &Arc<Table>) -> Key {
        let new_key = || match self.cache.filter(|_| table.samples.is_some()) {
            Some(cache) => digest(&cache.id_of(table)),
            None => digest(table),
        };
        self.table_keys.entry(Arc::as_ptr(table).addr()).or_insert_with(|| (Arc::downgrade(table), new_key())).1
    }

    /// Gives a task's output its key. `recipe` must hold all that the table depends on.
    pub fn register(&mut self, table: &Arc<Table>, recipe: &impl Debug) {
        self.table_keys.insert(Arc::as_ptr(table).addr(), (Arc::downgrade(table), digest(recipe)));
    }
}

fn outline(mut cardinalities: Cardinalities) -> Cardinalities {
    if cardinalities.output.has_distributions() {
        cardinalities.output = cardinalities.output.without_distributions();
    }
    cardinalities
}

fn digest(value: &impl Debug) -> Key {
    xxh3_128(format!("{value:?}").as_bytes())
}
