//! Storm topologies, and where their executors go.
