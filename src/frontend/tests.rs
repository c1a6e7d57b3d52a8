//! Pins the fingerprints of bound statements, which clusters store.

use std::sync::Arc;

use super::{Parameters, Source, Statement};
use crate::logical::fingerprint;
use crate::stats::{Column, Table, TableName};
use crate::types::DataType;
use crate::types::limits::Limits;

#[test]
fn fingerprints_are_those_that_the_first_release_stored() {
    let types = [("a", DataType::Long), ("b", DataType::Long), ("s", DataType::String)];
    let columns = types.map(|(name, data_type)| Arc::new(Column::new(name, data_type))).into();
    let table = Arc::new(Table { columns, ..Table::default() });
    let resolve = |name: &TableName| Ok(Source::Stored { name: name.clone(), table: Arc::clone(&table) });

    let cases: Vec<&str> = include_str!("../../tests/stored/fingerprints.sql").split("\n\n").skip(1).collect();
    assert!(!cases.is_empty());
    for (stored, text) in cases.iter().map(|case| case.split_once('\n').unwrap()) {
        let statement = if text.starts_with("==") {
            Statement::parse_plan(text, Limits::default())
        } else {
            Statement::parse(text, &Parameters::new(), Limits::default())
        };
        let query = statement.unwrap().bind(&resolve, chrono::DateTime::UNIX_EPOCH).unwrap();
        assert_eq!(format!("-- {}", fingerprint(&query.plan)), stored, "{text}");
    }
}
