//! Values that are costly to rebuild from the store, kept while the store has the same version of them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::OnceCell;

use super::Failure;

/// Every entry counts as this many bytes at least, which bounds their number.
const LIGHTEST: usize = 32 << 10;

/// Once the entries were built from more than `budget` stored bytes, those that were used longest ago are dropped.
pub struct Cache<K, V, Version = String> {
    entries: Mutex<HashMap<K, Entry<V, Version>>>,
    budget: usize,
}

struct Entry<V, Version> {
    version: Version,
    /// The value, and the stored bytes that it was built from.
    built: Arc<OnceCell<(V, usize)>>,
    used: Instant,
}

impl<V, Version> Entry<V, Version> {
    fn weight(&self) -> usize {
        self.built.get().map_or(0, |(_, bytes)| *bytes).max(LIGHTEST)
    }
}

impl<K: Clone + Eq + Hash, V: Clone, Version: PartialEq> Cache<K, V, Version> {
    pub fn new(budget: usize) -> Self {
        Self { entries: Mutex::default(), budget }
    }

    /// Of several callers that miss at once, one builds the value and the others wait for it.
    pub async fn get(
        &self,
        key: K,
        version: Version,
        build: impl AsyncFnOnce() -> Result<(V, usize), Failure>,
    ) -> Result<V, Failure> {
        let built = self.cell(key.clone(), version);
        let is_new = !built.initialized();
        let (value, _) = built.get_or_try_init(|| build()).await.inspect_err(|_| self.forget(&key))?;
        if is_new {
            self.evict();
        }
        Ok(value.clone())
    }

    /// Those that are built, of whatever version.
    pub fn values(&self) -> Vec<(K, V)> {
        self.entries().iter().filter_map(|(key, entry)| Some((key.clone(), entry.built.get()?.0.clone()))).collect()
    }

    pub fn forget(&self, key: &K) {
        self.entries().remove(key);
    }

    fn cell(&self, key: K, version: Version) -> Arc<OnceCell<(V, usize)>> {
        let mut entries = self.entries();
        let current = entries.remove(&key).filter(|entry| entry.version == version);
        let built = current.map(|entry| entry.built).unwrap_or_default();
        entries.insert(key, Entry { version, built: Arc::clone(&built), used: Instant::now() });
        built
    }

    fn evict(&self) {
        let mut entries = self.entries();
        let mut total: usize = entries.values().map(Entry::weight).sum();
        while total > self.budget && entries.len() > 1 {
            let oldest = entries.iter().min_by_key(|(_, entry)| entry.used).map(|(key, _)| key.clone());
            total = total.saturating_sub(oldest.and_then(|key| entries.remove(&key)).map_or(0, |entry| entry.weight()));
        }
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<K, Entry<V, Version>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the value had to be built.
    async fn misses(cache: &Cache<char, ()>, key: char, version: &str) -> bool {
        let mut missed = false;
        let build = async || {
            missed = true;
            Ok(((), LIGHTEST))
        };
        cache.get(key, version.to_owned(), build).await.unwrap();
        missed
    }

    #[tokio::test]
    async fn builds_each_version_once_and_drops_the_least_recently_used() {
        let cache = Cache::new(2 * LIGHTEST);
        for (step, (key, version, missed)) in [
            ('a', "1", true),
            ('a', "1", false),
            ('a', "2", true),
            ('b', "1", true),
            ('a', "2", false),
            ('c', "1", true),
            ('a', "2", false),
            ('b', "1", true),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(misses(&cache, key, version).await, missed, "step {step}");
        }
    }
}
