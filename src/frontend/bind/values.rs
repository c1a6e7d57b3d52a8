//! `VALUES` lists.

use std::sync::Arc;

use sqlparser::ast;

use super::Binder;
use super::names::{Env, Outer};
use crate::frontend::builder::relation::Relation;
use crate::frontend::builder::scans::table_of;
use crate::frontend::builder::scope::Scope;
use crate::frontend::builder::{Bound, invalid, typing};
use crate::frontend::parse;
use crate::logical::plan::Origin;
use crate::stats::Column;

impl<'q> Binder<'q> {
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
        Ok(self.builder.scan(Origin::Inline, Arc::new(table_of(values.rows.len(), columns.collect()))))
    }
}
