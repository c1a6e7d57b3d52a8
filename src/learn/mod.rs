//! The learn module.
