//! How long a search may go on. It is counted in steps, never in time, so that answers do not depend on load.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    Low,
    #[default]
    Normal,
    High,
}
