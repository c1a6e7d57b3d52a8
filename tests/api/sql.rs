//! The SQL that is accepted, and its row counts.
