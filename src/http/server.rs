//! Connections: how many there may be, how long a client may stall, and how they end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::middleware;
use crate::service::Failure;

/// How long a connection beyond the limit is kept open to receive its 429.
const REJECT_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub struct ConnectionLimits {
    pub max_connections: usize,
    /// How long a client may take to send its headers, stay idle, or leave a response unread.
    pub client_timeout: Duration,
}

/// Answers until `stop`, and then until the requests in progress are done.
pub async fn serve(listener: TcpListener, router: Router, limits: ConnectionLimits, stop: CancellationToken) {
    let (slots, open) = (Arc::new(Semaphore::new(limits.max_connections)), GracefulShutdown::new());
    let mut protocol = http1::Builder::new();
    protocol.timer(TokioTimer::new()).header_read_timeout(limits.client_timeout);
    while let Some((stream, peer)) = stop.run_until_cancelled(accept(&listener)).await {
        let Ok(slot) = Arc::clone(&slots).try_acquire_owned() else {
            tokio::spawn(reject(stream));
            continue;
        };
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(limits.client_timeout));
        let router = TowerToHyperService::new(router.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(ConnectInfo(peer));
            middleware::clean_headers(&mut request);
            router.call(request)
        });
        let connection = open.watch(protocol.serve_connection(TokioIo::new(Box::pin(stream)), service));
        tokio::spawn(async move {
            // An error here is the client's: it has left, stalled, or does not speak HTTP.
            connection.await.ok();
            drop(slot);
        });
    }
    drop(listener);
    open.shutdown().await;
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                // Small answers would otherwise wait for the client's delayed acknowledgement.
                stream.set_nodelay(true).ok();
                return (stream, peer);
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn reject(stream: TcpStream) {
    tracing::warn!("a connection beyond the limit was rejected");
    // An async closure here crashes incremental builds of rustc 1.95.
    let busy = service_fn(|_| {
        std::future::ready(Ok::<_, Infallible>(Failure::busy("the limit on connections").into_response()))
    });
    let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), busy);
    tokio::time::timeout(REJECT_TIMEOUT, connection).await.ok();
}
