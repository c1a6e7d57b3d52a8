//! Statistics built from files.
