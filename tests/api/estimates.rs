//! Estimates of one query.
