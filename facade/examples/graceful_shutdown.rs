//! An axum service that, on SIGTERM or Ctrl-C, finishes its requests and then its pools' tasks.
//!
//! `graceful_shutdown [ADDR]`, and then `curl -X POST http://ADDR/mail`.

use std::error::Error;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use threadpool_utils::{ThreadPool, ThreadPoolUtils};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_ansi(false).init();
    let mail = ThreadPoolUtils::register(ThreadPool::builder("mail").max_threads(2))?;
    let send = async move || match mail.execute(send_mail) {
        Ok(()) => StatusCode::ACCEPTED,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    };

    let stop = stop_requested()?;
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}", listener.local_addr()?);
    axum::serve(listener, Router::new().route("/mail", post(send)))
        .with_graceful_shutdown(stop)
        .await?;

    // The runtime and the logger are still there for the tasks that are left.
    ThreadPoolUtils::shutdown_all().await?;
    tracing::info!("all pools are drained");
    Ok(())
}

fn send_mail() {
    std::thread::sleep(Duration::from_millis(300));
    tracing::info!("mail sent");
}

#[cfg(unix)]
fn stop_requested() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_requested() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
