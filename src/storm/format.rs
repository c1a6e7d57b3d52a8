//! Formats numbers for messages.

/// Rounds to three decimals.
pub fn rounded(value: f64) -> f64 {
    if value.abs() < 1e12 { (value * 1000.0).round() / 1000.0 } else { value }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A count with its noun, such as "1 topology" or "2 topologies".
pub fn counted(count: usize, thing: &str) -> String {
    match thing.strip_suffix('y') {
        _ if count == 1 => format!("1 {thing}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {thing}s"),
    }
}
