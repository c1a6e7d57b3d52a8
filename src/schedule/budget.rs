//! How long a search may go on. It is counted in steps, never in time, so that answers do not depend on load.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::types::cancel::Cancel;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    Low,
    #[default]
    Normal,
    High,
}

impl Effort {
    /// For a problem that one pass of `size` tasks and edges covers.
    fn steps(self, size: usize) -> f64 {
        let size = size as f64;
        let normal = (45e6 * (size / 250.0).powf(0.85)).clamp(10e6, 700e6);
        let steps = match self {
            Self::Low => (400.0 * size).clamp(1e6, 100e6),
            Self::Normal => normal,
            Self::High => 10.0 * normal,
        };
        // A step takes longer once the graph outgrows the processor's caches.
        steps / (1.0 + size / 400e3)
    }
}

/// Steps left. A step is about one look at a task or an edge that is in the processor's cache.
pub struct Budget<'a> {
    steps: f64,
    cancel: &'a Cancel,
}

impl<'a> Budget<'a> {
    pub fn new(effort: Effort, size: usize, cancel: &'a Cancel) -> Self {
        Self::of_steps(effort.steps(size), cancel)
    }

    pub fn of_steps(steps: f64, cancel: &'a Cancel) -> Self {
        Self { steps, cancel }
    }

    /// Nothing is left once the work is cancelled, so every loop ends. Whoever made the budget checks the flag then.
    pub fn left(&self) -> f64 {
        if self.cancel.check().is_ok() { self.steps.max(0.0) } else { 0.0 }
    }

    pub fn is_spent(&self) -> bool {
        self.left() == 0.0
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps -= steps as f64;
    }

    /// Lends a share of what is left to `work`, and takes back what that does not use.
    pub fn share<T>(&mut self, share: f64, work: impl FnOnce(&mut Self) -> T) -> T {
        let lent = self.left() * share;
        let mut part = Self { steps: lent, cancel: self.cancel };
        let result = work(&mut part);
        self.steps -= lent - part.steps;
        result
    }
}

/// The searches' random numbers: the same in every run.
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    pub fn new() -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(2021))
    }

    /// From 0 up to 1.
    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.unit() * end as f64) as usize
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// The shares add up to 1.
    pub fn weighted<T: Copy>(&mut self, shares: &[(T, f64)]) -> T {
        let mut left = self.unit();
        let reaches = |&&(_, share): &&(T, f64)| {
            left -= share;
            left < 0.0
        };
        shares.iter().find(reaches).unwrap_or(&shares[0]).0
    }

    /// From 1 to `most`, with each doubling as likely as the next.
    pub fn length(&mut self, most: usize) -> usize {
        let floor = 1 << self.below(most.ilog2() as usize + 1);
        floor + self.below(floor.min(most + 1 - floor))
    }

    /// A factor between e^-spread and e^spread.
    pub fn noise(&mut self, max_log: f64) -> f64 {
        (max_log * (2.0 * self.unit() - 1.0)).exp()
    }

    /// How much worse a move may be and still be accepted, by the Metropolis rule.
    pub fn tolerance(&mut self, temperature: f64) -> f64 {
        -temperature * (1.0 - self.unit()).ln()
    }
}
