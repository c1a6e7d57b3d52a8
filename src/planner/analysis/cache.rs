//! Keeps the cardinalities of queries from one plan to the next, so that an edit pays only for what it changes.
//!
//! The key is a hash of the bound plan and of the tables that it scans. A table is known by
//! - its address, if it is stored and has samples: another version, or another caller's view of it, is another object;
//! - the key of its query and all that corrected the result, if a task produced it;
//! - otherwise, its content.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use chrono::NaiveDate;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::footprint;
use crate::cache::Cache;
use crate::cancel::Cancel;
use crate::engine::Model;
use crate::engine::spark::{Cardinalities, for_each_scan};
use crate::frontend::Query;
use crate::logical::plan::{Node, Op, Origin};
use crate::refusal::Refusal;
use crate::stats::{Column, Table, Value};

/// The budget for the ids of tables, of which each counts as a KiB.
const TABLE_ID_BYTES: usize = 16 << 20;
/// What the estimates of one column of one operator take.
const COLUMN_BYTES: usize = 320;

/// Never stored, so it may depend on Rust's names.
pub type Key = u128;

pub struct CardinalityCache {
    results: Cache<Key, Entry>,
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

/// Estimates the cardinalities of one workflow's queries, through the cache if there is one.
#[derive(Clone)]
pub struct CachedEstimator<'a> {
    cache: Option<&'a CardinalityCache>,
    /// Partitions that are newer than their statistics are counted up to this day.
    today: NaiveDate,
    cancel: &'a Cancel,
    /// By a table's address, as in the cache.
    table_keys: FxHashMap<usize, (Weak<Table>, Key)>,
}

impl CardinalityCache {
    pub fn new(budget_bytes: usize) -> Self {
        let (results, dictionaries) = (Cache::new(budget_bytes / 4 * 3), Cache::new(budget_bytes / 4));
        Self { results, dictionaries, table_ids: Cache::new(TABLE_ID_BYTES), next_id: AtomicU64::new(0) }
    }

    /// `operator_bytes` is what the estimates of the query's operators take.
    fn get_or_estimate(
        &self,
        key: Key,
        operator_bytes: usize,
        estimate: impl Fn() -> Result<Cardinalities, Refusal>,
    ) -> Result<Cardinalities, Refusal> {
        let mut fresh = None;
        let entry = self.results.get_or_insert_with(&key, || {
            let cardinalities = fresh.insert(estimate()?).clone();
            let bytes = operator_bytes + footprint::of_table(&cardinalities.output);
            Ok::<_, Refusal>((self.without_dictionaries(cardinalities), bytes))
        })?;
        fresh.or_else(|| self.with_dictionaries(entry)).map_or_else(
            || {
                self.results.remove(&key);
                estimate()
            },
            Ok,
        )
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

    /// With the result's key, if it is cached. Unless the caller `needs_distributions`, they are left out.
    pub fn estimate(
        &mut self,
        query: &Query,
        model: Model,
        needs_distributions: bool,
    ) -> Result<(Cardinalities, Option<Key>), Refusal> {
        let cancel = self.cancel;
        let estimate = || {
            let mut cardinalities = Cardinalities::estimate(query, model, cancel)?;
            if !needs_distributions && cardinalities.output.has_distributions() {
                cardinalities.output = cardinalities.output.without_distributions();
            }
            Ok(cardinalities)
        };
        // Without samples, an estimate costs little more than its key.
        let has_samples = |node: &Node| matches!(&node.op, Op::Scan(scan) if scan.table.samples.is_some());
        let Some(cache) = self.cache.filter(|_| query.plan.nodes().any(has_samples)) else {
            return Ok((estimate()?, None));
        };
        let (mut plan, mut tables, blank) = (query.plan.clone(), Vec::new(), Arc::default());
        for_each_scan(&mut plan, |_, scan| {
            let table = std::mem::replace(&mut scan.table, Arc::clone(&blank));
            tables.push(if scan.origin == Origin::Inline { digest(&table) } else { self.key_of(&table) });
        });
        let key = digest(&(&plan, tables, model, self.today, needs_distributions));
        let columns: usize = plan.nodes().map(|node| node.output.len() + 1).sum();
        Ok((cache.get_or_estimate(key, columns * COLUMN_BYTES, estimate)?, Some(key)))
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

fn digest(value: &impl Debug) -> Key {
    xxh3_128(format!("{value:?}").as_bytes())
}
