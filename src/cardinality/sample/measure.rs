//! Weighs what a sample shows against what the statistics predict.

use crate::cardinality::ratio;

/// How far statistics tend to be off, as (chance, standard deviation of the log of the error): columns are often
/// truly independent, sometimes a little correlated, and sometimes the statistics say nothing at all.
const ERRORS_OF_STATISTICS: [(f64, f64); 3] = [(0.45, 0.015), (0.25, 0.3), (0.3, 2.5)];

/// A figure read off a sample.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub value: f64,
    /// Of the logarithm of `value`; 0 if the sample is the whole.
    pub variance: f64,
    /// What a single hit would have made `value`; 0 if the sample is the whole.
    pub resolution: f64,
}

impl Measure {
    /// The ratio of two totals over independent units, each given as (numerator, denominator).
    /// `unseen` is the share of all units that the sample lacks.
    pub fn ratio(units: impl Iterator<Item = (f64, f64)>, unseen: f64) -> Option<Self> {
        let [mut count, mut y, mut x, mut yy, mut xy, mut xx] = [0.0; 6];
        for (above, below) in units {
            (count, y, x) = (count + below.min(1.0), y + above, x + below);
            (yy, xy, xx) = (yy + above * above, xy + above * below, xx + below * below);
        }
        let value = y / x;
        // The last term keeps a few units that happen to agree from looking certain.
        let variance = ratio((yy - 2.0 * value * xy + value * value * xx).max(0.0), y * y) + 1.0 / (count * count);
        (x > 0.0).then_some(Self { value, variance: variance * unseen, resolution: unseen / x })
    }

    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, resolution: self.resolution * factor, ..self }
    }

    /// The best figure, and the standard deviation of its logarithm. A sample overrules the statistics as far as it
    /// contradicts them by more than its own noise; if they were only guessed, it overrules them outright.
    pub fn against(self, predicted: f64, is_guessed: bool) -> (f64, f64) {
        if self.value <= 0.0 {
            // No hit rules out much more than one hit's worth, and says nothing of less.
            // A prediction of many hits is simply wrong, and the truth may then be far under one.
            let expected = ratio(predicted, self.resolution).min(1e6);
            let bounded =
                self.resolution * (expected / (1.0 + expected).powf(1.5)).max(0.1 * (expected / 10.0).min(1.0));
            return (bounded, if self.resolution > 0.0 { 0.7 } else { 0.0 });
        }
        let gap = (self.value / predicted).ln();
        if self.variance <= 0.0 || is_guessed || !gap.is_finite() {
            return (self.value, self.variance.sqrt());
        }
        // Counts are Poisson: seen from a prediction far below the count, the noise looks larger than from above.
        let noise = self.variance * if gap.abs() < 1e-6 { 1.0 } else { gap / -(-gap).exp_m1() };
        let (mut weights, mut trust) = (0.0, 0.0);
        for (chance, error) in ERRORS_OF_STATISTICS {
            let spread = noise + error * error;
            let weight = chance * (-gap * gap / (2.0 * spread)).exp() / spread.sqrt();
            weights += weight;
            trust += weight * error * error / (error * error + self.variance);
        }
        let trust = if weights > 0.0 { trust / weights } else { 1.0 };
        (predicted * (gap * trust).exp(), (self.variance * trust).sqrt())
    }
}

/// How many kinds were missed, given those seen once and twice in a sample at `rate`.
///
/// Chao and Lin, "Nonparametric lower bounds for species richness and shared species richness under sampling without
/// replacement", Biometrics 68(3), 2012. It is a lower bound, and close unless many kinds are very rare.
pub fn unseen_kinds(once: f64, twice: f64, rate: f64) -> f64 {
    if once <= 0.0 || rate >= 1.0 { 0.0 } else { once * once / (2.0 * twice + once * rate / (1.0 - rate)) }
}
