//! The checks that all requests share. Each refusal points at its field.

use crate::types::refusal::Refusal;

const MAX_NAME_BYTES: usize = 1024;

/// Puts a refusal under a field.
pub fn inside<T>(field: &str, result: Result<T, Refusal>) -> Result<T, Refusal> {
    result.map_err(|refusal| refusal.within(field))
}

/// Converts a list, and puts a refusal under its item's index.
pub fn each<'a, B, T>(
    bodies: &'a [B],
    mut convert: impl FnMut(&'a B) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    // Collecting results would not know the length, and would move the items each time it grows.
    let mut items = Vec::with_capacity(bodies.len());
    for (index, body) in bodies.iter().enumerate() {
        items.push(convert(body).map_err(|refusal| refusal.within(index))?);
    }
    Ok(items)
}

/// The name of a workflow, a task, a platform or a resource: safe to store and to print.
pub fn checked_name<'a>(name: &'a str, field: &str) -> Result<&'a str, Refusal> {
    let fault = if name.trim().is_empty() {
        "a name cannot be empty".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("a name has at most {MAX_NAME_BYTES} bytes, and this one has {}", name.len())
    } else if name.contains(char::is_control) {
        format!("the name {name:?} has a control character")
    } else {
        return Ok(name);
    };
    Err(Refusal::wrong("invalid_name", fault).within(field))
}

/// The refusal of a `field` that another rules out.
pub fn conflict(field: &str, message: impl Into<String>) -> Refusal {
    Refusal::wrong("conflicting_fields", message).within(field)
}

pub fn invalid(field: &str, message: impl Into<String>) -> Refusal {
    Refusal::wrong("invalid_value", message).within(field)
}

pub fn missing(field: &str, message: impl Into<String>) -> Refusal {
    Refusal::wrong("missing_field", message).within(field)
}
