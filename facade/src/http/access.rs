//! Who may read, and who may change.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::Admin;
use super::api::Failure;

pub(super) async fn guard(State(admin): State<Admin>, request: Request, next: Next) -> Response {
    let is_open = request.method().is_safe() && !admin.is_exposed && is_local(&request);
    match &admin.token {
        _ if is_open => next.run(request).await,
        Some(token)
            if bearer(&request)
                .is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into()) =>
        {
            next.run(request).await
        }
        Some(_) => {
            let failure = Failure(
                StatusCode::UNAUTHORIZED,
                "this needs the header Authorization: Bearer TOKEN".into(),
            );
            ([(WWW_AUTHENTICATE, "Bearer")], failure).into_response()
        }
        None => Failure(
            StatusCode::FORBIDDEN,
            "no token is set, so only reads from this machine are served".into(),
        )
        .into_response(),
    }
}

fn bearer(request: &Request) -> Option<&str> {
    let (scheme, token) =
        str::from_utf8(request.headers().get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn is_local(request: &Request) -> bool {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let headers = request.headers();
    // Another name means a proxy, or a web page whose name was pointed at this machine.
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_own_name = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    };
    peer.is_some_and(|peer| is_loopback(peer.ip()))
        && host.as_ref().or(request.uri().authority()).is_some_and(|host| is_own_name(host.host()))
        && !headers.keys().any(|name| is_from_a_proxy(name.as_str()))
}

fn is_from_a_proxy(header: &str) -> bool {
    header.starts_with("x-forwarded-") || ["forwarded", "via", "x-real-ip"].contains(&header)
}
