//! Plans of workflows.
