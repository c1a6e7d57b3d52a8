//! Sizing Storm topologies.
