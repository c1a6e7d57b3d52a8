//! A cache that is bounded by the memory that its values take.
//!
//! A value is kept with the version of what it was built from, and a caller that names another version builds it anew.
//! Where the key says all, the version is `()`.

use std::hash::Hash;

use quick_cache::sync::{self, DefaultLifecycle, GuardResult};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// Covers an entry's key and bookkeeping, and so bounds the number of entries.
const MIN_ENTRY_BYTES: usize = 1 << 10;
/// Only sizes the library's table of recently evicted keys.
const USUAL_ENTRY_BYTES: usize = 64 << 10;

pub struct Cache<K, V, Version = ()> {
    entries: sync::Cache<K, Entry<V, Version>, ByBytes>,
}

#[derive(Clone)]
struct Entry<V, Version> {
    value: V,
    version: Version,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes {
    /// The library would never keep an entry near the size of the whole budget, which is the costliest to build again.
    max_entry_bytes: usize,
}

impl<K, V, Version> Weighter<K, Entry<V, Version>> for ByBytes {
    fn weight(&self, _: &K, entry: &Entry<V, Version>) -> u64 {
        entry.bytes.min(self.max_entry_bytes).max(MIN_ENTRY_BYTES) as u64
    }
}

impl<K: Clone + Eq + Hash, V: Clone, Version: Clone + PartialEq> Cache<K, V, Version> {
    pub fn new(budget_bytes: usize) -> Self {
        Self::with_options(budget_bytes, OptionsBuilder::new())
    }

    /// A full cache normally leaves 3% of its budget to entries that were used only once. This one leaves them half.
    pub fn for_bursts(budget_bytes: usize) -> Self {
        let mut options = OptionsBuilder::new();
        options.hot_allocation(0.5);
        Self::with_options(budget_bytes, options)
    }

    fn with_options(budget_bytes: usize, mut options: OptionsBuilder) -> Self {
        // With several shards, each would have only its part of the budget for a large entry.
        options.shards(1).weight_capacity(budget_bytes as u64);
        options.estimated_items_capacity(budget_bytes.div_ceil(USUAL_ENTRY_BYTES));
        let options = options.build().expect("both capacities are set");
        let weighter = ByBytes { max_entry_bytes: budget_bytes / 10 * 9 };
        let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
        Self { entries: sync::Cache::with_options(options, weighter, hasher, lifecycle) }
    }

    /// `build` returns the value and its bytes in memory. Callers that miss at the same time wait for the first one.
    pub async fn get_or_load<E>(
        &self,
        key: &K,
        version: Version,
        build: impl AsyncFnOnce() -> Result<(V, usize), E>,
    ) -> Result<V, E> {
        loop {
            match self.entries.get_value_or_guard_async(key).await {
                Ok(entry) if entry.version == version => return Ok(entry.value),
                Ok(_) => drop(self.entries.remove_if(key, |entry| entry.version != version)),
                Err(vacancy) => {
                    let (value, bytes) = build().await?;
                    // This fails only if the key was removed meanwhile.
                    vacancy.insert(Entry { value: value.clone(), version, bytes }).ok();
                    return Ok(value);
                }
            }
        }
    }

    /// The value of whatever version is kept.
    pub fn get(&self, key: &K) -> Option<V> {
        self.entries.get(key).map(|entry| entry.value)
    }

    pub fn entries(&self) -> impl Iterator<Item = (K, V)> {
        self.entries.iter().map(|(key, entry)| (key, entry.value))
    }

    pub fn insert(&self, key: K, version: Version, value: V, bytes: usize) {
        self.entries.insert(key, Entry { value, version, bytes });
    }

    pub fn remove(&self, key: &K) {
        self.entries.remove(key);
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    /// The blocking form of [`Self::get_or_load`]. `build` must not ask for the same key.
    pub fn get_or_insert_with<E>(&self, key: &K, build: impl FnOnce() -> Result<(V, usize), E>) -> Result<V, E> {
        match self.entries.get_value_or_guard(key, None) {
            GuardResult::Value(entry) => Ok(entry.value),
            GuardResult::Guard(vacancy) => {
                let (value, bytes) = build()?;
                vacancy.insert(Entry { value: value.clone(), version: (), bytes }).ok();
                Ok(value)
            }
            GuardResult::Timeout => build().map(|(value, _)| value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn builds_each_version_once_and_keeps_no_failure() {
        let cache = Cache::new(1 << 20);
        let get = async |version: u32, built: Result<u32, ()>| {
            cache.get_or_load(&"orders", version, async || built.map(|value| (value, 100))).await
        };
        assert_eq!(get(1, Err(())).await, Err(()));
        assert_eq!(get(1, Ok(10)).await, Ok(10));
        assert_eq!(get(1, Ok(11)).await, Ok(10));
        assert_eq!(get(2, Ok(20)).await, Ok(20));
        assert_eq!(cache.entries().count(), 1);
    }

    #[test]
    fn stays_within_its_budget_but_keeps_one_entry_that_exceeds_it() {
        let cache = Cache::new(1 << 20);
        for key in 0..100 {
            assert_eq!(cache.get_or_insert_with(&key, || Ok::<_, ()>((key, 100 << 10))), Ok(key));
        }
        assert!((1..=10).contains(&cache.entries().count()));

        let cache = Cache::new(1 << 20);
        assert_eq!(cache.get_or_insert_with(&0, || Ok::<_, ()>((1, 5 << 20))), Ok(1));
        assert_eq!(cache.get_or_insert_with(&0, || Err(())), Ok(1));
    }
}
