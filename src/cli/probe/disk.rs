//! A disk's throughput, with the page cache kept out of it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::{Load, reading};
use crate::api::cluster::ThroughputPoint;

pub struct Disk {
    pub read: Vec<ThroughputPoint>,
    pub write: Vec<ThroughputPoint>,
    /// Whether the kernel says that the reads came from a device.
    pub is_uncached: bool,
}

pub fn measure(folder: &Path, loads: &[Load]) -> io::Result<Disk> {
    let device_bytes = || reading("/proc/self/io", "read_bytes:").unwrap_or(0);
    let mut disk = Disk { read: Vec::new(), write: Vec::new(), is_uncached: true };
    for &load in loads {
        // They have no names, so they go however the probe ends.
        let files: Vec<File> = (0..load.processes).map(|_| tempfile::tempfile_in(folder)).collect::<Result<_, _>>()?;
        disk.write.push(load.time(&files, |mut file, block| {
            (0..load.blocks).try_for_each(|_| file.write_all(block))?;
            file.sync_all()
        })?);
        for mut file in &files {
            file.rewind()?;
            evict(file)?;
        }
        let before = device_bytes();
        disk.read.push(load.time(&files, |mut file, block| (0..load.blocks).try_for_each(|_| file.read_exact(block)))?);
        disk.is_uncached &= device_bytes() - before > load.bytes_each() * u64::from(load.processes) / 2;
    }
    Ok(disk)
}

#[cfg(target_os = "linux")]
fn evict(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}

/// The reads will come from memory, and the probe will warn of it.
#[cfg(not(target_os = "linux"))]
fn evict(_: &File) -> io::Result<()> {
    Ok(())
}
