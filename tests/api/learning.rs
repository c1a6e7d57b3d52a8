//! What a cluster learns from observed runs.
