//! Many short lists in one allocation.

use std::ops::{Index, IndexMut, Range};

/// One list for each dense id.
#[derive(Clone, Debug)]
pub struct Lists<T> {
    /// Narrow, because on a large graph the time goes into fetching these at random.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Sorts `(id, item)` pairs into `ids` lists in linear time. Each list keeps the order in which its items came.
    pub fn group(ids: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; ids + 1];
        pairs.clone().for_each(|(id, _)| starts[id + 1] += 1);
        for id in 0..ids {
            starts[id + 1] += starts[id];
        }
        let mut items = vec![T::default(); starts[ids] as usize];
        let mut next = starts.clone();
        pairs.for_each(|(id, item)| {
            items[next[id] as usize] = item;
            next[id] += 1;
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
    /// The same edges the other way round, each once, and each list in rising order.
    pub fn reversed(&self) -> Self {
        let mut last = vec![usize::MAX; self.ids()];
        let mut turned = Vec::with_capacity(self.total());
        self.pairs().for_each(|(id, item)| {
            if std::mem::replace(&mut last[item], id) != id {
                turned.push((item, id));
            }
        });
        Self::group(self.ids(), turned.iter().copied())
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
