//! Other programs, and HTTP to them.

#![allow(dead_code)]

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

/// One of the examples, which a whole `cargo test` builds.
pub fn example(name: &str) -> Command {
    let path =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    assert!(path.exists(), "run `cargo build --examples --all-features` first");
    Command::new(path)
}

/// A program that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::null())
                .spawn()
                .unwrap_or_else(|error| panic!("{command:?}: {error}")),
        )
    }

    pub fn start_quietly(command: &mut Command) -> Self {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    pub fn with_lines(command: &mut Command) -> (Self, impl Iterator<Item = String> + use<>) {
        let mut running = Self::start(command.stdout(Stdio::piped()));
        let output: ChildStdout = running.0.stdout.take().unwrap();
        (running, BufReader::new(output).lines().map(Result::unwrap))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

/// For a program that cannot pick its own port and say which.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Asks until something that gives no signal has an answer. The watchdog bounds it.
pub fn eventually<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    loop {
        match ask() {
            Some(answer) => return answer,
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }
}

/// `None` if nothing answers.
pub fn try_request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Option<Reply> {
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = if body.is_empty() {
        agent.run(request.body(()).unwrap())
    } else {
        agent.run(request.body(body).unwrap())
    };
    let mut response = response.ok()?;
    Some(Reply {
        status: response.status().as_u16(),
        text: response.body_mut().read_to_string().ok()?,
    })
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    try_request(method, url, headers, body).unwrap()
}

pub fn get(url: &str) -> Reply {
    request("GET", url, &[], "")
}

/// Serves `router` on loopback, as an application would that asks for no peer addresses.
pub fn serve_router(router: axum::Router) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, router).await }));
    url
}
