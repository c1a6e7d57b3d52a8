//! Who may call `/v1`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::service::Failure;

pub enum Guard {
    /// Whoever has this token.
    Token(String),
    /// Whoever can connect, except a web page from elsewhere. The browser of such a page gives it away by a foreign
    /// `Origin` or, if the page has pointed its own DNS name at us, by a foreign `Host`.
    Anonymous { allowed_hosts: Vec<Authority> },
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, Failure> {
    if request.uri().path().split('/').nth(1) == Some("v1") {
        match &*guard {
            Guard::Token(token) => check_token(request.headers(), token)?,
            Guard::Anonymous { allowed_hosts } => check_site(request.headers(), allowed_hosts)?,
        }
    }
    Ok(next.run(request).await)
}

fn check_token(headers: &HeaderMap, token: &str) -> Result<(), Failure> {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    let detail = match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer ")) {
        Some((_, given)) if given.trim_ascii().ct_eq(token.as_bytes()).into() => return Ok(()),
        Some(_) => "the token is not this server's",
        None => "this server needs the header `Authorization: Bearer TOKEN`",
    };
    Err(Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", detail))
}

fn check_site(headers: &HeaderMap, allowed: &[Authority]) -> Result<(), Failure> {
    let is_listed = |site: &Authority| {
        let same_port = |entry: &Authority| entry.port().is_none() || entry.port_u16() == site.port_u16();
        allowed.iter().any(|entry| entry.host().eq_ignore_ascii_case(site.host()) && same_port(entry))
    };
    let refuse = |code, header: &str, value: &[u8]| {
        let value = String::from_utf8_lossy(value);
        let detail = format!(
            "a server without a token refuses the {header} `{value}`; \
             set DAGCAST_TOKEN, or add the host to DAGCAST_ALLOWED_HOSTS"
        );
        Err(Failure::new(StatusCode::FORBIDDEN, code, detail))
    };
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if let Some(header) = headers.get(HOST)
        && !host.as_ref().is_some_and(|host| is_loopback(host.host()) || is_listed(host))
    {
        return refuse("foreign_host", "Host", header.as_bytes());
    }
    for header in headers.get_all(ORIGIN) {
        let origin = Uri::try_from(header.as_bytes()).ok().filter(|origin| origin.scheme().is_some());
        // A listed origin passes too, since a proxy in front may rewrite `Host`.
        if !origin.as_ref().and_then(Uri::authority).is_some_and(|site| Some(site) == host.as_ref() || is_listed(site))
        {
            return refuse("foreign_origin", "Origin", header.as_bytes());
        }
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
