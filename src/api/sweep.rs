//! One workflow on clusters of several sizes.
