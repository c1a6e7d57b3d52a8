//! Plans that Spark printed.
