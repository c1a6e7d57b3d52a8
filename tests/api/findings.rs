//! What will break, and the fix.
