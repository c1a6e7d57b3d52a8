//! The peer of bench/load.py: a bare axum handler that parses a JSON body and sends it back.

use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;

/// The same as dagcast's, so that the allocator is not what is compared.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Takes its address as its last argument, as `dagcast serve --listen ADDRESS` does.
#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind(std::env::args().next_back().unwrap_or_default()).await?;
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, Router::new().route("/v1/workflows", post(async |body: Json<Value>| body))).await
}
