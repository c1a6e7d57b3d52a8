//! `dagcast serve`.

use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io};

use axum::http::uri::Authority;
use clap::Args;
use clap::builder::FalseyValueParser;
use if_addrs::IfAddr;
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::limits::RequestLimitFlags;
use super::log::{self, LogFormat};
use super::{DEFAULT_LISTEN, Error, about, address, days, seconds, size, some_seconds};
use crate::http::{self, AppState, Auth, BodyLimits, ConnectionLimits};
use crate::redact;
use crate::service::{Limits, Service};
use crate::store::Store;

/// How long requests in progress have to finish, once the server has stopped listening.
const GRACE: Duration = Duration::from_secs(25);
const MIN_DEFAULT_WORKERS: usize = 4;

/// Run the HTTP service.
///
/// If DAGCAST_TOKEN or DAGCAST_READ_TOKEN is set, /v1 needs one as a bearer token; the second stores nothing and
/// sees no values of rows. DAGCAST_LOG filters the log (default: info).
#[derive(Args)]
pub struct Serve {
    /// Where to listen. Port 0 picks a free port, which the log names
    #[arg(long, env = "DAGCAST_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN, value_parser = address)]
    listen: SocketAddr,
    /// Where to keep tables, clusters and workflows: sqlite://PATH, or postgres://... for several replicas
    #[arg(long, env = "DAGCAST_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    #[arg(default_value = "sqlite://dagcast.db")]
    database: String,
    /// Delete workflows and runs so long after they ended [default: never]
    #[arg(long, env = "DAGCAST_KEEP_DAYS", value_name = "DAYS", value_parser = days)]
    keep_days: Option<Duration>,
    /// Answer DAGCAST_READ_TOKEN from the full statistics, which lets it read rows and stored literals
    #[arg(long, env = "DAGCAST_READ_TOKEN_READS_DATA", value_parser = FalseyValueParser::new())]
    read_token_reads_data: bool,
    /// Listen beyond loopback without a token
    #[arg(long, env = "DAGCAST_ALLOW_ANONYMOUS", value_parser = FalseyValueParser::new())]
    allow_anonymous: bool,
    /// Without a token: the names other than loopback by which this server may be called
    #[arg(long, env = "DAGCAST_ALLOWED_HOSTS", value_name = "HOST[:PORT],...", value_delimiter = ',')]
    allowed_hosts: Vec<String>,
    /// Without a token: the addresses that may call /v1. `subnet` means the subnets of this machine's interfaces
    /// [default: any]
    #[arg(long, env = "DAGCAST_ALLOWED_PEERS", value_name = "CIDR|subnet,...", value_delimiter = ',')]
    allowed_peers: Vec<String>,
    /// [default: text on a terminal, else json]
    #[arg(long, env = "DAGCAST_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// After a signal to stop, how long to keep serving while /readyz turns load balancers away
    #[arg(long, env = "DAGCAST_DRAIN_SECONDS", value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    drain_seconds: Duration,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitFlags,
}

#[derive(Args)]
struct LimitFlags {
    /// Plans, estimates and uploads that run at once [default: the cores, and at least 4]
    #[arg(long, env = "DAGCAST_WORKERS", value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Requests that may wait for a worker
    #[arg(long, env = "DAGCAST_QUEUE", value_name = "N", default_value_t = 256)]
    queue: u32,
    /// Stored workflows that may be waiting for their plan
    #[arg(long, env = "DAGCAST_BACKLOG", value_name = "N", default_value_t = 10_000)]
    backlog: u32,
    /// Open connections
    #[arg(long, env = "DAGCAST_MAX_CONNECTIONS", value_name = "N", default_value = "10000")]
    max_connections: NonZeroU32,
    /// How long a client may stall, or leave its connection idle
    #[arg(long, env = "DAGCAST_CLIENT_TIMEOUT_SECONDS", value_name = "SECONDS", default_value = "75")]
    #[arg(value_parser = some_seconds)]
    client_timeout_seconds: Duration,
    /// The largest JSON body
    #[arg(long, env = "DAGCAST_MAX_JSON_BYTES", value_name = "SIZE", default_value = "256m", value_parser = size)]
    max_json_bytes: u64,
    /// The largest uploaded file. It is spooled to TMPDIR
    #[arg(long, env = "DAGCAST_MAX_UPLOAD_BYTES", value_name = "SIZE", default_value = "32g", value_parser = size)]
    max_upload_bytes: u64,
    /// The memory for tables' statistics. A request that reads over half as much spills the rest to TMPDIR
    #[arg(long, env = "DAGCAST_TABLE_CACHE_BYTES", value_name = "SIZE", default_value = "192m", value_parser = size)]
    table_cache_bytes: u64,
    /// The longest that one plan, estimate or upload may keep a worker
    #[arg(long, env = "DAGCAST_DEADLINE_SECONDS", value_name = "SECONDS", default_value = "900")]
    #[arg(value_parser = some_seconds)]
    deadline_seconds: Duration,
    /// How long a submitted workflow's plan is waited for, before the answer is 202
    #[arg(long, env = "DAGCAST_WAIT_SECONDS", value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    wait_seconds: Duration,
    /// How long after a crash another worker retries a workflow
    #[arg(long, env = "DAGCAST_LEASE_SECONDS", value_name = "SECONDS", default_value = "15")]
    #[arg(value_parser = some_seconds)]
    lease_seconds: Duration,
    #[command(flatten)]
    request: RequestLimitFlags,
}

impl Serve {
    pub fn run(self) -> Result<ExitCode, Error> {
        if let Some(command) =
            Store::root_certificate(&self.database).map(|root| trusting_only(&root)).transpose()?.flatten()
        {
            return replace_process(command);
        }
        let auth = self.auth()?;
        let folder = env::temp_dir();
        tempfile::tempfile().map_err(about(format!("cannot write uploads to {}; set TMPDIR", folder.display())))?;
        log::start(self.log_format)?;
        allow_more_files();
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(self.serve(auth));
        runtime.shutdown_timeout(Duration::from_secs(1));
        served.map(|()| ExitCode::SUCCESS)
    }

    fn auth(&self) -> Result<Auth, Error> {
        match (token("DAGCAST_TOKEN")?, token("DAGCAST_READ_TOKEN")?) {
            (None, None) => {}
            (full, read_only) if full == read_only => {
                return Err("DAGCAST_READ_TOKEN must differ from DAGCAST_TOKEN".into());
            }
            (full, read_only) => return Ok(Auth::Tokens { full, read_only }),
        }
        if !self.allow_anonymous && !self.listen.ip().to_canonical().is_loopback() {
            let advice = "set DAGCAST_TOKEN, listen on loopback, or pass --allow-anonymous";
            return Err(format!("without a token, anyone who reaches {} could use it; {advice}", self.listen).into());
        }
        let hosts = self.allowed_hosts.iter().map(|host| host.trim()).filter(|host| !host.is_empty());
        let parse =
            |host| Authority::try_from(host).map_err(|_| format!("the allowed host `{host}` is no HOST[:PORT]"));
        let allowed_hosts = hosts.map(parse).collect::<Result<_, _>>()?;
        Ok(Auth::Anonymous { allowed_hosts, allowed_peers: self.allowed_peers()? })
    }

    fn allowed_peers(&self) -> Result<Option<Vec<IpNet>>, Error> {
        let mut allowed: Option<Vec<IpNet>> = None;
        for peer in self.allowed_peers.iter().map(|peer| peer.trim()).filter(|peer| !peer.is_empty()) {
            let networks = allowed.get_or_insert_default();
            if peer == "subnet" {
                for interface in if_addrs::get_if_addrs().map_err(about("cannot list the network interfaces"))? {
                    networks.push(match interface.addr {
                        IfAddr::V4(address) => IpNet::new(address.ip.into(), address.prefixlen)?,
                        IfAddr::V6(address) => IpNet::new(address.ip.into(), address.prefixlen)?,
                    });
                }
            } else {
                let network = peer.parse().or_else(|_| peer.parse::<IpAddr>().map(IpNet::from));
                networks
                    .push(network.map_err(|_| format!("the allowed peer `{peer}` is no address, CIDR or `subnet`"))?);
            }
        }
        Ok(allowed)
    }

    async fn serve(self, auth: Auth) -> Result<(), Error> {
        let signal = stop_signal()?;
        let listener =
            TcpListener::bind(self.listen).await.map_err(about(format!("cannot listen on {}", self.listen)))?;
        let service =
            Service::new(Store::open(&self.database, redact::mask_secrets).await?, self.limits.service_limits())
                .await?;
        let (draining, stopping) = (Arc::new(AtomicBool::new(false)), CancellationToken::new());
        let app = AppState {
            service: Arc::clone(&service),
            read_only_service: if self.read_token_reads_data { Arc::clone(&service) } else { service.redacted() },
            bodies: Arc::new(self.limits.body_limits()),
            metrics: Arc::default(),
            draining: Arc::clone(&draining),
        };
        let router = http::router(Arc::new(app), auth);

        let address = listener.local_addr()?;
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening; the API is at http://{address}/docs");
        let requests = tokio::spawn(http::serve(listener, router, self.limits.connection_limits(), stopping.clone()));
        let workers = tokio::spawn(Arc::clone(&service).work(stopping.clone()));
        if let Some(keep) = self.keep_days {
            tokio::spawn(stopping.clone().run_until_cancelled_owned(Arc::clone(&service).expire(keep)));
        }

        signal.await;
        let second_signal = stop_signal()?;
        tracing::info!("stopping");
        draining.store(true, Ordering::Relaxed);
        let finish = async {
            tokio::time::sleep(self.drain_seconds).await;
            stopping.cancel();
            let (served, worked) = tokio::join!(requests, workers);
            service.close().await;
            worked.and(served)
        };
        let out_of_time = tokio::time::sleep(self.drain_seconds + GRACE);
        tokio::select! {
            finished = finish => finished?,
            () = out_of_time => tracing::warn!("requests in progress were cut off after {GRACE:?}"),
            () = second_signal => tracing::warn!("requests in progress were cut off by a second signal"),
        }
        tracing::info!("stopped");
        Ok(())
    }
}

impl LimitFlags {
    fn connection_limits(&self) -> ConnectionLimits {
        ConnectionLimits {
            max_connections: self.max_connections.get() as usize,
            client_timeout: self.client_timeout_seconds,
        }
    }

    fn body_limits(&self) -> BodyLimits {
        BodyLimits::new(self.max_json_bytes, self.max_upload_bytes, self.client_timeout_seconds)
    }

    fn service_limits(&self) -> Limits {
        // More workers than a small machine has cores, so that a quick estimate need not wait for two long plans.
        let default_workers = std::thread::available_parallelism().map_or(1, usize::from).max(MIN_DEFAULT_WORKERS);
        Limits {
            workers: self.workers.map_or(default_workers, |workers| workers.get().into()),
            queue: self.queue as usize,
            backlog: self.backlog,
            deadline: self.deadline_seconds,
            lease: self.lease_seconds,
            wait: self.wait_seconds,
            table_cache_bytes: self.table_cache_bytes.try_into().unwrap_or(usize::MAX),
            request: self.request.to_limits(),
        }
    }
}

/// Tokens come only from the environment, since other users of the machine can read a flag.
fn token(variable: &str) -> Result<Option<String>, Error> {
    let token = env::var_os(variable).unwrap_or_default();
    let token = token.to_str().ok_or_else(|| format!("{variable} is not text"))?.trim();
    Ok((!token.is_empty()).then(|| token.to_owned()))
}

/// This same command, in an environment whose system roots are `root` alone; `None` if that is so already.
///
/// sqlx adds `sslrootcert` to the system's roots, where libpq replaces them. Only the environment can take those away,
/// and a process cannot safely change its own.
fn trusting_only(root: &str) -> io::Result<Option<Command>> {
    if env::var_os("SSL_CERT_FILE").is_some_and(|file| file == root) && env::var_os("SSL_CERT_DIR").is_none() {
        return Ok(None);
    }
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env("SSL_CERT_FILE", root).env_remove("SSL_CERT_DIR");
    Ok(Some(command))
}

#[cfg(unix)]
fn replace_process(mut command: Command) -> Result<ExitCode, Error> {
    Err(std::os::unix::process::CommandExt::exec(&mut command).into())
}

#[cfg(not(unix))]
fn replace_process(mut command: Command) -> Result<ExitCode, Error> {
    Ok(ExitCode::from(command.status()?.code().unwrap_or(1) as u8))
}

/// The usual soft limit of 1,024 open files would be reached long before the limit on connections.
fn allow_more_files() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    }
}

/// The next SIGTERM or SIGINT. They are caught from this call on, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
