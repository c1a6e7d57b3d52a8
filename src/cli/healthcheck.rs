//! `dagcast healthcheck`, so that a container image needs no curl.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;

use super::{DEFAULT_LISTEN, Error, address, printable};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_STATUS_LINE_BYTES: u64 = 256;

/// Exit 0 if the server on this machine is ready, else 1.
#[derive(Args)]
pub struct Healthcheck {
    /// Where the server listens
    #[arg(long, env = "DAGCAST_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN, value_parser = address)]
    listen: SocketAddr,
}

impl Healthcheck {
    pub fn run(self) -> ExitCode {
        let mut server = self.listen;
        if server.ip().is_unspecified() {
            server.set_ip(if server.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        match ask(server) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{server} is not ready: {}", printable(&error.to_string()));
                ExitCode::FAILURE
            }
        }
    }
}

fn ask(server: SocketAddr) -> Result<(), Error> {
    let mut connection = TcpStream::connect_timeout(&server, TIMEOUT)?;
    connection.set_read_timeout(Some(TIMEOUT))?;
    connection.write_all(format!("GET /readyz HTTP/1.1\r\nHost: {server}\r\nConnection: close\r\n\r\n").as_bytes())?;
    let mut status = String::new();
    BufReader::new(connection.take(MAX_STATUS_LINE_BYTES)).read_line(&mut status)?;
    if status.starts_with("HTTP/1.1 200 ") { Ok(()) } else { Err(format!("it answered `{}`", status.trim()).into()) }
}
