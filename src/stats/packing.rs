//! Layouts in which a summary's long lists compress well, for `#[serde(with)]`. They are part of the stored format.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Rising values, in which each integer or time is stored as its step from the one before.
pub mod rising {
    use super::*;
    use crate::types::Value;

    pub fn serialize<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
        let before = std::iter::once(&Value::Null).chain(values);
        serializer.collect_seq(values.iter().zip(before).map(|(value, before)| shift(value, before, -1)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: From<Vec<Value>>>(deserializer: D) -> Result<T, D::Error> {
        let mut values = Vec::<Value>::deserialize(deserializer)?;
        for index in 1..values.len() {
            values[index] = shift(&values[index], &values[index - 1], 1);
        }
        Ok(values.into())
    }

    fn shift(value: &Value, by: &Value, sign: i8) -> Value {
        let shifted = |number: i64, by: i64| number.wrapping_add(by.wrapping_mul(sign.into()));
        match (value, by) {
            (&Value::Int(number), &Value::Int(by)) => Value::Int(shifted(number, by)),
            (&Value::Timestamp(micros), &Value::Timestamp(by)) => Value::Timestamp(shifted(micros, by)),
            (&Value::Date(days), &Value::Date(by)) => Value::Date(shifted(days.into(), by.into()) as i32),
            _ => value.clone(),
        }
    }
}

/// Codes as all their lowest bytes, then all their next bytes, as far as any is not zero.
pub mod planes {
    use std::sync::Arc;

    use super::*;

    pub fn serialize<S: Serializer>(codes: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
        let highest_plane = codes.iter().max().and_then(|code| code.checked_ilog(256)).unwrap_or(0) as usize;
        let plane = |plane: usize| codes.iter().map(|code| code.to_le_bytes()[plane]).collect();
        (0..=highest_plane).map(plane).collect::<Vec<Vec<u8>>>().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<[u32]>, D::Error> {
        let planes = Vec::<&[u8]>::deserialize(deserializer)?;
        let mut codes = vec![0; planes.first().map_or(0, |plane| plane.len())];
        for plane in planes.iter().rev() {
            codes.iter_mut().zip(*plane).for_each(|(code, &byte)| *code = *code << 8 | u32::from(byte));
        }
        Ok(codes.into())
    }
}
