//! The columns, partitioning and format that a `CREATE TABLE` without a query declares.

use super::tokens::Token;
use crate::api::table::{DeclaredColumn, DeclaredTable};
use crate::import::file_stats::column_of;
use crate::types::DataType;

const CONSTRAINTS: &[&str] = &["check", "constraint", "foreign", "primary", "unique"];
const AFTER_TYPE: &[&str] = &["check", "comment", "constraint", "default", "generated", "primary", "references"];

/// `tokens` are those of `sql` that follow the table's name.
pub fn declared(sql: &str, tokens: &[Token]) -> DeclaredTable {
    let after = |keywords: &[&str]| {
        let is_there = |found: &[Token]| found.iter().zip(keywords).all(|(token, keyword)| token.is(keyword));
        tokens.windows(keywords.len()).position(is_there).map_or(&[][..], |at| &tokens[at + keywords.len()..])
    };
    let partitions = items(after(&["partitioned", "by"]));
    // Hive's form gives the partition columns their types, and leaves them out of the first list.
    let typed = items(tokens).into_iter().chain(partitions.iter().copied()).filter_map(|item| column(sql, item));
    let mut table = DeclaredTable { columns: Some(typed.collect()), ..DeclaredTable::default() };
    let is_column = |item: &&&[Token]| item.get(1).is_none_or(|next| !next.is("("));
    let names = partitions.iter().filter(is_column).filter_map(|item| Some(item.first()?.name()?.to_owned()));
    table.partitioned_by = Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty());
    table.format = [after(&["using"]), after(&["stored", "as"])]
        .iter()
        .find_map(|rest| rest.first()?.name())
        .map(str::to_lowercase);
    table.columns = table.columns.filter(|columns| !columns.is_empty());
    if table.to_table().is_ok() { table } else { DeclaredTable::default() }
}

/// The items of the bracketed list with which `tokens` start.
fn items<'a, 'b>(tokens: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let (mut items, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, token) in tokens.iter().enumerate().take_while(|_| tokens[0].is("(")) {
        depth +=
            i64::from(token.is_any(&["(", "<"])) - i64::from(token.is_any(&[")", ">"])) - 2 * i64::from(token.is(">>"));
        if depth <= 0 || depth == 1 && token.is(",") {
            items.push(&tokens[start..at]);
            start = at + 1;
        }
        if depth <= 0 {
            break;
        }
    }
    items
}

fn column(sql: &str, item: &[Token]) -> Option<DeclaredColumn> {
    let [name, rest @ ..] = item else { return None };
    if name.is_any(CONSTRAINTS) || rest.first()?.is("(") {
        return None;
    }
    let spelled = |tokens: &[Token]| DataType::parse(&sql[tokens.first()?.start..tokens.last()?.end()]).ok();
    let data_type = spelled(rest).or_else(|| spelled(rest.split(|token| token.is_any(AFTER_TYPE)).next()?));
    Some(column_of(name.name()?, data_type.unwrap_or(DataType::Unknown)))
}
