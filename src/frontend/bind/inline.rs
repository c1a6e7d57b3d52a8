//! Rows that a query spells out itself. They become small tables, so that they are estimated like any other.

use std::sync::Arc;

use sqlparser::ast;

use super::scope::Scope;
use super::{Binder, Bound, Env, Outer, Relation, invalid, typing};
use crate::frontend::parse;
use crate::logical::expr::Expr;
use crate::logical::plan::Origin;
use crate::stats::{Column, DataType, Sample, SampleColumn, Samples, Table, Value};
use crate::units::Rows;

impl<'q> Binder<'q> {
    pub(super) fn one_row(&mut self) -> Relation {
        self.scan(Origin::Inline, Arc::new(table_of(1, Vec::new())))
    }

    pub(super) fn values(&mut self, values: &'q ast::Values, outer: Outer) -> Bound<Relation> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        let mut cells = vec![Vec::new(); width];
        for row in &values.rows {
            if row.content.len() != width {
                let message = format!("this row has {} values, and the first has {width}", row.content.len());
                return Err(invalid(message).at(parse::start(&row.content)));
            }
            for (column, value) in cells.iter_mut().zip(&row.content) {
                column.push(self.expr(value, &Env::new(&Scope::default(), outer))?);
            }
        }
        let columns = cells.into_iter().enumerate().map(|(index, cells)| {
            let data_type = typing::common(cells.iter().map(|cell| &cell.data_type));
            let constants = cells.into_iter().map(|cell| cell.cast(data_type.clone()).as_literal().cloned()).collect();
            (Column::new(format!("col{}", index + 1), data_type), constants)
        });
        Ok(self.scan(Origin::Inline, Arc::new(table_of(values.rows.len(), columns.collect()))))
    }

    /// `range(end)` or `range(start, end, step)`.
    pub(super) fn range(&mut self, args: &[Expr]) -> Bound<Relation> {
        const MOST_SPELLED_OUT: i128 = 10_000;
        let whole = |arg: &Expr| Some(arg.clone().cast(DataType::Long).as_literal()?.as_number()? as i64);
        let (start, end, step) = match args.iter().map(whole).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[end]) => (0, end, 1),
            Some(&[start, end]) => (start, end, 1),
            Some(&[start, end, step, ..]) if step != 0 => (start, end, step),
            _ => return Err(invalid("`range` takes constant whole numbers, and a step that is not 0")),
        };
        let (start, step) = (i128::from(start), i128::from(step));
        let count = ((i128::from(end) - start + step - step.signum()) / step).max(0);
        let id = |index: i128| Value::Int((start + index * step) as i64);
        let column = Column::new("id", DataType::Long);
        let table = if count <= MOST_SPELLED_OUT {
            self.charge(count as usize / 8)?;
            table_of(count as usize, vec![(column, Some((0..count).map(id).collect()))])
        } else {
            let (rows, first, last) = (Some(Rows(count as f64)), id(0), id(count - 1));
            let (min, max) = (Some((&first).min(&last).clone()), Some(first.max(last)));
            let column = Column { distinct: rows, nulls: Some(Rows::ZERO), min, max, ..column };
            Table { rows, columns: vec![Arc::new(column)], ..Table::default() }
        };
        Ok(self.scan(Origin::Inline, Arc::new(table)))
    }
}

/// A table kept whole. A column has no values if one of them is not a constant.
fn table_of(rows: usize, columns: Vec<(Column, Option<Vec<Value>>)>) -> Table {
    let mut sample = Sample::new(1.0, rows, Vec::new());
    let describe = |(mut column, values): (Column, Option<Vec<Value>>)| {
        let coded = values.as_deref().map(SampleColumn::from_rows);
        if let Some((coded, values)) = coded.as_ref().zip(values) {
            let mut present = coded.dictionary.iter().filter(|value| !value.is_null());
            column.distinct = Some(Rows(present.clone().count() as f64));
            column.nulls = Some(Rows(values.iter().filter(|value| value.is_null()).count() as f64));
            (column.max, column.min) = (present.clone().next_back().cloned(), present.next().cloned());
        }
        sample.columns.push(coded);
        Arc::new(column)
    };
    let columns = columns.into_iter().map(describe).collect();
    let samples = Some(Arc::new(Samples { uniform: sample, by_key: Vec::new() }));
    Table { rows: Some(Rows(rows as f64)), columns, samples, ..Table::default() }
}
