//! Storm: topologies, placement, sizing and simulation.
