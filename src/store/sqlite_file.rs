//! Keeps a SQLite database from the machine's other users, since it holds sampled rows.

use std::fs::{self, OpenOptions, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o600;
const OTHERS: u32 = 0o007;

/// Creates the file if there is none. SQLite gives its log and its shared memory the same mode.
pub fn create_private(path: &Path) {
    // If this fails for any cause but that the file exists, SQLite fails too, and reports it.
    OpenOptions::new().write(true).create_new(true).mode(OWNER_ONLY).open(path).ok();
}

/// Restricts existing files that anyone can open. A mode that admits only a group was the operator's choice, and stays.
pub fn make_private(database: &str) {
    for path in ["", "-wal", "-shm", "-journal"].map(|suffix| format!("{database}{suffix}")) {
        if fs::metadata(&path).is_ok_and(|file| file.permissions().mode() & OTHERS != 0)
            && let Err(cause) = fs::set_permissions(&path, Permissions::from_mode(OWNER_ONLY))
        {
            tracing::warn!(%cause, path, "other users can read the database, and its mode cannot be changed");
        }
    }
}
