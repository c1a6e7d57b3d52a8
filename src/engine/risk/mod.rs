//! What may go wrong, and the settings that are worth trying against it.
//!
//! A check only proposes settings. [`resolve`] checks again with them, and offers those that clear the finding.

mod collect;
mod need;

use std::collections::{BTreeMap, BTreeSet};

pub use collect::{Collect, Payload, Transfer, packed_width, python_shortage};
pub use need::{Need, heap_holding, size_setting, verdict};

use crate::cluster::{Cluster, SparkConf};
use crate::finding::{Finding, FindingCode, Fix, Verdict};
use crate::refusal::Refusal;
use crate::units::Seconds;

/// A key of Spark's configuration, and its value.
pub type Setting = (&'static str, String);

#[derive(Clone, Debug)]
pub struct Risk {
    /// Its fix is what to change in the job, where no setting helps.
    pub finding: Finding,
    /// The least intrusive first.
    remedies: Vec<SparkConf>,
    /// Orders risks of one code: the remedy of the greatest also serves the others.
    pub size: f64,
}

/// What the checks say of a cluster.
pub struct Trial {
    pub risks: Vec<Risk>,
    /// `None` where the settings do not change the time.
    pub seconds: Option<Seconds>,
}

impl Risk {
    pub fn new(verdict: Verdict, code: FindingCode, message: String, advice: impl Into<String>) -> Self {
        Finding::of(verdict, code, message).with_fix(advice).into()
    }

    /// Its figures rest on a statistic that is missing, so they cannot tell that a limit is passed.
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
        self.remedies.extend((!settings.is_empty()).then_some(settings));
        self
    }

    /// Adds a setting to try before the others.
    pub fn first_set(mut self, setting: Option<Setting>) -> Self {
        self.remedies.splice(..0, setting.map(|(key, value)| SparkConf::from([(key.to_owned(), value)])));
        self
    }
}

impl From<Finding> for Risk {
    fn from(finding: Finding) -> Self {
        Self { finding, remedies: Vec::new(), size: 0.0 }
    }
}

/// The gravest risk of each code, with the first settings under which `check` no longer finds that code.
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
    for (&code, alike) in &by_code {
        let gravest = alike[0];
        let mut finding = gravest.finding.clone();
        if alike.len() > 1 {
            finding.message += &format!(" (the worst of {} such places)", alike.len());
        }
        for attempt in 0..gravest.remedies.len() {
            let settings = merged(alike, attempt);
            // Absurd sizes can lead to a value that no setting takes.
            let Ok(changed) = cluster.with_conf(&settings) else { continue };
            let trial = check(&changed)?;
            let is_in_the_way = |left: &Risk| {
                let is_new = !by_code.contains_key(&left.finding.code);
                left.finding.code == code || (is_new && left.finding.verdict >= finding.verdict)
            };
            if !trial.risks.iter().any(is_in_the_way) {
                finding.fix = finding.fix.map(|fix| by_setting(&fix.text, settings, seconds, &trial));
                break;
            }
        }
        resolved.push(Risk::from(finding).sized(gravest.size));
    }
    Ok(resolved)
}

/// Each risk's remedy of that rank, or its last. Where two set one key, the graver risk has its way.
fn merged(alike: &[&Risk], attempt: usize) -> SparkConf {
    let remedies = alike.iter().rev().filter_map(|risk| risk.remedies.get(attempt).or(risk.remedies.last()));
    remedies.flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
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
