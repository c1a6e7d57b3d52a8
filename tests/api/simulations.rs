//! Simulating Storm topologies.
