//! Targets that read a few words. What they accept must read the same once it is written out.

use crate::api::page::{Page, Paging};
use crate::stats::TableName;
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;
use crate::types::{DataType, Value};

pub fn type_name(input: &[u8]) -> Result<(), Refusal> {
    let data_type = DataType::parse(&String::from_utf8_lossy(input))?;
    assert_eq!(DataType::parse(&data_type.to_string()), Ok(data_type));
    Ok(())
}

pub fn literal(input: &[u8]) -> Result<(), Refusal> {
    for name in ["boolean", "bigint", "double", "decimal(38,0)", "decimal(9,2)", "date", "timestamp"] {
        let data_type = DataType::parse(name)?;
        if let Some(value) = Value::parse(&String::from_utf8_lossy(input), &data_type) {
            assert_eq!(Value::parse(&value.to_string(), &data_type), Some(value), "as {name}");
        }
    }
    Ok(())
}

pub fn size(input: &[u8]) -> Result<(), Refusal> {
    let Some(size) = Bytes::parse(&String::from_utf8_lossy(input), Bytes::MIB) else { return Ok(()) };
    // A size is shown to one decimal, and in exbibytes only shown.
    let shown = size.to_string();
    let again = Bytes::parse(&shown, Bytes(1.0));
    let is_near = |again: Bytes| (again - size).0.abs() <= 0.5 + 0.05 * size.0;
    assert!(again.map_or(shown.ends_with("EiB"), is_near), "{size:?} is shown as {shown}");
    Ok(())
}

pub fn table_name(input: &[u8]) -> Result<(), Refusal> {
    let name = TableName::parse(&String::from_utf8_lossy(input))?;
    assert_eq!(TableName::parse(name.as_str()), Ok(name));
    Ok(())
}

pub fn cursor(input: &[u8]) -> Result<(), Refusal> {
    let after = |cursor| Paging { limit: None, cursor }.after();
    let Some(key) = after(Some(String::from_utf8_lossy(input).into_owned()))? else { return Ok(()) };
    let page = Page::of(vec![key.clone(); 2], 1, String::as_str, Ok::<_, Refusal>)?;
    assert_eq!(after(page.next_cursor), Ok(Some(key)));
    Ok(())
}
