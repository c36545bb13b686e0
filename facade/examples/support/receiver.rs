//! A stand-in for the system that `user_sync` posts to.

use std::time::Duration;
use std::{io, thread};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;

/// Returns its URL. While it `is_flaky`, it fails each page whose number ends in 3.
pub fn start(is_flaky: bool) -> io::Result<String> {
    let receive = move |headers: HeaderMap, _users: Bytes| async move {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let fails = is_flaky
            && headers.get("Idempotency-Key").is_some_and(|key| key.as_bytes().ends_with(b"3"));
        if fails { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
    };
    let router =
        Router::new().route("/users", post(receive)).layer(DefaultBodyLimit::max(256 << 20));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}/users", listener.local_addr()?);
    thread::spawn(move || runtime.block_on(async { axum::serve(listener, router).await }));
    Ok(url)
}
