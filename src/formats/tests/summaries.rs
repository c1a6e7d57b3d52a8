use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::{Float64Array, Int64Array, StringArray};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::types::units::{Bytes, Rows};

pub const ROWS: i64 = 70_000;

/// A tenth of the orders are customer 7's; the others spread over 20,000 customers.
pub fn customer(order: i64) -> i64 {
    if order % 10 == 0 { 7 } else { (order * order / 7 + order) % 20_011 }
}

fn status(order: i64) -> Option<&'static str> {
    [Some("open"), Some("paid"), Some("paid"), None][order as usize % 4]
}

pub fn orders(ids: Range<i64>) -> Vec<(&'static str, ArrayRef)> {
    vec![
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone()))),
        ("customer", Arc::new(Int64Array::from_iter_values(ids.clone().map(customer)))),
        ("status", Arc::new(ids.map(status).collect::<StringArray>())),
    ]
}

static ORDERS: LazyLock<Summary> = LazyLock::new(|| summary(parquet(orders(0..ROWS))));

fn orders_by_customer() -> BTreeMap<i64, usize> {
    let mut counts = BTreeMap::new();
    (0..ROWS).for_each(|order| *counts.entry(customer(order)).or_default() += 1);
    counts
}

/// Everything that a summary of `orders(0..ROWS)` promises, however it came about.
pub fn assert_describes_orders(table: &Table) {
    let (id, customers, status) = (column(table, "id"), column(table, "customer"), column(table, "status"));
    let truth = orders_by_customer();
    assert_eq!(table.rows, Some(Rows(ROWS as f64)));
    assert_eq!((&id.min, &id.max), (&Some(Value::Int(0)), &Some(Value::Int(ROWS - 1))));
    assert_near(id.distinct.unwrap().0, ROWS as f64, 0.01);
    assert_near(customers.distinct.unwrap().0, truth.len() as f64, 0.01);

    assert_eq!(id.histogram.len(), 257);
    for (index, bound) in id.histogram.iter().enumerate() {
        assert!((bound.as_number().unwrap() / ROWS as f64 - index as f64 / 256.0).abs() < 0.01, "bound {index}");
    }
    assert!(id.most_common.is_empty() && id.exact_counts.is_none());
    assert_eq!(customers.most_common[0].value, Value::Int(7));
    assert_near(customers.most_common[0].rows.0, truth[&7] as f64, 0.05);

    let sketch = customers.sketch.as_ref().unwrap();
    assert_near(sketch.noise().0, ROWS as f64 / 2048.0, 1e-9);
    for (&customer, &rows) in truth.iter().take(1000) {
        let excess = sketch.rows(&Value::Int(customer)).0 - rows as f64;
        assert!((0.0..2.0 * sketch.noise().0).contains(&excess), "customer {customer}");
    }

    let counts: Vec<_> =
        status.exact_counts.iter().flatten().map(|count| (count.value.to_string(), count.rows.0)).collect();
    assert_eq!(counts, [("open".to_owned(), 17_500.0), ("paid".to_owned(), 35_000.0)]);
    assert_eq!((status.nulls, status.average_bytes), (Some(Rows(17_500.0)), Some(Bytes(4.0))));
}

pub fn assert_samples_orders(table: &Table) {
    let samples = table.samples.as_ref().unwrap();
    let ids = |sample| sampled(sample, 0).map(|id| id.as_number().unwrap() as i64).collect::<Vec<_>>();
    let uniform = &samples.uniform;
    assert_eq!((uniform.rows, uniform.rate), (30_000, 30_000.0 / ROWS as f64));
    assert!(ids(uniform).into_iter().zip(sampled(uniform, 1)).all(|(id, kept)| *kept == Value::Int(customer(id))));
    for tenth in 0..10 {
        assert_near(ids(uniform).into_iter().filter(|id| id / (ROWS / 10) == tenth).count() as f64, 3000.0, 0.06);
    }

    assert_eq!(samples.by_key.iter().map(|key| key.column).collect::<Vec<_>>(), [0, 1]);
    for (key, key_of) in samples.by_key.iter().zip([|id| id, customer]) {
        let expected: Vec<i64> =
            (0..ROWS).filter(|&id| Value::Int(key_of(id)).key_fraction() < key.sample.rate).collect();
        let mut kept = ids(&key.sample);
        kept.sort_unstable();
        assert!(
            kept == expected && (14_900..=15_000).contains(&kept.len()),
            "{} rows by column {}",
            kept.len(),
            key.column
        );
    }
}

#[test]
fn a_large_table_is_described_and_sampled() {
    let table = Summary::decode(&ORDERS.encode()).unwrap().table();
    assert_describes_orders(&table);
    assert_samples_orders(&table);
}

#[test]
fn threads_and_row_groups_change_nothing() {
    let one_group = parquet_with(orders(0..ROWS), WriterProperties::default());
    let on_threads =
        |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| summary(&one_group));
    let alone = on_threads(1);
    assert!(alone.encode() == on_threads(5).encode());
    assert!(format!("{:?}", alone.table().samples) == format!("{:?}", ORDERS.table().samples));
}

#[test]
fn a_packed_table_takes_about_its_stored_size_and_gives_the_same_values() {
    let (table, stored) = (ORDERS.table(), ORDERS.encode().len());
    let packed = table.clone().packed();
    assert!(table.memory_bytes() > 5 * stored && packed.memory_bytes() < 2 * stored, "{stored} bytes are stored");
    let contents = |table: &Table| {
        let samples = table.samples.as_ref().unwrap();
        let samples = samples.by_key.iter().map(|key| &key.sample).chain([&samples.uniform]);
        let sampled: Vec<_> = samples.flat_map(|sample| (0..4).map(|index| sample.column(index))).collect();
        format!("{sampled:?} {:?}", table.columns.iter().map(Column::unpacked).collect::<Vec<_>>())
    };
    assert!(contents(&packed) == contents(&table));
    assert!(contents(&packed.scaled(Rows(1e9))) == contents(&table.scaled(Rows(1e9))));
}

#[test]
fn a_file_may_be_a_sample_of_a_larger_table() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let ids: Vec<i64> = (0..1_000_000).filter(|_| random.random_range(0..100) == 0).collect();
    let key = |values: i64| -> ArrayRef { Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id % values))) };
    let file = parquet(vec![("id", key(i64::MAX)), ("many", key(50_000)), ("some", key(5000)), ("few", key(4))]);
    let upload = Upload { total_rows: Some(Rows(1e6)), size: Some(Bytes(5e7)), ..Upload::default() };
    let table = read(&file, &upload, None).unwrap().0.table();

    assert_eq!((table.rows, table.size), (upload.total_rows, upload.size));
    for (column, distinct) in table.columns.iter().zip([1e6, 50_000.0, 5000.0, 4.0]) {
        assert_near(column.distinct.unwrap().0, distinct, 0.15);
        assert!(column.exact_counts.is_none());
    }
    assert!(column(&table, "many").most_common.is_empty());
    assert_near(column(&table, "few").most_common[3].rows.0, 250_000.0, 0.05);
    let samples = table.samples.unwrap();
    assert_eq!((samples.uniform.rate, samples.by_key.len()), (ids.len() as f64 / 1e6, 0));

    let first_rows = read(parquet(orders(0..1000)), &upload, None).unwrap().0.table();
    assert_near(column(&first_rows, "id").distinct.unwrap().0, 1e6, 0.01);

    let too_few = Upload { total_rows: Some(Rows(10.0)), ..Upload::default() };
    assert_eq!(read(&file, &too_few, None).unwrap_err().code, "inconsistent_statistics");
}

fn random_texts(seed: u64, rows: usize, length: usize) -> ArrayRef {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut text = || {
        let mut bytes = vec![0u8; length];
        random.fill(&mut bytes[..]);
        String::from_utf8(bytes.iter().map(|byte| byte & 0x7f).collect()).unwrap()
    };
    Arc::new(StringArray::from_iter_values((0..rows).map(|_| text())))
}

#[test]
fn long_text_gives_way_to_the_size_limit_before_rows_do() {
    let names: Vec<String> = (0..7).map(|index| format!("text{index}")).collect();
    let mut columns: Vec<_> =
        names.iter().zip(0..).map(|(name, seed)| (name.as_str(), random_texts(seed, 1000, 800))).collect();
    columns.push(("x", Arc::new(Float64Array::from_iter_values((0..1000).map(f64::from)))));
    let summary = summary(parquet(columns));
    assert!(summary.encode().len() <= 4_000_000);
    let table = summary.table();
    let uniform = &table.samples.as_ref().unwrap().uniform;
    assert_eq!((uniform.rate, uniform.columns[7].is_some()), (1.0, true));
    assert!(uniform.columns.iter().any(Option::is_none));
    assert_eq!(column(&table, "text0").average_bytes, Some(Bytes(800.0)));
}

#[test]
fn rows_give_way_when_short_values_pass_the_size_limit() {
    let names: Vec<String> = (0..20).map(|index| format!("text{index}")).collect();
    let summary = summary(parquet(
        names.iter().zip(0..).map(|(name, seed)| (name.as_str(), random_texts(seed, 5000, 40))).collect(),
    ));
    assert!((3_000_000..=4_000_000).contains(&summary.encode().len()));
    let samples = summary.table().samples.unwrap();
    assert!(samples.uniform.rate < 1.0 && samples.uniform.columns.iter().all(Option::is_some));
}

#[test]
fn huge_values_are_cut_but_measured_and_told_apart() {
    let texts = ["a", "b", "b"].map(|ending| "é".repeat(100_000) + ending);
    let summary = summary(parquet(vec![("text", Arc::new(StringArray::from_iter_values(texts)))]));
    let table = summary.table();
    let text = column(&table, "text");
    assert_eq!((text.distinct, text.average_bytes), (Some(Rows(2.0)), Some(Bytes(200_001.0))));
    assert!(text.max.as_ref().unwrap().to_string().len() < 1100 && text.exact_counts.is_none());
}

#[test]
fn a_damaged_summary_and_cancelled_work_are_errors() {
    let mut stored = summary("a,b\n1,2\n").encode();
    *stored.last_mut().unwrap() ^= 1;
    assert_eq!(Summary::decode(&stored).unwrap_err().code, "unreadable_statistics");

    let cancel = Cancel::default();
    cancel.cancel();
    assert_eq!(read_all(&[("a,b\n1,2\n", "")], &Upload::default(), None, &cancel).unwrap_err().code, "cancelled");
}

#[test]
fn a_resized_table_keeps_its_proportions() {
    let rows: String = (0..100).map(|id| format!("{id},{}\n", ["a", "b", "b", ""][id % 4])).collect();
    let resized = table(format!("id,kind\n{rows}")).resized(Rows(1000.0));
    let [id, kind] = &resized.columns[..] else { panic!("two columns") };
    assert_eq!((id.distinct, kind.distinct, kind.nulls), (Some(Rows(1000.0)), Some(Rows(2.0)), Some(Rows(250.0))));
    assert_eq!((kind.most_common[0].rows, &kind.exact_counts), (Rows(500.0), &None));
    assert_eq!(resized.samples.unwrap().uniform.rate, 0.1);
}
