//! Random changes to an input, mostly of whole words, so that it stays close to its grammar.

use std::ops::Range;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, RngExt};

const NUMBERS: &str = "0 1 -1 0.5 -0.0 39 256 65536 2147483647 -2147483648 4294967296 9223372036854775807 \
    -9223372036854775808 18446744073709551615 99999999999999999999999999999999999999999 9e18 1e308 1e-320 1e999 NaN null";
/// Brackets, quotes and line ends, and letters whose length changes with their case.
const MARKS: &str = "()[]{}<>'\"`\\,;:.#$*-=/ \t\r\n\0\u{feff}\u{a0}éİßȺ𝄞";
const MAX_REPEATED_BYTES: usize = 4096;

/// `input` after a few changes. Some bring in a piece of one of the `seeds`.
pub fn mutated(input: &[u8], seeds: &[Vec<u8>], random: &mut impl Rng) -> Vec<u8> {
    let mut input = input.to_vec();
    loop {
        let (place, replacement) = change(&input, seeds.choose(random).unwrap(), random);
        input.splice(place, replacement);
        if random.random_ratio(2, 3) {
            return input;
        }
    }
}

fn change(input: &[u8], other: &[u8], random: &mut impl Rng) -> (Range<usize>, Vec<u8>) {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic() || byte == b'_';
    let is_digit = |byte: u8| byte.is_ascii_digit();
    let is_in_line = |byte: u8| byte != b'\n';
    let place = phrase(input, random);
    let before = place.start..place.start;
    match random.random_range(0..12) {
        0..3 => (run_of(input, is_letter, random), other[run_of(other, is_letter, random)].into()),
        3..5 => (run_of(input, is_digit, random), NUMBERS.split(' ').choose(random).unwrap().into()),
        5 => (run_of(input, is_in_line, random), other[run_of(other, is_in_line, random)].into()),
        6 => (place, other[phrase(other, random)].into()),
        7 => (before, other[phrase(other, random)].into()),
        8 => (before, MARKS.chars().choose(random).unwrap().to_string().into()),
        9 => (before, input[place.clone()].repeat((1 << random.random_range(0..10)).min(most_copies(&place)))),
        10 => (place, Vec::new()),
        // The same length, for formats that hold offsets.
        _ => (place.start..input.len().min(place.start + 1), vec![random.random()]),
    }
}

fn most_copies(place: &Range<usize>) -> usize {
    MAX_REPEATED_BYTES / place.len().max(1)
}

/// Any one run of such bytes; the start, if there is none.
fn run_of(text: &[u8], is_inside: impl Fn(u8) -> bool, random: &mut impl Rng) -> Range<usize> {
    let first = random.random_range(0..=text.len());
    let Some(inside) = (first..text.len()).chain(0..first).find(|&at| is_inside(text[at])) else { return 0..0 };
    let start = text[..inside].iter().rposition(|&byte| !is_inside(byte)).map_or(0, |at| at + 1);
    start..inside + text[inside..].iter().take_while(|&&byte| is_inside(byte)).count()
}

/// A few words and marks in a row.
fn phrase(text: &[u8], random: &mut impl Rng) -> Range<usize> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let inside = random.random_range(0..=text.len());
    let start = inside - text[..inside].iter().rev().take_while(|byte| is_in_word(byte)).count();
    let pieces = text[start..].chunk_by(|a, b| is_in_word(a) && is_in_word(b));
    let most = 1 << random.random_range(0..6);
    start..start + pieces.take(random.random_range(1..=most)).map(<[u8]>::len).sum::<usize>()
}
