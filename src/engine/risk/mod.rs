//! What may go wrong, and the settings that are worth trying against it.
//!
//! A check only proposes settings. [`resolve`] checks again with them, and offers those that clear the finding.

mod collect;
mod need;

use std::collections::{BTreeMap, BTreeSet};

pub use collect::{Collect, JVM_ROW, Payload, Transfer, compressed_width, python_shortage};
pub use need::{Need, heap_holding, size_setting, verdict};

use crate::cluster::{Cluster, SparkConf};
use crate::types::finding::{Finding, FindingCode, Fix, Verdict};
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;

/// A more intrusive setting is offered only if it cuts the time to this share of a less intrusive one's.
const MAX_TIME_RATIO: f64 = 0.8;

/// A key of Spark's configuration, and its value.
pub type Setting = (&'static str, String);

#[derive(Clone, Debug)]
pub struct Risk {
    /// Its fix is what to change in the job, where no setting helps.
    pub finding: Finding,
    /// Sets of settings to try, the least intrusive first.
    candidates: Vec<SparkConf>,
    /// Orders risks of one code: the fix for the greatest also serves the others.
    pub size: f64,
}

/// What the checks find under one set of settings.
pub struct Trial {
    pub risks: Vec<Risk>,
    /// `None` where the settings do not change the time.
    pub seconds: Option<Seconds>,
}

impl Risk {
    pub fn new(verdict: Verdict, code: FindingCode, message: String, advice: impl Into<String>) -> Self {
        Finding::of(verdict, code, message).with_fix(advice).into()
    }

    /// Lowers the verdict to `unknown`: figures that rest on a missing statistic cannot show that a limit is exceeded.
    pub fn rest_on_a_guess(&mut self) {
        if self.finding.verdict > Verdict::Unknown {
            self.finding = self.finding.clone().leading_to(Verdict::Unknown);
        }
    }

    pub fn sized(self, size: f64) -> Self {
        Self { size, ..self }
    }

    /// Adds settings to try if the earlier ones do not help. An empty list adds nothing.
    pub fn or_set(mut self, settings: impl IntoIterator<Item = Setting>) -> Self {
        let settings: SparkConf = settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        self.candidates.extend((!settings.is_empty()).then_some(settings));
        self
    }

    /// Adds a setting to try before the others.
    pub fn first_set(mut self, setting: Option<Setting>) -> Self {
        self.candidates.splice(..0, setting.map(|(key, value)| SparkConf::from([(key.to_owned(), value)])));
        self
    }
}

impl From<Finding> for Risk {
    fn from(finding: Finding) -> Self {
        Self { finding, candidates: Vec::new(), size: 0.0 }
    }
}

/// The worst risk of each code, with settings under which `check` no longer finds that code.
///
/// A failure gets the least intrusive such settings. A slow query gets the fastest, and none that make it slower.
pub fn resolve(
    found: Trial,
    cluster: &Cluster,
    check: impl Fn(&Cluster) -> Result<Trial, Refusal>,
) -> Result<Vec<Risk>, Refusal> {
    let Trial { mut risks, seconds } = found;
    risks.sort_by(|a, b| b.finding.verdict.cmp(&a.finding.verdict).then(b.size.total_cmp(&a.size)));
    let mut by_code = BTreeMap::<FindingCode, Vec<&Risk>>::new();
    risks.iter().for_each(|risk| by_code.entry(risk.finding.code).or_default().push(risk));
    let mut resolved = Vec::new();
    for (&code, same_code) in &by_code {
        let worst = same_code[0];
        let mut finding = worst.finding.clone();
        if same_code.len() > 1 {
            finding.message += &format!(" (the worst of {} such places)", same_code.len());
        }
        let mut best: Option<(SparkConf, Trial)> = None;
        for attempt in 0..worst.candidates.len() {
            let settings = merged(same_code, attempt);
            // Absurd sizes can lead to a value that no setting takes.
            let Ok(changed) = cluster.with_conf(&settings) else { continue };
            let trial = check(&changed)?;
            let rejects = |left: &Risk| {
                let is_new = !by_code.contains_key(&left.finding.code);
                left.finding.code == code || (is_new && left.finding.verdict >= finding.verdict)
            };
            let is_slow = finding.verdict == Verdict::Slow;
            let to_beat = best.as_ref().map_or(seconds, |(_, best)| best.seconds.map(|time| time * MAX_TIME_RATIO));
            if trial.risks.iter().any(rejects) || (is_slow && trial.seconds > to_beat) {
                continue;
            }
            let is_final = !is_slow || trial.seconds.is_none();
            best = Some((settings, trial));
            if is_final {
                break;
            }
        }
        if let Some((settings, trial)) = best {
            finding.fix = finding.fix.map(|fix| by_setting(&fix.text, settings, seconds, &trial));
        }
        resolved.push(Risk::from(finding).sized(worst.size));
    }
    Ok(resolved)
}

/// Merges each risk's candidate of that rank, or its last. Where two set one key, the worse risk wins.
fn merged(same_code: &[&Risk], attempt: usize) -> SparkConf {
    let candidates = same_code.iter().rev().filter_map(|risk| risk.candidates.get(attempt).or(risk.candidates.last()));
    candidates.flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn by_setting(advice: &str, spark_conf: SparkConf, before: Option<Seconds>, trial: &Trial) -> Fix {
    let settings: Vec<String> = spark_conf.iter().map(|(key, value)| format!("`{key}={value}`")).collect();
    let left: BTreeSet<String> = trial.risks.iter().map(|risk| format!("`{}`", risk.finding.code)).collect();
    let outcome = if left.is_empty() {
        "it then fits".to_owned()
    } else {
        format!("that clears this finding but not {}", Vec::from_iter(left).join(", "))
    };
    let time = match (before, trial.seconds) {
        (Some(before), Some(after)) if after < before * 0.95 => format!(", and takes {after} instead of {before}"),
        (_, Some(after)) => format!(", and takes {after}"),
        _ => String::new(),
    };
    let text = format!("set {}: {outcome}{time}. Or {advice}", settings.join(" and "));
    Fix { text, spark_conf, seconds: trial.seconds }
}
