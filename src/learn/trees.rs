//! Gradient-boosted regression trees with squared loss (Friedman, 2001). Nothing in them is random.

use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

// The trees are small and the learning rate is low, because they see hundreds of noisy runs, not millions.
const TREES: usize = 40;
const DEPTH: usize = 3;
const LEARNING_RATE: f64 = 0.1;
const MIN_LEAF: usize = 4;

pub struct Example<'a> {
    pub features: &'a [f64],
    pub target: f64,
    pub weight: f64,
}

#[derive(Clone, Debug, Default)]
pub struct BoostedTrees(Vec<Tree>);

#[derive(Clone, Debug)]
enum Tree {
    Leaf(f64),
    Split { test: Test, sides: Box<[Tree; 2]> },
}

#[derive(Clone, Copy, Debug)]
struct Test {
    feature: usize,
    threshold: f64,
}

impl BoostedTrees {
    /// All examples have the same number of features, and a positive weight.
    pub fn fit(mut examples: Vec<Example<'_>>, cancel: &Cancel) -> Result<Self, Refusal> {
        let by_feature = |feature: usize| {
            let mut order: Vec<usize> = (0..examples.len()).collect();
            order.sort_by(|a, b| examples[*a].features[feature].total_cmp(&examples[*b].features[feature]));
            order
        };
        let features = examples.iter().map(|example| example.features.len()).min().unwrap_or(0);
        let orders: Vec<Vec<usize>> = (0..features).map(by_feature).collect();

        let mut trees = Vec::new();
        while features > 0 && trees.len() < TREES {
            cancel.check()?;
            let tree = Tree::grow(&examples, &orders, DEPTH);
            for example in &mut examples {
                example.target -= tree.predict(example.features);
            }
            trees.push(tree);
        }
        Ok(Self(trees))
    }

    pub fn predict(&self, features: &[f64]) -> f64 {
        self.0.iter().map(|tree| tree.predict(features)).sum()
    }
}

impl Tree {
    /// `orders` holds this node's examples once for each feature, sorted by it.
    fn grow(examples: &[Example<'_>], orders: &[Vec<usize>], depth: usize) -> Self {
        let whole = orders[0].iter().fold(Sums::default(), |sums, index| sums.with(&examples[*index]));
        let Some(test) = (depth > 0).then(|| best_test(examples, orders, whole)).flatten() else {
            return Self::Leaf(LEARNING_RATE * whole.targets / whole.weight);
        };
        let grow_side = |side| {
            let is_here = |index: &usize| test.side(examples[*index].features) == side;
            // A leaf needs its examples in one order only.
            let needed = if depth > 1 { orders } else { &orders[..1] };
            let orders: Vec<_> = needed.iter().map(|order| order.iter().copied().filter(is_here).collect()).collect();
            Self::grow(examples, &orders, depth - 1)
        };
        Self::Split { test, sides: Box::new([0, 1].map(grow_side)) }
    }

    fn predict(&self, features: &[f64]) -> f64 {
        match self {
            Self::Leaf(value) => *value,
            Self::Split { test, sides } => sides[test.side(features)].predict(features),
        }
    }
}

impl Test {
    fn side(self, features: &[f64]) -> usize {
        usize::from(features.get(self.feature).is_some_and(|value| *value > self.threshold))
    }
}

/// The split that takes the most off the squared error; the first of equals.
fn best_test(examples: &[Example<'_>], orders: &[Vec<usize>], whole: Sums) -> Option<Test> {
    let (mut best, mut most) = (None, whole.explained() + f64::EPSILON);
    for (feature, order) in orders.iter().enumerate() {
        let mut left = Sums::default();
        for (count, pair) in (1..=order.len().saturating_sub(MIN_LEAF)).zip(order.windows(2)) {
            left = left.with(&examples[pair[0]]);
            let (value, next) = (examples[pair[0]].features[feature], examples[pair[1]].features[feature]);
            let right = Sums { targets: whole.targets - left.targets, weight: whole.weight - left.weight };
            let threshold = value.midpoint(next);
            if count >= MIN_LEAF
                && threshold < next
                && right.weight > 0.0
                && left.explained() + right.explained() > most
            {
                (best, most) = (Some(Test { feature, threshold }), left.explained() + right.explained());
            }
        }
    }
    best
}

#[derive(Clone, Copy, Default)]
struct Sums {
    targets: f64,
    weight: f64,
}

impl Sums {
    fn with(self, example: &Example<'_>) -> Self {
        Self { targets: self.targets + example.target * example.weight, weight: self.weight + example.weight }
    }

    /// What predicting the mean takes off the squared error.
    fn explained(self) -> f64 {
        self.targets * self.targets / self.weight
    }
}
