//! When one resource is idle.

/// A span with more parts than this is split in two.
const MAX_PARTS: usize = 32;

/// A B-tree of idle gaps in which each branch knows its longest, so that finding room takes logarithmic time.
#[derive(Clone)]
pub struct Timeline(Span);

/// One gap if it has no parts.
#[derive(Clone)]
struct Span {
    start: f64,
    end: f64,
    longest_gap: f64,
    parts: Vec<Span>,
}

impl Timeline {
    pub fn idle() -> Self {
        Self(Span::gap(0.0, f64::INFINITY))
    }

    /// The first moment from `ready` on at which the resource is idle for `seconds`.
    pub fn earliest_start(&self, ready: f64, seconds: f64) -> f64 {
        self.0.earliest_start(ready, seconds).unwrap_or(f64::INFINITY)
    }

    /// Takes time that `earliest_start` offered.
    pub fn book(&mut self, start: f64, finish: f64) {
        if let Some(later) = self.0.book(start, finish) {
            let earlier = std::mem::replace(&mut self.0, Span::gap(0.0, 0.0));
            self.0 = Span::of(vec![earlier, later]);
        }
    }
}

impl Span {
    fn gap(start: f64, end: f64) -> Self {
        Self { start, end, longest_gap: end - start, parts: Vec::new() }
    }

    fn of(parts: Vec<Self>) -> Self {
        let longest_gap = parts.iter().map(|part| part.longest_gap).fold(0.0, f64::max);
        Self { start: parts[0].start, end: parts[parts.len() - 1].end, longest_gap, parts }
    }

    fn earliest_start(&self, ready: f64, seconds: f64) -> Option<f64> {
        if self.parts.is_empty() {
            let start = self.start.max(ready);
            return (start + seconds <= self.end).then_some(start);
        }
        let late_enough = &self.parts[self.parts.partition_point(|part| part.end < ready + seconds)..];
        let mut long_enough = late_enough.iter().filter(|part| part.longest_gap >= seconds);
        long_enough.find_map(|part| part.earliest_start(ready, seconds))
    }

    /// Returns the span's later half if it had to split. Empty gaps are kept, for tasks that take no time.
    fn book(&mut self, start: f64, finish: f64) -> Option<Self> {
        if self.parts.is_empty() {
            let later = Self::gap(finish, self.end);
            *self = Self::gap(self.start, start);
            return Some(later);
        }
        let index = self.parts.partition_point(|part| part.end < finish);
        if let Some(later) = self.parts[index].book(start, finish) {
            self.parts.insert(index + 1, later);
        }
        let later = (self.parts.len() > MAX_PARTS).then(|| Self::of(self.parts.split_off(MAX_PARTS / 2)));
        if later.is_some() || self.end.is_finite() {
            *self = Self::of(std::mem::take(&mut self.parts));
        }
        later
    }
}
