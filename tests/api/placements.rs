//! Placing Storm topologies.
