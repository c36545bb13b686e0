//! The admin API, the metrics and the dashboard.

mod access;
mod api;
mod metrics;
mod parameters;
mod server;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, Redirect};
use axum::routing::{get, post};

pub use server::AdminServer;

/// The HTTP interface to the [`Manager`](crate::Manager)'s pools.
///
/// | Request | Answer |
/// |---|---|
/// | `GET /pool/getStatus[?name=]` | One pool's status, or all by name, as JSON |
/// | `POST /pool/adjust` | The status after the change |
/// | `POST /pool/reset?name=` | The status after the reset |
/// | `GET /metrics` | Prometheus metrics, with Micrometer's names |
/// | `GET /pool/` | A dashboard |
///
/// Changes need the token, and are refused if there is none. Reads need it too, unless the request
/// is known to come straight from this machine.
///
/// ```
/// # use threadpool_utils::Admin;
/// let server = Admin::new().token("a long random secret").serve("127.0.0.1:0")?;
/// println!("http://{}/pool/", server.address());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Admin {
    token: Option<Arc<str>>,
    /// Even a local peer may be a proxy.
    is_exposed: bool,
}

impl Admin {
    /// With no token, it serves reads on loopback and nothing else.
    pub fn new() -> Self {
        Self::default()
    }

    /// What `Authorization: Bearer` must give. Space around it is ignored, and an empty one is none.
    pub fn token(mut self, token: impl AsRef<str>) -> Self {
        self.token = Some(token.as_ref().trim()).filter(|token| !token.is_empty()).map(Arc::from);
        self
    }

    /// Makes every read need the token. Use it behind a proxy on the same machine that adds no
    /// forwarding header, whose requests look like local ones.
    pub fn token_for_all_reads(self) -> Self {
        Self { is_exposed: true, ..self }
    }

    /// The routes, to merge into or nest under your own axum router.
    ///
    /// It can tell a local peer only if it is served with
    /// `into_make_service_with_connect_info::<SocketAddr>()`. Otherwise every read needs the token.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let policy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'";
        let page = (
            [(CONTENT_SECURITY_POLICY, policy), (X_CONTENT_TYPE_OPTIONS, "nosniff")],
            Html(include_str!("dashboard.html")),
        );
        Router::new()
            .route("/pool/getStatus", get(api::status))
            .route("/pool/adjust", post(api::adjust))
            .route("/pool/reset", post(api::reset))
            .route("/metrics", get(metrics::scrape))
            .method_not_allowed_fallback(api::wrong_method)
            .route_layer(from_fn_with_state(self, access::guard))
            .route_layer(DefaultBodyLimit::max(8 << 10))
            // The page holds no data, and asks for the token itself.
            .route("/pool/", get(page))
            .route("/pool", get(Redirect::temporary("pool/")))
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("has_token", &self.token.is_some()).finish()
    }
}
