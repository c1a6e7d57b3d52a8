//! Keeps the bulky parts of a loaded table compressed, so that holding a table costs about its stored size.
//!
//! A query unpacks only the columns that it reads. The unpacked ones of all tables share one bounded cache, which
//! changes no estimate: it only saves unpacking them again.

use std::any::Any;
use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Column, CountMin, KeySample, Sample, SampleColumn, Samples, Table, ValueCount};
use crate::cache::Cache;
use crate::types::Value;
use crate::types::units::Rows;

const CACHE_BYTES: usize = 128 << 20;
const ZSTD_LEVEL: i32 = 1;
/// The counts of an `Arc`, and the allocator's rounding.
const ALLOCATION_BYTES: usize = 24;

static UNPACKED: LazyLock<Cache<u64, Arc<dyn Any + Send + Sync>>> = LazyLock::new(|| Cache::new(CACHE_BYTES));

/// A compressed part of a table.
#[derive(Clone, Debug)]
pub struct Packed {
    /// Its key in the cache.
    id: u64,
    bytes: PackedBytes,
}

#[derive(Clone, Debug)]
enum PackedBytes {
    InMemory(Arc<[u8]>),
    Spilled(Arc<dyn Spilled>),
}

/// Packed bytes that the caller of [`Table::spilled`] keeps outside memory.
pub trait Spilled: Debug + Send + Sync {
    fn read(&self) -> Vec<u8>;
}

/// A column's sketch and exact counts, as they are packed.
type Counts = (Option<CountMin>, Option<Vec<(Value, f64)>>);

impl Packed {
    fn new(part: &impl Serialize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let plain = postcard::to_stdvec(part).expect("every list in a table knows its length");
        let bytes = zstd::bulk::compress(&plain, ZSTD_LEVEL).expect("compressing in memory cannot fail");
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), bytes: PackedBytes::InMemory(bytes.into()) }
    }

    fn memory_bytes(&self) -> usize {
        match &self.bytes {
            PackedBytes::InMemory(bytes) => size_of::<Self>() + bytes.len(),
            PackedBytes::Spilled(spilled) => size_of::<Self>() + size_of_val(&**spilled),
        }
    }

    /// `build` turns what was packed into the value to cache, and gives its size in memory.
    fn unpack<P: DeserializeOwned, T: Any + Send + Sync>(&self, build: impl FnOnce(P) -> (T, usize)) -> Arc<T> {
        let Ok(unpacked) = UNPACKED.get_or_insert_with(&self.id, || {
            let plain = match &self.bytes {
                PackedBytes::InMemory(bytes) => zstd::decode_all(&**bytes),
                PackedBytes::Spilled(spilled) => zstd::decode_all(&*spilled.read()),
            };
            let plain = plain.expect("this process compressed the bytes");
            let (value, bytes) = build(postcard::from_bytes(&plain).expect("this process wrote the bytes"));
            Ok::<_, Infallible>((Arc::new(value) as Arc<dyn Any + Send + Sync>, bytes))
        });
        unpacked.downcast().expect("a part is always unpacked to the same type")
    }
}

impl Table {
    /// The same table, with its samples, sketches and exact counts compressed.
    pub fn packed(self) -> Self {
        let samples = self.samples.as_ref().map(|samples| {
            let by_key = samples.by_key.iter().map(|key| KeySample { column: key.column, sample: key.sample.packed() });
            Arc::new(Samples { uniform: samples.uniform.packed(), by_key: by_key.collect() })
        });
        Self { columns: self.columns.iter().map(Column::packed).collect(), samples, ..self }
    }

    /// The same table, with each packed part handed to `spill`.
    pub fn spilled<E>(&self, spill: impl Fn(&[u8]) -> Result<Arc<dyn Spilled>, E>) -> Result<Self, E> {
        let mut table = self.clone();
        let of_columns = table.columns.iter_mut().map(|column| &mut Arc::make_mut(column).packed);
        let samples = table.samples.iter_mut().map(Arc::make_mut);
        let samples =
            samples.flat_map(|all| all.by_key.iter_mut().map(|key| &mut key.sample).chain([&mut all.uniform]));
        for packed in of_columns.chain(samples.flat_map(|sample| &mut sample.packed)).flatten() {
            if let PackedBytes::InMemory(bytes) = &packed.bytes {
                packed.bytes = PackedBytes::Spilled(spill(bytes)?);
            }
        }
        Ok(table)
    }

    /// About how much memory the table holds on to.
    pub fn memory_bytes(&self) -> usize {
        let samples =
            self.samples.iter().flat_map(|all| all.by_key.iter().map(|key| &key.sample).chain([&all.uniform]));
        let columns = self.columns.iter().map(|column| column.memory_bytes());
        size_of::<Self>() + columns.chain(samples.map(Sample::memory_bytes)).sum::<usize>()
    }
}

impl Column {
    /// The column with its `sketch` and `exact_counts` in place.
    pub fn unpacked(self: &Arc<Self>) -> Arc<Self> {
        let Some(packed) = &self.packed else { return Arc::clone(self) };
        packed.unpack(|(sketch, counts): Counts| {
            let count = |(value, rows)| ValueCount { value, rows: Rows(rows) };
            let exact_counts = counts.map(|counts| counts.into_iter().map(count).collect());
            let column = Self { sketch, exact_counts, packed: None, ..Self::clone(self) };
            let bytes = column.memory_bytes();
            (column, bytes)
        })
    }

    fn packed(self: &Arc<Self>) -> Arc<Self> {
        if self.sketch.is_none() && self.exact_counts.is_none() {
            return Arc::clone(self);
        }
        let mut column = Self::clone(self);
        let pairs = |counts: Vec<ValueCount>| counts.into_iter().map(|count| (count.value, count.rows.0)).collect();
        let counts: Counts = (column.sketch.take(), column.exact_counts.take().map(pairs));
        Arc::new(Self { packed: Some(Packed::new(&counts)), ..column })
    }

    fn memory_bytes(&self) -> usize {
        let counts = self.most_common.iter().chain(self.exact_counts.iter().flatten());
        let counts = counts.map(|count| count.value.memory_bytes() + size_of::<Rows>());
        let values = self.histogram.iter().chain(&self.min).chain(&self.max).map(Value::memory_bytes);
        let sketch = self.sketch.iter().map(CountMin::memory_bytes);
        let packed = self.packed.iter().map(Packed::memory_bytes);
        size_of::<Self>() + self.name.len() + counts.chain(values).chain(sketch).chain(packed).sum::<usize>()
    }
}

impl Sample {
    /// The sampled values of the table's column at `index`, unless they were left out.
    pub fn column(&self, index: usize) -> Option<SampleColumn> {
        let Some(Some(packed)) = self.packed.get(index) else { return self.columns.get(index)?.clone() };
        let column = packed.unpack(|column: SampleColumn| {
            let bytes = column.memory_bytes();
            (column, bytes)
        });
        Some(SampleColumn::clone(&column))
    }

    fn packed(&self) -> Self {
        if !self.packed.is_empty() {
            return self.clone();
        }
        let packed = self.columns.iter().map(|column| column.as_ref().map(Packed::new)).collect();
        Self { rate: self.rate, rows: self.rows, columns: Vec::new(), packed }
    }

    fn memory_bytes(&self) -> usize {
        let packed = self.packed.iter().flatten().map(Packed::memory_bytes);
        self.columns.iter().flatten().map(SampleColumn::memory_bytes).chain(packed).sum()
    }
}

impl SampleColumn {
    fn memory_bytes(&self) -> usize {
        size_of_val(&*self.codes) + self.dictionary.iter().map(Value::memory_bytes).sum::<usize>()
    }
}

impl Value {
    fn memory_bytes(&self) -> usize {
        let heap = match self {
            Self::Text(text) => ALLOCATION_BYTES + text.len(),
            Self::Nested(items) => ALLOCATION_BYTES + items.iter().map(Self::memory_bytes).sum::<usize>(),
            _ => 0,
        };
        size_of::<Self>() + heap
    }
}
