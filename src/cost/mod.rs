//! The cost module.
