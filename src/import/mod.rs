//! Files that users already have, as request bodies.
