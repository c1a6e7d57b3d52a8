//! Orders and parallel schedules.
