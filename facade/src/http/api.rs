//! Status, adjust and reset.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use threadpool_engine::PoolStatus;

use super::parameters::{NAME, NAME_AND_SETTINGS, Parameters};
use crate::error::ManagerError;
use crate::manager::MANAGER;
use crate::names::policy_name;

pub(super) struct Failure(pub(super) StatusCode, pub(super) String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        Self(StatusCode::BAD_REQUEST, problem)
    }
}

impl From<BytesRejection> for Failure {
    fn from(rejection: BytesRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<ManagerError> for Failure {
    fn from(error: ManagerError) -> Self {
        match error {
            ManagerError::UnknownPool { .. } => Self(StatusCode::NOT_FOUND, error.to_string()),
            _ => error
                .to_string()
                .replace("core_threads", "corePoolSize")
                .replace("max_threads", "maxPoolSize")
                .into(),
        }
    }
}

type Answer = Result<Json<Value>, Failure>;
type Form = Result<Bytes, BytesRejection>;

pub(super) async fn status(uri: Uri) -> Answer {
    let parameters = Parameters::parse(uri.query(), &[], NAME)?;
    off_the_runtime(move || {
        Ok(Json(match parameters.name() {
            Ok(name) => describe(&MANAGER.status(name)?),
            Err(_) => MANAGER
                .statuses()
                .iter()
                .map(|status| (status.name.clone(), describe(status)))
                .collect(),
        }))
    })
    .await
}

pub(super) async fn adjust(uri: Uri, form: Form) -> Answer {
    let parameters = Parameters::parse(uri.query(), &form?, NAME_AND_SETTINGS)?;
    change(move || {
        Ok(MANAGER.adjust(&MANAGER.status(parameters.name()?)?.name, parameters.adjustment()?)?)
    })
    .await
}

pub(super) async fn reset(uri: Uri, form: Form) -> Answer {
    let parameters = Parameters::parse(uri.query(), &form?, NAME)?;
    change(move || Ok(MANAGER.reset(parameters.name()?)?)).await
}

pub(super) async fn wrong_method() -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, "read with GET, and change with POST".into())
}

async fn change(change: impl FnOnce() -> Result<PoolStatus, Failure> + Send + 'static) -> Answer {
    off_the_runtime(|| Ok(Json(describe(&change()?)))).await
}

/// A change may start thousands of threads, and a read of that pool waits for it.
pub(super) async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}

fn seconds(duration: Duration) -> Value {
    if duration.subsec_nanos() == 0 {
        duration.as_secs().into()
    } else {
        duration.as_secs_f64().into()
    }
}

fn describe(status: &PoolStatus) -> Value {
    json!({
        "poolName": status.name,
        "corePoolSize": status.core_threads,
        "maxPoolSize": status.max_threads,
        "currentPoolSize": status.pool_size,
        "activeCount": status.active_count,
        "largestPoolSize": status.largest_pool_size,
        "taskCount": status.task_count,
        "completedTaskCount": status.completed_count,
        "queueSize": status.queue_size,
        "queueRemainingCapacity": status.queue_capacity.map(|capacity| capacity.saturating_sub(status.queue_size)),
        "queueCapacity": status.queue_capacity,
        "keepAliveSeconds": seconds(status.keep_alive),
        "rejectedHandlerType": policy_name(status.rejection),
        "threadNamePrefix": status.thread_name_prefix,
        "queueName": match status.queue_capacity {
            Some(0) => "HandOffQueue",
            Some(_) => "BoundedQueue",
            None => "UnboundedQueue",
        },
        "state": format!("{:?}", status.state),
        "growth": format!("{:?}", status.growth),
        "allowCoreThreadTimeOut": status.allow_core_timeout,
        "rejectedCount": status.rejected_count,
        "panickedCount": status.panicked_count,
        "autoscaling": MANAGER.is_autoscaling(&status.name).unwrap_or(false),
    })
}
