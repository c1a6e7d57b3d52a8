//! `dagcast probe`: the throughputs of Table 1 of Xu et al. 2021, measured as the paper does, at rising parallelism.

mod disk;
mod network;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;
use std::{fs, io, iter, thread};

use clap::Args;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Error, about, address, print, size};
use crate::api::cluster::{ClusterBody, ThroughputBody, ThroughputPoint};
use crate::api::json::Count;
use crate::types::units::{Bytes, BytesPerSecond};

const BLOCK_BYTES: usize = 1 << 20;
/// Spark's hardware guide leaves the rest to the operating system and its cache.
const USABLE_MEMORY: f64 = 0.75;

/// Measure this machine, and print it as a cluster for PUT /v1/clusters/{name} or --cluster.
///
/// To measure the network too, start `dagcast probe --listen HOST:PORT` on a second machine, and name it with --peer.
#[derive(Args)]
pub struct Probe {
    /// A folder on the disk that Spark uses [default: TMPDIR]
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// How much to write, read and send for each point of a curve
    #[arg(long, value_name = "SIZE", default_value = "256m", value_parser = size)]
    bytes: u64,
    /// A second probe to measure the network against
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    peer: Option<SocketAddr>,
    /// Measure nothing, but be another probe's peer until stopped
    #[arg(long, value_name = "HOST:PORT", value_parser = address, conflicts_with_all = ["dir", "bytes", "peer"])]
    listen: Option<SocketAddr>,
}

impl Probe {
    pub fn run(self) -> Result<ExitCode, Error> {
        if let Some(address) = self.listen {
            network::serve(address).map_err(about(format!("cannot listen on {address}")))?;
            return Ok(ExitCode::SUCCESS);
        }
        let cores = thread::available_parallelism()?.get() as u32;
        let doublings = iter::successors(Some(1), |level| Some(level * 2)).take_while(|level| *level < cores);
        let load =
            |processes| Load { processes, blocks: self.bytes.div_ceil(u64::from(processes) * BLOCK_BYTES as u64) };
        let loads: Vec<Load> = doublings.chain([cores]).map(load).collect();

        let network = self.peer.map(|peer| network::measure(peer, &loads).map_err(about(format!("the peer {peer}"))));
        let network = network.transpose()?;
        let folder = self.dir.unwrap_or_else(std::env::temp_dir);
        let disk = disk::measure(&folder, &loads).map_err(about(folder.display()))?;
        if !disk.is_uncached {
            let doubt = "cannot confirm that reads reached a disk, so they may be the speed of memory";
            eprintln!("warning: {}: {doubt}; try another --dir", folder.display());
        }
        let memory = memory().map(|memory| memory * USABLE_MEMORY);
        let cluster = ClusterBody {
            nodes: Some(Count(1)),
            cores_per_node: Some(Count(cores)),
            executor_memory_bytes: memory,
            python_memory_bytes: memory,
            disk_read_bytes_per_s: Some(ThroughputBody::Curve(disk.read)),
            disk_write_bytes_per_s: Some(ThroughputBody::Curve(disk.write)),
            network_bytes_per_s: network.map(ThroughputBody::Curve),
            ..ClusterBody::default()
        };
        print(&serde_json::to_string_pretty(&cluster)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// One point of a curve: so many processes at once, each moving so many blocks.
#[derive(Clone, Copy)]
struct Load {
    processes: u32,
    blocks: u64,
}

impl Load {
    fn bytes_each(self) -> u64 {
        self.blocks * BLOCK_BYTES as u64
    }

    /// Times `work` on each of the `ends`, side by side. It gets a block of noise, which nothing can compress.
    fn time<End: Sync>(
        self,
        ends: &[End],
        work: impl Fn(&End, &mut [u8]) -> io::Result<()> + Sync,
    ) -> io::Result<ThroughputPoint> {
        let mut noise = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut blocks = vec![vec![0; BLOCK_BYTES]; ends.len()];
        blocks.iter_mut().for_each(|block| noise.fill_bytes(block));
        let started = Instant::now();
        thread::scope(|scope| {
            let threads = ends.iter().zip(&mut blocks).map(|(end, block)| scope.spawn(|| work(end, block)));
            let threads: Vec<_> = threads.collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let rate = self.bytes_each() as f64 / started.elapsed().as_secs_f64();
        Ok(ThroughputPoint { parallelism: Count(self.processes), bytes_per_s: BytesPerSecond(rate.ceil()) })
    }
}

/// The machine's memory, or its container's if that is less. Only Linux tells.
fn memory() -> Option<Bytes> {
    let machine = Bytes::KIB * reading("/proc/meminfo", "MemTotal:")? as f64;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    Some(
        limits
            .into_iter()
            .filter_map(|file| reading(file, ""))
            .map(|limit| Bytes(limit as f64))
            .fold(machine, Bytes::min),
    )
}

/// The number after `label` in one of the kernel's files.
fn reading(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
