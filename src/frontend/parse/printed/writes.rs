//! The commands at the top of a plan, and the tables that they write.

use super::leaves::{names_of_path, plain_name, quoted_name};
use super::{Operator, Text};
use crate::frontend::Target;
use crate::logical::WriteMode;
use crate::stats::TableName;
use crate::types::refusal::Refusal;

/// Marks the operators that write, and returns the first target that one of them names.
pub fn target(operators: &mut [Operator]) -> Result<Option<Target>, Refusal> {
    let mut target = None;
    for operator in operators {
        if let Some(mode) = mode(operator) {
            operator.writes = true;
            let name = table(&operator.args).and_then(|name| TableName::parse(&name).ok());
            let partitioned_by = partitioning(operator);
            target = target.or(name.map(|name| Target::Table { name, mode, partitioned_by }));
        } else if operator.name.ends_with("Command") {
            let message =
                format!("`{}` is no query or write that can be estimated; send the plan of one", operator.name);
            return Err(Refusal::wrong("unsupported_plan", message).at(operator.position()));
        }
    }
    Ok(target)
}

/// Catalogs' own writers show the mode in their operator's name, and a writer's option wins over the session's setting.
pub fn follows_overwrite_mode(operators: &[Operator]) -> bool {
    let is_insert = |name: &str| ["InsertIntoHadoopFsRelationCommand", "SaveIntoDataSourceCommand"].contains(&name);
    let mut writers = operators.iter().filter(|operator| operator.writes).peekable();
    writers.peek().is_some() && writers.all(|it| is_insert(&it.name) && !has_overwrite_mode(it, "static"))
}

/// Options are printed as `[key=value]` or as `Map(key -> value)`.
fn has_overwrite_mode(operator: &Operator, mode: &str) -> bool {
    let args = operator.args.to_lowercase();
    ["=", " -> "].iter().any(|sign| args.contains(&format!("partitionoverwritemode{sign}{mode}")))
}

fn mode(operator: &Operator) -> Option<WriteMode> {
    let says = |word| Text::plain(&operator.args).arguments().iter().any(|argument| argument.raw == word);
    Some(match operator.name.as_str() {
        "AppendData" => WriteMode::Append,
        "OverwriteByExpression" => WriteMode::Replace,
        "OverwritePartitionsDynamic" => WriteMode::ReplacePartitions,
        "InsertIntoHiveTable" if !says("true") => WriteMode::Append,
        "InsertIntoHiveTable"
        | "InsertIntoHadoopFsRelationCommand"
        | "SaveIntoDataSourceCommand"
        | "SaveAsV1TableCommand" => replacement(operator, says("Append")),
        name if name.contains("TableAsSelect") => replacement(operator, says("Append")),
        _ => return None,
    })
}

fn replacement(operator: &Operator, appends: bool) -> WriteMode {
    let arguments = Text::plain(&operator.args).arguments();
    let has_static_partition = arguments.get(1).is_some_and(|it| it.is_list() && it.raw.contains('='));
    match (appends, has_static_partition || has_overwrite_mode(operator, "dynamic")) {
        (true, _) => WriteMode::Append,
        (false, true) => WriteMode::ReplacePartitions,
        (false, false) => WriteMode::Replace,
    }
}

fn table(args: &str) -> Option<String> {
    let word_after = |key: &str| args.split_once(key)?.1.split([',', ')', ']', ' ']).next();
    let relation = args.strip_prefix("RelationV2").and_then(|rest| {
        let [_, _, after] = Text::plain(rest).first_list()?;
        after.raw.split([' ', ',']).find(|word| !word.is_empty())
    });
    let table = quoted_name(args).or_else(|| relation.or(word_after("table=")).map(str::to_owned));
    let path = args.split(", ").next().filter(|first| first.contains(":/")).or(word_after("path="));
    match table.filter(|table| table != "noop-table") {
        Some(table) => Some(plain_name(&table).to_owned()),
        None => names_of_path(path?).pop(),
    }
}

fn partitioning(operator: &Operator) -> Vec<String> {
    let lists = Text::plain(&operator.args).arguments().into_iter().filter(|argument| argument.is_list());
    let names = lists.map(|list| list.named_list().attributes().map(|it| it.name.to_owned()).collect::<Vec<_>>());
    names.into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}
