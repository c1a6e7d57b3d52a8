//! Tasks that run one after another: few platform switches, and little memory.

mod judge;
mod kahn;
mod platform_first;
mod search;
mod spill;

pub use judge::{Overheads, Sequence, Totals, judge, platforms_along, switches, totals};
pub use kahn::kahn;
pub use platform_first::platform_first;
pub use search::{Alternative, Goal, Objective, SearchResult, fewest_switches, search};
pub use spill::SpillSummary;
