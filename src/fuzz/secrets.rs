//! The masking of secrets, which reads SQL, printed plans and free text.

use serde_json::{Value as Json, json};

use crate::redact;
use crate::types::refusal::Refusal;

/// Whatever text comes before it, a key in a field of its own is masked, and the document keeps its fields.
pub fn mask(input: &[u8]) -> Result<(), Refusal> {
    let (text, keyed) = (String::from_utf8_lossy(input), "SELECT aes_encrypt(a, 'a-planted-secret')");
    let tasks = json!([{"sql": text}, {"spark_plan": text}, {"error": text}, {"sql": keyed}]);
    let masked = redact::mask_secrets(&json!({"tasks": tasks}).to_string()).unwrap();
    assert!(!masked.contains("a-planted-secret"));
    let mut masked: Json = serde_json::from_str(&masked).unwrap();
    assert_eq!(masked["tasks"].as_array().unwrap().len(), 4);
    redact::hide_literals(&mut masked);
    assert_eq!(masked["tasks"][3]["sql"], "SELECT aes_encrypt(a, ?)");
    Ok(())
}
