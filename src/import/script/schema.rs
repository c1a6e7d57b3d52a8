//! What `CREATE TABLE` tells of a table that it gives no rows.

use super::words::Word;
use crate::api::table::{DeclaredColumn, DeclaredTable};
use crate::import::tally::column_of;
use crate::stats::DataType;

const CONSTRAINTS: &[&str] = &["check", "constraint", "foreign", "primary", "unique"];
const AFTER_TYPE: &[&str] = &["check", "comment", "constraint", "default", "generated", "primary", "references"];

/// `words` are those of `sql` that follow the table's name.
pub fn declared(sql: &str, words: &[Word]) -> DeclaredTable {
    let after = |keywords: &[&str]| {
        let is_there = |found: &[Word]| found.iter().zip(keywords).all(|(word, keyword)| word.is(keyword));
        words.windows(keywords.len()).position(is_there).map_or(&[][..], |at| &words[at + keywords.len()..])
    };
    let partitions = items(after(&["partitioned", "by"]));
    // Hive's form gives the partition columns their types, and leaves them out of the first list.
    let typed = items(words).into_iter().chain(partitions.iter().copied()).filter_map(|item| column(sql, item));
    let mut table = DeclaredTable { columns: Some(typed.collect()), ..DeclaredTable::default() };
    let is_column = |item: &&&[Word]| item.get(1).is_none_or(|next| !next.is("("));
    let names = partitions.iter().filter(is_column).filter_map(|item| Some(item.first()?.name()?.to_owned()));
    table.partitioned_by = Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty());
    table.format = [after(&["using"]), after(&["stored", "as"])]
        .iter()
        .find_map(|rest| rest.first()?.name())
        .map(str::to_lowercase);
    table.columns = table.columns.filter(|columns| !columns.is_empty());
    if table.to_table().is_ok() { table } else { DeclaredTable::default() }
}

/// Those of the list in brackets that `words` start with.
fn items<'a, 'b>(words: &'a [Word<'b>]) -> Vec<&'a [Word<'b>]> {
    let (mut items, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, word) in words.iter().enumerate().take_while(|_| words[0].is("(")) {
        depth += i64::from(word.is_any(&["(", "<"])) - i64::from(word.is_any(&[")", ">"]));
        if depth <= 0 || depth == 1 && word.is(",") {
            items.push(&words[start..at]);
            start = at + 1;
        }
        if depth <= 0 {
            break;
        }
    }
    items
}

fn column(sql: &str, item: &[Word]) -> Option<DeclaredColumn> {
    let [name, rest @ ..] = item else { return None };
    if name.is_any(CONSTRAINTS) || rest.first()?.is("(") {
        return None;
    }
    let spelled = |words: &[Word]| DataType::parse(&sql[words.first()?.start..words.last()?.end()]).ok();
    let data_type = spelled(rest).or_else(|| spelled(rest.split(|word| word.is_any(AFTER_TYPE)).next()?));
    Some(column_of(name.name()?, data_type.unwrap_or(DataType::Unknown)))
}
