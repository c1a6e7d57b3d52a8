//! Aggregates: whole in a logical plan, and in two to four stages in a physical one.

use rustc_hash::FxHashSet;

use super::columns::Item;
use super::expression::Context;
use super::{Converter, Output};
use crate::frontend::builder::Bound;
use crate::frontend::builder::aggregate::Grouping;
use crate::frontend::builder::assemble::Clauses;
use crate::frontend::builder::relation::Relation;
use crate::frontend::builder::scope::{Name, Scope};
use crate::frontend::parse::printed::{Attribute, Operator, Text, invalid};
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{Aggregate, ColumnId, Op};
use crate::types::finding::{Finding, FindingCode, Severity};

/// What the operators below a final aggregate tell about it.
#[derive(Default)]
pub struct PartialAggregate {
    /// The grouping sets of an `Expand` below.
    pub sets: Option<Sets>,
    /// The functions of the partial stage, which alone shows their `FILTER` clauses.
    functions: Option<String>,
}

/// Grouping sets. Spark also runs several distinct aggregates as such.
pub struct Sets {
    pub columns: Vec<FxHashSet<ColumnId>>,
    /// The key that tells the sets apart.
    pub id: Option<ColumnId>,
}

impl Converter<'_, '_> {
    /// `[keys], [results]`, of which an empty list is left out. Python's also lists its functions between the two.
    pub(super) fn aggregate(&mut self, text: Text, input: Output) -> Bound<Output> {
        let lists: Vec<Text> = text.arguments().into_iter().filter(|argument| argument.is_list()).collect();
        let is_keys = |list: &&Text| {
            let list = list.list();
            !list.items.iter().any(|item| item.masked.contains(" AS ") || item.masked.contains(")#"))
        };
        let keys = lists.first().filter(is_keys);
        let results = lists.last().filter(|_| lists.len() > usize::from(keys.is_some()));
        let (input, keys) = self.grouping_keys(keys.copied().unwrap_or_default(), input.unsorted())?;
        let list = results.copied().unwrap_or_default().named_list();
        let items = self.items(&list.items, &input, Context::Group)?;
        self.grouped(input, keys, items, list.hidden)
    }

    /// `(keys=[…], functions=[…], output=[…])`, or with `attributes` and `results` in place of `output`.
    pub(super) fn aggregate_stage(&mut self, operator: &Operator, input: Output) -> Bound<Output> {
        let args = operator.args.as_str();
        if operator.has_ambiguous_output {
            let message = "a plain `explain()` does not show how an aggregate's results are computed, and a filter or \
                           join here depends on them";
            let finding = Finding::new(Severity::Warning, FindingCode::TruncatedPlan, message);
            self.builder.note(finding.with_fix("print the plan in the mode `extended` or `formatted`"));
        }
        let unreadable = || invalid("this aggregate lacks its `keys` or `functions`");
        let (keys, rest) = args
            .split_once("keys=")
            .or(args.split_once("key="))
            .and_then(|(_, it)| it.split_once(", functions="))
            .ok_or_else(unreadable)?;
        let rest = rest.trim_end().strip_suffix(')').unwrap_or(rest);
        let (functions, rest) = rest.split_once(", attributes=").or(rest.split_once(", output=")).unwrap_or((rest, ""));

        // Gluten and RAPIDS print options after the functions.
        let functions = functions.split(", isStreamingAgg=").next().unwrap_or(functions);

        let mut input = input.unsorted();
        let masked = input.attributes.mask(keys);
        let keys = Text { raw: keys, masked: &masked };
        if functions.starts_with("[partial_") || functions.starts_with("[merge_") {
            // The stages before one that counts distinct values have found those values.
            let input = if functions.contains("(distinct ") { without_distinct(input, None) } else { input };
            let (mut input, keys) = self.grouping_keys(keys, input)?;
            input.partial.functions = functions.contains(" FILTER (WHERE ").then(|| functions.to_owned());
            return Ok(input.changed(|relation| Relation { scope: keys, ..relation }));
        }
        let (mut input, keys) = self.grouping_keys(keys, input)?;
        let filtered = input.partial.functions.take();
        let functions = filtered.as_deref().unwrap_or(functions);
        let masked = input.attributes.mask(functions);
        let functions = Text { raw: functions, masked: &masked }.list();
        let mut values = Vec::new();
        for function in &functions.items {
            let call = ["partial_", "merge_", "finalmerge_"].iter().find_map(|stage| function.after(stage));
            values.push(self.reduction(call.unwrap_or(*function), &input)?);
        }
        if values.is_empty() {
            input = without_distinct(input, Some(&keys));
        }
        let Some((attributes, results)) = rest.split_once(", results=") else {
            let output = Text::plain(rest).named_list();
            let items = self.guessed_results(output.attributes().collect(), &keys, values, &mut input)?;
            let mut rows = self.grouped(input, keys, items, output.hidden)?;
            rows.attributes.is_open |= operator.has_inferred_output;
            return Ok(rows);
        };
        for (attribute, value) in Text::plain(attributes).named_list().attributes().zip(&values) {
            if let Some(column) = value.as_column() {
                input.attributes.bind(attribute, column);
            }
        }
        let masked = input.attributes.mask(results);
        let items = self.items(&Text { raw: results, masked: &masked }.named_list().items, &input, Context::Row)?;
        self.grouped(input, keys, items, 0)
    }

    fn grouping_keys(&mut self, list: Text, mut input: Output) -> Bound<(Output, Scope)> {
        let list = list.list();
        let mut items = self.items(&list.items, &input, Context::Row)?;
        self.fill(&mut items, list.hidden, input.relation.scope.names())?;
        let own = std::mem::take(&mut input.relation.scope);
        let mut input = self.replaced(input, items);
        let keys = std::mem::replace(&mut input.relation.scope, own);
        Ok((input, keys))
    }

    /// A plain tree names an aggregate's results, but not what they are. New names go first to the keys that are not
    /// listed, as far as the functions can spare them, then to the functions in turn.
    fn guessed_results(
        &mut self,
        output: Vec<Attribute>,
        keys: &Scope,
        values: Vec<Expr>,
        input: &mut Output,
    ) -> Bound<Vec<Item>> {
        let key_columns: FxHashSet<ColumnId> = keys.columns().into_iter().collect();
        let key_of = |it: &Attribute| input.attributes.get(*it).filter(|column| key_columns.contains(column));
        let listed: Vec<Option<ColumnId>> = output.iter().map(key_of).collect();
        let listed_keys: FxHashSet<&ColumnId> = listed.iter().flatten().collect();
        let spare = listed.iter().filter(|key| key.is_none()).count().saturating_sub(values.len());
        let renamed = keys.columns().into_iter().filter(|key| !listed_keys.contains(key)).take(spare);
        let mut unlisted: Vec<Expr> = renamed.map(|key| self.builder.columns.reference(key)).collect();
        let only_value = Some(&values).filter(|values| values.len() == 1).and_then(|values| values[0].as_column());
        unlisted.extend(values);
        unlisted.reverse();
        let mut items = Vec::new();
        for (attribute, key) in output.into_iter().zip(listed) {
            let value = key.map(|key| self.builder.columns.reference(key)).or_else(|| unlisted.pop());
            let value = match value {
                Some(value) if only_value.is_some() && value.as_column() == only_value => {
                    self.as_named(attribute.name, value)?
                }
                Some(value) => value,
                None => self.lost(attribute.name),
            };
            items.push(Item::new(Some(attribute), value));
        }
        Ok(items)
    }

    /// A result without an alias is named after its expression: `(0.2 * avg(quantity))`.
    fn as_named(&mut self, name: &str, value: Expr) -> Bound<Expr> {
        let Some(column) = value.as_column().filter(|_| name.starts_with('(')) else { return Ok(value) };
        let function = format!("{}(", self.builder.columns.name(column));
        let around = name
            .split_once(&function)
            .and_then(|(before, rest)| Some((before, &rest[Text::plain(rest).enclosed((b'(', b')'))? + 1..])));
        let is_arithmetic = |text: &str| !text.contains(char::is_alphabetic);
        let Some((before, after)) = around.filter(|(a, b)| is_arithmetic(a) && is_arithmetic(b)) else {
            return Ok(value);
        };
        let mut attributes = super::Attributes::default();
        attributes.insert(0, Name::new("value", column));
        let raw = format!("{before}value#0{after}");
        self.expr(Text { raw: &raw, masked: &attributes.mask(&raw) }, &attributes, Context::Row)
    }

    fn grouped(&mut self, mut input: Output, keys: Scope, mut items: Vec<Item>, hidden: usize) -> Bound<Output> {
        self.fill(&mut items, hidden, &[keys.names(), input.relation.scope.names()].concat())?;
        let sets = input.partial.sets.take();
        let mut keys = keys.columns();
        keys.retain(|key| sets.as_ref().is_none_or(|sets| sets.id != Some(*key)));
        let sets = sets.map(|sets| sets.columns).unwrap_or_default();
        self.builder.charge(sets.len() * keys.len() / 16)?;
        let places = |set: &FxHashSet<ColumnId>| (0..keys.len()).filter(|place| set.contains(&keys[*place])).collect();
        let sets = sets.iter().map(places).collect();

        let outputs = self.builder.pending.aggregates.iter().map(|call| call.output);
        let grouped: FxHashSet<ColumnId> = keys.iter().copied().chain(outputs).collect();
        let (mut ids, mut clauses) = (Vec::new(), Clauses::default());
        for Item { name, id, value } in items {
            ids.push(id);
            clauses.items.push((name, self.of_groups(value, &grouped)?));
        }
        let grouping = Grouping { keys: keys.iter().map(|key| self.builder.columns.reference(*key)).collect(), sets };
        let (pending, input) =
            (std::mem::take(&mut self.builder.pending), Relation { scope: Scope::default(), ..input.relation });
        let mut rows = Output::new(self.builder.assemble(input, clauses, Some(grouping), pending)?, ids);
        rows.attributes.is_open = hidden > 0;
        Ok(rows)
    }

    /// A part of a result that reads ungrouped columns must be an aggregate function, even if its name is unknown.
    fn of_groups(&mut self, mut value: Expr, grouped: &FxHashSet<ColumnId>) -> Bound<Expr> {
        self.builder.charge(value.parts().count() * (8 + self.builder.pending.aggregates.len() / 64) / 64)?;
        if value.columns().all(|column| grouped.contains(&column)) {
            return Ok(value);
        }
        let is_call = matches!(value.kind, Kind::Column(_) | Kind::Opaque(_) | Kind::Python(_));
        let reads_results = || {
            let mut calls = self.builder.pending.aggregates.iter();
            calls.any(|call| value.columns().any(|column| column == call.output))
        };
        if is_call && !reads_results() {
            return Ok(self.reduced(value));
        }
        value.args = value.args.into_iter().map(|arg| self.of_groups(arg, grouped)).collect::<Bound<_>>()?;
        Ok(value)
    }
}

/// Removes an aggregate without calls if it has these `keys`, since it is an earlier stage of the next aggregate.
fn without_distinct(mut rows: Output, keys: Option<&Scope>) -> Output {
    let Op::Aggregate(Aggregate { keys: own, calls, sets }) = &rows.relation.node.op else { return rows };
    if calls.is_empty() && sets.is_empty() && keys.is_none_or(|keys| keys.columns() == *own) {
        rows.relation.node = rows.relation.node.inputs.remove(0);
    }
    rows
}
