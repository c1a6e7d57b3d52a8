//! A flag that stops long computations whose result nobody waits for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::types::refusal::{Refusal, RefusalKind};

/// Shared between the code that starts a computation and the loops inside it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Cancelled work ends in an error, never in a cheaper answer: answers must not depend on load.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.0.load(Ordering::Relaxed) {
            return Err(Refusal::new(RefusalKind::Cancelled, "cancelled", "the work was cancelled before it finished"));
        }
        Ok(())
    }
}
