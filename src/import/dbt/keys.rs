//! The keys that dbt's `unique`, `unique_combination_of_columns` and `relationships` tests assert.

use std::collections::BTreeMap;

use super::artifacts::{Manifest, Node, texts};
use crate::api::table::{DeclaredTable, ForeignKeyBody};
use crate::stats::TableName;

/// Adds the keys to the tables that the catalog describes.
pub fn add(manifest: &Manifest, tables: &mut BTreeMap<TableName, DeclaredTable>) {
    for test in manifest.nodes.values().filter(|node| node.holds_for_all_rows()) {
        add_key(manifest, test, tables);
    }
}

fn add_key(manifest: &Manifest, test: &Node, tables: &mut BTreeMap<TableName, DeclaredTable>) -> Option<()> {
    let relation = |id: &String| manifest.nodes.get(id).or(manifest.sources.get(id))?.relation();
    let (name, arguments) = (test.test_metadata["name"].as_str()?, &test.test_metadata["kwargs"]);
    let names = |argument: &str| -> Vec<String> {
        texts(&arguments[argument]).into_iter().map(|name| name.trim_matches(['"', '`']).to_owned()).collect()
    };
    // Tests on sources, and all tests before dbt 1.5, name the tested node only as their last dependency.
    let tested = test.attached_node.as_ref().or(test.depends_on.nodes.last())?;
    let table = tables.get_mut(&relation(tested)?)?;
    let columns = names(if name == "unique_combination_of_columns" { "combination_of_columns" } else { "column_name" });
    // A test may name an expression in place of a column.
    let is_column = |name: &String| table.columns.iter().flatten().any(|it| it.name.eq_ignore_ascii_case(name));
    if columns.is_empty() || !columns.iter().all(is_column) {
        return None;
    }
    match name {
        "unique" | "unique_combination_of_columns" => table.unique_keys.get_or_insert_default().push(columns),
        "relationships" => {
            let referenced = relation(test.depends_on.nodes.iter().find(|id| *id != tested).unwrap_or(tested))?;
            let table_columns = Some(names("field")).filter(|fields| fields.len() == columns.len())?;
            let key = ForeignKeyBody { columns, table: referenced.to_string(), table_columns };
            table.foreign_keys.get_or_insert_default().push(key);
        }
        _ => {}
    }
    Some(())
}
