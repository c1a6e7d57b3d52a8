//! Estimates of ML tasks.
