//! Equi-depth histograms (Piatetsky-Shapiro and Connell, 1984), with values spread evenly within each bucket.

use super::Constraint;
use super::axis::Axis;
use crate::types::Value;

/// At least two sorted bounds. Each bucket between neighbours holds the same fraction of rows.
#[derive(Clone, Copy)]
pub struct Histogram<'a>(pub &'a [Value]);

impl Histogram<'_> {
    /// The fraction of rows below `value`. A value that fills several buckets counts too if `inclusive`.
    pub fn below(self, value: &Value, inclusive: bool) -> f64 {
        let next = self.0.partition_point(|bound| if inclusive { bound <= value } else { bound < value });
        match (next.checked_sub(1), self.0.get(next)) {
            (None, _) => 0.0,
            (_, None) => 1.0,
            (Some(bucket), Some(end)) => (bucket as f64 + part_way(&self.0[bucket], end, value)) / self.buckets(),
        }
    }

    /// The value below which a fraction of the rows lie.
    pub fn quantile(self, fraction: f64) -> Value {
        let place = fraction.clamp(0.0, 1.0) * self.buckets();
        let bucket = (place as usize).min(self.0.len() - 2);
        let (start, end, part) = (&self.0[bucket], &self.0[bucket + 1], place - bucket as f64);
        let on_axis = |axis: Axis| {
            let (start, end) = (axis.position(start)?, axis.position(end)?);
            axis.value_at(start + (end - start) * part)
        };
        if let Some(value) = Axis::between(start, end).and_then(on_axis) {
            return value;
        }
        let between = start.as_number().zip(end.as_number()).map(|(start, end)| start + (end - start) * part);
        match (start, between.filter(|between| between.is_finite())) {
            (Value::Int(_), Some(between)) => Value::Int(between.round() as i64),
            (Value::Float(_), Some(between)) => Value::Float(between),

            (Value::Timestamp(_), Some(between)) => Value::Timestamp(between as i64),
            _ => if part < 0.5 { start } else { end }.clone(),
        }
    }

    /// The fraction of bounds that meet a constraint on text, which clusters too much for interpolation.
    pub fn text_selectivity(self, constraint: &Constraint) -> Option<f64> {
        const FINE: usize = 100;
        let is_fine_text = self.0.len() > FINE && matches!(self.0[0], Value::Text(_));
        let bounds = self.0.iter().filter(|bound| is_fine_text && constraint.allows(bound)).count();
        (1..=FINE / 10).contains(&bounds).then(|| bounds as f64 * self.depth())
    }

    /// The fraction of rows in one bucket.
    pub fn depth(self) -> f64 {
        1.0 / self.buckets()
    }

    fn buckets(self) -> f64 {
        (self.0.len() - 1) as f64
    }
}

/// How far `value` lies from `start` towards `end`, from 0 to 1.
fn part_way(start: &Value, end: &Value, value: &Value) -> f64 {
    let numbers = match (start, end, value) {
        (Value::Text(start), Value::Text(end), Value::Text(value)) => {
            Some(as_numbers([start, end, value].map(|text| text.as_bytes())))
        }
        _ => {
            let on = |axis: Axis| Some([axis.position(start)?, axis.position(end)?, axis.position(value)?]);
            Axis::between(start, end).and_then(on).or_else(|| on(Axis::Integers))
        }
    };
    let part = numbers.map(|[start, end, value]| (value - start) / (end - start));
    part.filter(|part| part.is_finite()).map_or(0.5, |part| part.clamp(0.0, 1.0))
}

/// Reads texts as fractions, after their common prefix, in the base of the characters that the two bounds use.
fn as_numbers(texts: [&[u8]; 3]) -> [f64; 3] {
    const DIGITS: usize = 8;
    let shared = texts[0].iter().zip(texts[1]).take_while(|(a, b)| a == b).count();
    let tails = texts.map(|text| text.get(shared..).map_or(&[][..], |tail| &tail[..tail.len().min(DIGITS)]));
    let classes = tails[..2].iter().copied().flatten().map(|byte| match byte {
        b'0'..=b'9' => (b'0', b'9'),
        b'A'..=b'Z' => (b'A', b'Z'),
        b'a'..=b'z' => (b'a', b'z'),
        _ => (*byte, *byte),
    });
    let (low, high) = classes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, u8::MAX));
    let base = f64::from(high - low) + 1.0;
    tails.map(|tail| {
        tail.iter().rev().fold(0.0, |rest, byte| (f64::from(byte.saturating_sub(low)).min(base) + rest) / base)
    })
}
