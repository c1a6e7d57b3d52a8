//! The schedule module.
