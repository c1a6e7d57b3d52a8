//! What a cluster's observed queries have taught.

use serde::{Deserialize, Serialize};

use crate::cancel::Cancel;
use crate::learn::Accuracy;
use crate::refusal::Refusal;
use crate::units::{Bytes, Rows, Seconds};

/// What was measured of a run.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub seconds: Seconds,
    pub rows: Option<Rows>,
    pub output_bytes: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlRecord {
    pub(super) seconds: Seconds,
}

impl SqlRecord {
    pub fn seconds(&self) -> Seconds {
        self.seconds
    }
}

#[derive(Clone, Debug, Default)]
pub struct SqlHistory {}

impl SqlHistory {
    pub fn fit<'a>(_: impl IntoIterator<Item = &'a SqlRecord>, _: &Cancel) -> Result<Self, Refusal> {
        Ok(Self {})
    }

    pub fn accuracy(&self) -> Accuracy {
        Accuracy::default()
    }
}
