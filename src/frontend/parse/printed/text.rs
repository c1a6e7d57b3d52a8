//! Spark prints strings without quotes and names without escapes, so its lists cannot be split by punctuation alone.

use std::ops::{Range, RangeFrom};

/// The first byte of a masked attribute or subquery.
pub const KNOWN: char = '\u{1}';
/// The first byte of what looks like an attribute, but may be a string such as `Brand#45`.
pub const LOST: char = '\u{2}';
/// The remaining bytes of a masked attribute or subquery.
pub const MASK: char = '\u{3}';

/// No list is taken to hide more than so many items.
const MAX_HIDDEN: usize = 10_000;

/// Text beside a copy of the same length in which names are masked, so that their punctuation is not seen.
#[derive(Clone, Copy, Default)]
pub struct Text<'t> {
    pub raw: &'t str,
    pub masked: &'t str,
}

/// `name#12`, or `name#12L` for a `bigint`.
#[derive(Clone, Copy)]
pub struct Attribute<'t> {
    pub name: &'t str,
    pub id: u64,
    pub is_long: bool,
}

#[derive(Default)]
pub struct List<'t> {
    pub items: Vec<Text<'t>>,
    /// The number of items that Spark left out, from `... 8 more fields`.
    pub hidden: usize,
}

impl<'t> Attribute<'t> {
    pub fn of(text: &'t str) -> Option<Self> {
        let (name, id) = text.rsplit_once('#')?;
        Some(Self { name, id: id.strip_suffix('L').unwrap_or(id).parse().ok()?, is_long: id.ends_with('L') })
    }
}

impl<'t> Text<'t> {
    pub fn plain(raw: &'t str) -> Self {
        Self { raw, masked: raw }
    }

    pub fn is_empty(self) -> bool {
        self.raw.is_empty()
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        let both = self.raw.get(range.clone()).zip(self.masked.get(range));
        both.map_or_else(Self::default, |(raw, masked)| Self { raw, masked })
    }

    pub fn tail(self, range: RangeFrom<usize>) -> Self {
        self.slice(range.start..self.raw.len())
    }

    pub fn after(self, prefix: &str) -> Option<Self> {
        self.masked.starts_with(prefix).then(|| self.tail(prefix.len()..))
    }

    pub fn before(self, suffix: &str) -> Option<Self> {
        self.masked.strip_suffix(suffix).map(|rest| self.slice(0..rest.len()))
    }

    pub fn split_once(self, separator: &str) -> Option<(Self, Self)> {
        self.masked.find(separator).map(|at| (self.slice(0..at), self.tail(at + separator.len()..)))
    }

    pub fn is_list(self) -> bool {
        self.masked.starts_with('[')
    }

    /// `f(a, b)` as `f` and `a, b`.
    pub fn as_call(self) -> Option<(&'t str, Self)> {
        let (name, rest) = self.split_once("(")?;
        Some((name.raw, rest.slice(0..rest.masked.rfind(')')?)))
    }

    /// The length up to the bracket that closes one opened before this text.
    pub fn enclosed(self, (open, close): (u8, u8)) -> Option<usize> {
        let mut depth = 1;
        self.masked.bytes().position(|byte| {
            depth += isize::from(byte == open) - isize::from(byte == close);
            depth == 0
        })
    }

    /// The first list in square brackets, and the text before and after it.
    pub fn first_list(self) -> Option<[Self; 3]> {
        let start = self.masked.find('[')?;
        let end = start + 2 + self.tail(start + 1..).enclosed((b'[', b']'))?;
        Some([self.slice(0..start), self.slice(start..end), self.tail(end..)])
    }

    /// An operator's or a call's arguments. Round brackets within a list do not count: they may be in strings.
    pub fn arguments(self) -> Vec<Self> {
        let (mut round, mut square, mut start, mut arguments) = (0usize, 0usize, 0, Vec::new());
        let bytes = self.masked.as_bytes();
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'[' => square += 1,
                b']' => square = square.saturating_sub(1),
                b'(' if square == 0 => round += 1,
                b')' if square == 0 => round = round.saturating_sub(1),
                b',' if round + square == 0 && bytes.get(at + 1) == Some(&b' ') => {
                    arguments.push(self.slice(start..at));
                    start = at + 2;
                }
                _ => {}
            }
        }
        arguments.extend(Some(self.tail(start..)).filter(|last| !last.is_empty()));
        arguments
    }

    /// `[a, b]` as its expressions.
    pub fn list(self) -> List<'t> {
        self.split(false)
    }

    /// `[a#1, b + 1 AS c#2]`, where every item ends in an id.
    pub fn named_list(self) -> List<'t> {
        self.split(true)
    }

    fn split(self, is_named: bool) -> List<'t> {
        let whole = self.after("[").and_then(|rest| rest.before("]")).unwrap_or(self);
        let cut = whole.before(" more fields").or(whole.before(" more field")).and_then(|rest| {
            let (listed, count) = rest.masked.rsplit_once("... ")?;
            Some((rest.slice(0..listed.trim_end_matches([' ', ',']).len()), count.parse::<usize>().ok()?))
        });
        let (whole, hidden) = cut.unwrap_or((whole, 0));
        let (mut depth, mut start, mut items) = (0usize, 0, Vec::new());
        let bytes = whole.masked.as_bytes();
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'(' | b'[' => depth += 1,
                b')' | b']' => depth = depth.saturating_sub(1),
                // A bracket that a string literal left open is closed at the end of its expression.
                b' ' if bytes[at..].starts_with(b" AS ") => depth = 0,
                b',' if depth == 0 => {
                    let (item, is_spaced) = (whole.slice(start..at), bytes.get(at + 1) == Some(&b' '));
                    if ends_in_id(item.raw) || (!is_named && is_spaced) {
                        items.push(item);
                        start = at + 1 + usize::from(is_spaced);
                    }
                }
                _ => {}
            }
        }
        items.extend(Some(whole.tail(start..)).filter(|_| !whole.is_empty()));
        List { items, hidden: hidden.min(MAX_HIDDEN) }
    }
}

impl<'t> List<'t> {
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'t>> {
        self.items.iter().filter_map(|item| Attribute::of(item.raw))
    }
}

fn ends_in_id(text: &str) -> bool {
    let digits = text.strip_suffix('L').unwrap_or(text);
    let name = digits.trim_end_matches(|c: char| c.is_ascii_digit());
    name.len() < digits.len() && name.ends_with('#')
}
