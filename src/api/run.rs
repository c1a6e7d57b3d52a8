//! Runs of a plan, as a driver reports them.
