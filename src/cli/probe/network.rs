//! The network's throughput between two probes.
//!
//! The peer greets, reads until the sender has finished, and answers with the count. The clock stops at that answer,
//! so bytes that still sit in buffers are not taken as delivered.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::{BLOCK_BYTES, Load};
use crate::api::cluster::ThroughputPoint;

const GREETING: [u8; 16] = *b"dagcast probe 1\n";
const GREETING_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(60);

pub fn serve(address: SocketAddr) -> io::Result<()> {
    let listener = TcpListener::bind(address)?;
    eprintln!("waiting for probes on {}", listener.local_addr()?);
    for connection in listener.incoming().flatten() {
        // A sender that fails reports that itself.
        thread::Builder::new().spawn(move || receive(&connection).ok())?;
    }
    Ok(())
}

fn receive(mut connection: &TcpStream) -> io::Result<()> {
    connection.set_read_timeout(Some(PATIENCE))?;
    connection.write_all(&GREETING)?;
    let received = io::copy(&mut BufReader::with_capacity(BLOCK_BYTES, connection), &mut io::sink())?;
    connection.write_all(&received.to_be_bytes())
}

pub fn measure(peer: SocketAddr, loads: &[Load]) -> io::Result<Vec<ThroughputPoint>> {
    let point = |&load: &Load| {
        let connections: Vec<TcpStream> = (0..load.processes).map(|_| connect(peer)).collect::<Result<_, _>>()?;
        load.time(&connections, |connection, block| send(connection, block, load))
    };
    loads.iter().map(point).collect()
}

/// Nothing is sent to what does not greet as a probe.
fn connect(peer: SocketAddr) -> io::Result<TcpStream> {
    let mut connection = TcpStream::connect_timeout(&peer, GREETING_PATIENCE)?;
    connection.set_read_timeout(Some(GREETING_PATIENCE))?;
    let mut greeting = [0; GREETING.len()];
    if connection.read_exact(&mut greeting).is_err() || greeting != GREETING {
        return Err(io::Error::other("it is not `dagcast probe --listen`"));
    }
    connection.set_read_timeout(Some(PATIENCE))?;
    connection.set_write_timeout(Some(PATIENCE))?;
    Ok(connection)
}

fn send(mut connection: &TcpStream, block: &[u8], load: Load) -> io::Result<()> {
    (0..load.blocks).try_for_each(|_| connection.write_all(block))?;
    connection.shutdown(Shutdown::Write)?;
    let mut received = [0; 8];
    connection.read_exact(&mut received)?;
    if u64::from_be_bytes(received) == load.bytes_each() { Ok(()) } else { Err(io::Error::other("bytes were lost")) }
}
