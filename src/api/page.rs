//! Lists, a page at a time.

use serde::{Deserialize, Serialize};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::json::{Count, spelled};
use crate::types::refusal::Refusal;

const DEFAULT_LIMIT: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(inline)]
    pub limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct PageSize(#[serde(deserialize_with = "spelled")] Count);

impl PartialSchema for PageSize {
    fn schema() -> RefOr<Schema> {
        let description = format!("The most entries to return. A page never has more than {MAX_PAGE_SIZE}.");
        Count::at_least(1).default(Some(DEFAULT_LIMIT.into())).description(Some(description)).into()
    }
}

impl ToSchema for PageSize {}

impl Paging {
    pub fn limit(&self) -> Result<u32, Refusal> {
        match self.limit {
            Some(PageSize(Count(0))) => Err(Refusal::unreadable("invalid_parameter", "`limit` must be at least 1")),
            limit => Ok(limit.map_or(DEFAULT_LIMIT, |PageSize(Count(limit))| limit.min(MAX_PAGE_SIZE))),
        }
    }

    /// The key of the last entry already seen.
    pub fn after(&self) -> Result<Option<String>, Refusal> {
        let foreign = || Refusal::unreadable("invalid_parameter", "`cursor` is not the `next_cursor` of any page");
        let cursor = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        cursor.map(|cursor| key_of(cursor).ok_or_else(foreign)).transpose()
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page; null on the last.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The first `limit` of `rows`. The list goes on if there are more.
    pub fn of<Row, E>(
        mut rows: Vec<Row>,
        limit: u32,
        key: fn(&Row) -> &str,
        item: impl FnMut(Row) -> Result<T, E>,
    ) -> Result<Self, E> {
        let goes_on = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| goes_on).map(|last| cursor_of(key(last)));
        Ok(Self { items: rows.into_iter().map(item).collect::<Result<_, E>>()?, next_cursor })
    }
}

/// A cursor is a key in hexadecimal, so that it needs no escaping in a URL.
fn cursor_of(key: &str) -> String {
    key.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn key_of(cursor: &str) -> Option<String> {
    let bytes = (0..cursor.len()).step_by(2).map(|at| u8::from_str_radix(cursor.get(at..at + 2)?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok().filter(|key| !key.contains(char::is_control))
}
