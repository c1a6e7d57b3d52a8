//! The partition that a folder's name states.

use percent_encoding::percent_decode_str;

/// The column and the value in a name such as `day=2025-01-15`. Spark escapes both as in a URL.
pub fn partition_of(folder: &str) -> Option<(String, String)> {
    let (name, value) = folder.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let unescaped = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((unescaped(name), unescaped(value)))
}
