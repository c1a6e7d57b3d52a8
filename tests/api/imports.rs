//! Files that users already have.
