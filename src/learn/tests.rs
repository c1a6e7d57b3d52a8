use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::trees::{BoostedTrees, Example};
use super::*;
use crate::types::cancel::Cancel;
use crate::types::units::Seconds;

const PRIOR: Prior = Prior { common: 0.7, each: 0.4, noise: 0.15 };
/// What the terms really cost on the simulated machine.
const TRUTH: [f64; 4] = [3.0, 1.5, 2.0, 1.2];

/// Runs of distinct jobs on a simulated machine, with 10% noise.
struct Machine {
    random: Xoshiro256PlusPlus,
    jobs: u64,
}

impl Machine {
    fn new(seed: u64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), jobs: 0 }
    }

    fn noise(&mut self) -> f64 {
        0.1 * (0..12).map(|_| self.random.random_range(-0.5..0.5)).sum::<f64>()
    }

    fn runs(&mut self, count: usize, slowdown: f64) -> Vec<Timing> {
        let mut run = |_| {
            let terms: Vec<f64> = TRUTH.iter().map(|_| self.random.random_range(-3.0..1.0f64).exp()).collect();
            let exact: f64 = terms.iter().zip(TRUTH).map(|(term, factor)| term * factor).sum();
            self.jobs += 1;
            Timing { terms, seconds: exact * slowdown * self.noise().exp(), job: self.jobs }
        };
        (0..count).map(&mut run).collect()
    }
}

fn fit(runs: &[Timing]) -> Calibration {
    Calibration::fit(runs, PRIOR, &Cancel::default()).unwrap()
}

fn mean_error(calibration: &Calibration, runs: &[Timing]) -> f64 {
    runs.iter().map(|run| (calibration.seconds(&run.terms) / run.seconds - 1.0).abs()).sum::<f64>() / runs.len() as f64
}

#[test]
fn many_runs_recover_each_factor() {
    let calibration = fit(&Machine::new(1).runs(300, 1.0));
    for (term, truth) in TRUTH.into_iter().enumerate() {
        assert!((calibration.factor(term) / truth - 1.0).abs() < 0.1, "{term}: {}", calibration.factor(term));
    }
}

#[test]
fn ten_runs_help_and_an_absurd_one_among_them_does_no_harm() {
    for seed in 0..10 {
        let mut machine = Machine::new(seed);
        let (mut runs, fresh) = (machine.runs(10, 1.0), machine.runs(100, 1.0));
        let learned = mean_error(&fit(&runs), &fresh);
        assert!(mean_error(&fit(&[]), &fresh) > 0.4 && learned < 0.15, "{learned}");

        runs.extend(machine.runs(1, if seed % 2 == 0 { 1e4 } else { 0.0 }));
        assert!(mean_error(&fit(&runs), &fresh) < learned + 0.01);
        assert!(sigma(fit(&runs).held_out(), 0.4) < 0.3);
    }
}

#[test]
fn a_first_run_that_is_absurd_is_ignored() {
    let calibration = fit(&Machine::new(2).runs(1, 1000.0));
    assert!((calibration.factor(0) - 1.0).abs() < 0.5, "{}", calibration.factor(0));
    assert_eq!(sigma(calibration.held_out(), 0.4), 0.4);
}

#[test]
fn ten_runs_on_a_changed_machine_outweigh_hundreds_before() {
    for (seed, slowdown) in [(3, 2.0), (4, 0.3), (5, 10.0)] {
        let mut machine = Machine::new(seed);
        let runs = [machine.runs(200, 1.0), machine.runs(10, slowdown)].concat();
        assert!(mean_error(&fit(&runs), &machine.runs(100, slowdown)) < 0.12);
    }
}

#[test]
fn one_odd_job_does_not_sway_the_others_however_often_it_runs() {
    let mut machine = Machine::new(6);
    let (mut runs, odd) = (machine.runs(30, 1.0), machine.runs(1, 3.0).remove(0));
    runs.extend((0..100).map(|_| Timing { seconds: odd.seconds * machine.noise().exp(), ..odd.clone() }));
    let calibration = fit(&runs);
    assert!(mean_error(&calibration, &machine.runs(100, 1.0)) < 0.12);
    assert!(calibration.held_out()[129].error > 0.7, "its repeats must be held out with it");
}

#[test]
fn the_interval_holds_four_of_five_fresh_runs() {
    let mut machine = Machine::new(7);
    let calibration = fit(&machine.runs(200, 1.0));
    let sigma = sigma(calibration.held_out(), 0.4);
    let is_inside = |run: &&Timing| {
        let range = interval(Seconds(calibration.seconds(&run.terms)), sigma);
        (range.low.0..range.high.0).contains(&run.seconds)
    };
    let inside = machine.runs(1000, 1.0).iter().filter(is_inside).count();
    assert!((730..880).contains(&inside), "{inside}");
}

#[test]
fn accuracy_is_formula_12() {
    // Estimates of 1 s for runs of 2, 0.5 and 1.25 s.
    let misses = [2.0f64, 0.5, 1.25].map(|actual| Miss {
        error: actual.ln(),
        actual: crate::types::units::Seconds(actual),
        weight: 1.0,
        job: 0,
    });
    let accuracy = Accuracy::of(&misses);
    assert!((accuracy.mean_error.unwrap() - (0.5 + 1.0 + 0.2) / 3.0).abs() < 1e-12);
    assert!((accuracy.median_error.unwrap() - 0.5).abs() < 1e-12);
    assert_eq!(accuracy.sample.iter().filter(|run| (run.predicted_seconds.0 - 1.0).abs() < 1e-12).count(), 3);
}

#[test]
fn the_trees_predict_what_scikit_learn_does() {
    let features: Vec<[f64; 3]> = (0..60).map(|i| [i * 7 % 61, i * i % 67, i * 13 % 59].map(f64::from)).collect();
    let examples = features.iter().zip(0..).map(|(x, i)| Example {
        features: x,
        target: (x[0] / 10.0).sin() + f64::from(x[1] > 30.0) * x[2] / 50.0,
        weight: f64::from(1 + i % 3),
    });
    let trees = BoostedTrees::fit(examples.collect(), &Cancel::default()).unwrap();
    // scikit-learn 1.9: GradientBoostingRegressor(n_estimators=40, min_samples_leaf=4, init="zero").
    let expected = [(0, 0.278956878), (7, -0.284384732), (23, -0.616739254), (41, -0.930931218), (59, -0.88698569)];
    for (row, value) in expected {
        assert!((trees.predict(&features[row]) - value).abs() < 1e-8, "{row}: {}", trees.predict(&features[row]));
    }
}

fn residual(seed: u64, pattern: impl Fn(&[f64]) -> f64) -> Residual {
    let mut machine = Machine::new(seed);
    let features: Vec<Vec<f64>> = machine.runs(80, 1.0).into_iter().map(|run| run.terms).collect();
    let miss = |(run, job): (&Vec<f64>, u64)| Miss {
        error: pattern(run) + machine.noise(),
        weight: 1.0,
        job,
        ..Miss::default()
    };
    let misses: Vec<Miss> = features.iter().zip(0..).map(miss).collect();
    Residual::fit(&features, &misses, &Cancel::default()).unwrap()
}

#[test]
fn trees_earn_weight_on_a_pattern_and_none_on_noise() {
    let step = residual(8, |features| if features[1] > 0.4 { 0.5 } else { -0.5 });
    assert!((step.factor(&[0.3, 1.5, 0.3, 0.3]).ln() - 0.5).abs() < 0.12);
    assert!(sigma(step.held_out(), 0.2) < 0.2);
    for seed in 10..15 {
        assert_eq!(residual(seed, |_| 0.0).factor(&[0.3, 1.5, 0.3, 0.3]), 1.0);
    }
}

#[test]
fn a_job_follows_its_own_runs() {
    let level = |ratios: &[f64]| {
        let errors: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        own_level(&errors, 0.2).map(|level| (level.shift.exp() * 10.0).round() / 10.0)
    };
    assert_eq!(level(&[]), None);
    assert_eq!(level(&[3.0]), Some(3.0));
    assert_eq!(level(&[500.0]), None, "a lone absurd run");
    assert_eq!(level(&[500.0, 500.0]), Some(500.0), "confirmed");
    assert_eq!(level(&[3.0, 0.001]), Some(3.0));
    assert_eq!(level(&[3.0, 3.0, 0.5]), Some(3.0), "a stray run");
    assert_eq!(level(&[[3.0; 30].as_slice(), &[6.0; 4]].concat()), Some(6.0), "a lasting change");
}

#[test]
fn a_run_is_never_predicted_from_itself_or_a_later_one() {
    let misses = [1, 2, 1].map(|job| Miss { error: 1.0, weight: 1.0, job, ..Miss::default() });
    let errors: Vec<f64> = after_own_runs(&misses, 0.2).iter().map(|miss| miss.error).collect();
    assert_eq!(errors, [1.0, 1.0, 0.0]);
}
