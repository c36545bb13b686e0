//! An axum service that starts a slow job, answers at once, and serves the job's state.
//!
//! `job_service [ADDR]`; then `POST /reports/NAME`, and `GET` or `DELETE` the `/jobs/ID` that it gives.

use std::error::Error;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use threadpool_utils::{CancelToken, JobState, Jobs, Progress, TaskError, ThreadPoolUtils};

type Reports = State<Jobs<String>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let routes = Router::new()
        .route("/reports/{name}", post(start))
        .route("/jobs/{id}", get(state).delete(cancel));
    let listener =
        tokio::net::TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into()))
            .await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.with_state(Jobs::new(ThreadPoolUtils::thread_pool()))).await?)
}

fn write_report(name: &str, progress: &Progress) -> Result<String, TaskError> {
    for chapter in 0..10 {
        progress.set(chapter, 10);
        CancelToken::current().sleep(Duration::from_millis(200))?;
    }
    Ok(format!("ten chapters on {name}"))
}

/// A proxy that sends the request again gets the same job.
async fn start(State(jobs): Reports, Path(name): Path<String>) -> (StatusCode, Json<Value>) {
    match jobs.start(&name.clone(), move |progress| write_report(&name, &progress)) {
        Ok(id) => (StatusCode::ACCEPTED, Json(json!({ "job": format!("/jobs/{id}") }))),
        Err(rejected) => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "error": rejected.to_string() })))
        }
    }
}

async fn state(State(jobs): Reports, Path(id): Path<String>) -> Result<Json<Value>, StatusCode> {
    Ok(Json(match id.parse().ok().and_then(|id| jobs.state(id)).ok_or(StatusCode::NOT_FOUND)? {
        JobState::Queued => json!({ "state": "queued" }),
        JobState::Running { done, total } => {
            json!({ "state": "running", "done": done, "total": total })
        }
        JobState::Succeeded(report) => json!({ "state": "succeeded", "result": report }),
        JobState::Failed(error) => json!({ "state": "failed", "reason": error.to_string() }),
    }))
}

async fn cancel(State(jobs): Reports, Path(id): Path<String>) -> StatusCode {
    if id.parse().is_ok_and(|id| jobs.cancel(id)) {
        StatusCode::ACCEPTED
    } else {
        StatusCode::NOT_FOUND
    }
}
