//! Generators: `explode` and the other functions that make rows of a value.

use super::relation::Relation;
use super::scope::Scope;
use super::{Bound, PlanBuilder};
use crate::frontend::parse::SCRIPT;
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{Generate, Op};
use crate::types::{DataType, Value};

impl PlanBuilder {
    pub fn generator(&mut self, full_name: &str, args: Vec<Expr>, names: &[&str]) -> Bound<(Generate, Scope)> {
        let name = full_name.trim_end_matches("_outer");
        let numbered =
            |prefix: &str, types: Vec<DataType>| (0..).map(|index| format!("{prefix}{index}")).zip(types).collect();
        let mut copies = None;
        let mut columns: Vec<(String, DataType)> =
            match (name, args.first().map(|first| (&first.data_type, first.as_literal()))) {
                ("stack", Some((_, Some(&Value::Int(rows @ 1..))))) => {
                    copies = Some(rows.unsigned_abs());
                    let width = (args.len() - 1).div_ceil(rows as usize);
                    numbered("col", args[1..=width].iter().map(|value| value.data_type.clone()).collect())
                }
                ("json_tuple", Some(_)) => {
                    copies = Some(1);
                    numbered("c", vec![DataType::String; args.len() - 1])
                }
                ("inline", Some((DataType::Array(item), _))) if let DataType::Struct(fields) = &**item => {
                    fields.iter().map(|field| (field.name.clone(), field.data_type.clone())).collect()
                }
                (_, Some((DataType::Map(key, value), _))) => {
                    vec![("key".into(), (**key).clone()), ("value".into(), (**value).clone())]
                }
                (_, Some((DataType::Array(item), _))) => vec![("col".into(), (**item).clone())],
                _ => vec![("col".into(), DataType::Unknown)],
            };
        if name == SCRIPT {
            copies = Some(1);
        } else if let [Expr { kind: Kind::Function("map"), args: entries, .. }] = &args[..]
            && !entries.is_empty()
        {
            copies = Some(entries.len() as u64 / 2);
        }
        if name == "posexplode" {
            columns.insert(0, ("pos".into(), DataType::Int));
        }
        if !is_generator(full_name) {
            self.note_unknown(full_name);
        }
        if !names.is_empty() {
            let types = columns.into_iter().map(|(_, data_type)| data_type).chain(std::iter::repeat(DataType::Unknown));
            columns = names.iter().map(|name| (*name).to_owned()).zip(types).collect();
        }
        let scope = self.new_columns(columns);
        Ok((Generate { copies, outer: full_name != name, ..Generate::exploding(args, scope.columns()) }, scope))
    }

    pub fn new_columns(&mut self, columns: Vec<(String, DataType)>) -> Scope {
        Scope::of(columns.into_iter().map(|(name, data_type)| {
            let column = self.new_column(&name, data_type);
            (name, column)
        }))
    }
}

pub fn is_generator(name: &str) -> bool {
    ["explode", "posexplode", "inline", "stack", "json_tuple"].contains(&name.trim_end_matches("_outer"))
}

pub fn generated(mut input: Relation, generate: Generate, made: Scope) -> Relation {
    input.scope.append(made);
    input.under(Op::Generate(generate))
}
