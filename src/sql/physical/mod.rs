//! The plan that Spark would run.
