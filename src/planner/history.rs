//! Observations as they are stored, and all that a cluster has learned from them.

use serde::{Deserialize, Serialize};

use super::task_runs::{TaskHistory, TaskRecord};
use crate::cancel::Cancel;
use crate::cost::ml::{MlHistory, MlRecord};
use crate::cost::sql::{SqlHistory, SqlRecord};
use crate::learn::Accuracy;
use crate::refusal::Refusal;

/// One observed run, with what it takes to understand it after the statistics and the cluster have changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Sql(SqlRecord),
    Ml(MlRecord),
    Task(TaskRecord),
}

#[derive(Default)]
pub struct History {
    pub sql: SqlHistory,
    pub ml: MlHistory,
    pub(super) tasks: TaskHistory,
}

impl Record {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sql(_) => "sql",
            Self::Ml(_) => "ml",
            Self::Task(_) => "task",
        }
    }
}

impl History {
    /// Both lists are oldest first. Of the other clusters' records, only those of ML jobs teach this one.
    pub fn fit(own: &[Record], elsewhere: &[Record], cancel: &Cancel) -> Result<Self, Refusal> {
        let (mut sql, mut tasks) = (Vec::new(), TaskHistory::default());
        for record in own {
            match record {
                Record::Sql(record) => sql.push(record),
                Record::Task(record) => tasks.add(record),
                Record::Ml(_) => {}
            }
        }
        let ml = MlHistory::fit(&ml_records(own), &ml_records(elsewhere), cancel)?;
        Ok(Self { sql: SqlHistory::fit(sql, cancel)?, ml, tasks })
    }

    pub fn task_accuracy(&self) -> Accuracy {
        self.tasks.accuracy()
    }
}

fn ml_records(records: &[Record]) -> Vec<&MlRecord> {
    records.iter().filter_map(|record| if let Record::Ml(ml) = record { Some(ml) } else { None }).collect()
}
