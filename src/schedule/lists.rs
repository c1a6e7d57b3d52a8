//! Many short lists in one allocation.

use std::ops::{Index, IndexMut, Range};

/// One list for each dense id.
#[derive(Clone, Debug)]
pub struct Lists<T> {
    /// The offsets have 32 bits, because on a large graph fetching them at random takes most of the time.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Sorts `(id, item)` pairs into `ids` lists in linear time. Each list keeps the order in which its items came.
    pub fn group(ids: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        // While a list is filled, the entry after its own is its cursor, which ends where the next list starts.
        let mut starts = vec![0u32; ids + 2];
        pairs.clone().for_each(|(id, _)| starts[id + 2] += 1);
        for id in 1..=ids {
            starts[id + 1] += starts[id];
        }
        let mut items = vec![T::default(); starts.pop().unwrap_or(0) as usize];
        pairs.for_each(|(id, item)| {
            items[starts[id + 1] as usize] = item;
            starts[id + 1] += 1;
        });
        Self { starts, items }
    }

    pub fn ids(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of items in all lists.
    pub fn total(&self) -> usize {
        self.items.len()
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, T)> + Clone {
        (0..self.ids()).flat_map(|id| self[id].iter().map(move |&item| (id, item)))
    }
}

impl<T> Lists<T> {
    /// Where a list lies among all items: an index into data kept beside them.
    pub fn span(&self, id: usize) -> Range<usize> {
        self.starts[id] as usize..self.starts[id + 1] as usize
    }
}

impl Lists<usize> {
    /// Each list in rising order, with each item once.
    pub fn into_sets(mut self) -> Self {
        let mut kept = 0;
        for id in 0..self.ids() {
            let (span, first) = (self.span(id), kept);
            self.items[span.clone()].sort_unstable();
            for at in span {
                if kept == first || self.items[kept - 1] != self.items[at] {
                    self.items[kept] = self.items[at];
                    kept += 1;
                }
            }
            self.starts[id] = first as u32;
        }
        self.starts.pop();
        self.starts.push(kept as u32);
        self.items.truncate(kept);
        self
    }

    /// The same edges the other way round, each list in rising order.
    pub fn reversed(&self) -> Self {
        Self::group(self.ids(), self.pairs().map(|(id, item)| (item, id)))
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, id: usize) -> &[T] {
        &self.items[self.span(id)]
    }
}

impl<T> IndexMut<usize> for Lists<T> {
    fn index_mut(&mut self, id: usize) -> &mut [T] {
        let span = self.span(id);
        &mut self.items[span]
    }
}
