//! The dashboard, in headless Chromium.

use crate::prelude::*;

use std::process::Command;

use serde_json::{Value, json};

use crate::admin::serve_nested;

struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn open(url: &str) -> Self {
        let port = free_port();
        let driver =
            Running::start_quietly(Command::new("chromedriver").arg(format!("--port={port}")));
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
        ];
        // Chromium refuses to start as root otherwise.
        #[cfg(unix)]
        #[allow(unsafe_code)]
        // SAFETY: it has no preconditions.
        args.extend((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        let wanted = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": args } } } }).to_string();
        let sessions = format!("http://127.0.0.1:{port}/session");
        let started = eventually(|| try_request("POST", &sessions, &[], &wanted));
        let session = format!(
            "{sessions}/{}",
            started.json()["value"]["sessionId"].as_str().expect(&started.text)
        );
        let browser = Self { session, _driver: driver };
        browser.send("url", json!({ "url": url }));
        browser
    }

    fn send(&self, command: &str, body: Value) -> Value {
        let reply = request("POST", &format!("{}/{command}", self.session), &[], &body.to_string());
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.json()["value"].take()
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    fn element(&self, selector: &str) -> String {
        let found = self.send("element", json!({ "using": "css selector", "value": selector }));
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    fn type_into(&self, selector: &str, text: &str) {
        self.send(&(self.element(selector) + "/clear"), json!({}));
        self.send(&(self.element(selector) + "/value"), json!({ "text": text }));
    }

    fn click(&self, selector: &str) {
        self.send(&(self.element(selector) + "/click"), json!({}));
    }

    fn await_text(&self, text: &str) {
        eventually(|| {
            self.evaluate("document.body.innerText").as_str()?.contains(text).then_some(())
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        try_request("DELETE", &self.session, &[], "");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_page_shows_adjusts_and_resets_a_pool_under_a_prefix() {
    in_own_process(|| {
        const MARKUP: &str = "<img src=x onerror=alert(1)> & \"名\"";
        let (pool, url) = (register(MARKUP, 1, 2, 7), serve_nested(Admin::new().token("secret")));
        let browser = Browser::open(&format!("{url}/pool"));
        browser.await_text("Bearer TOKEN");
        browser.type_into("#token", "secret");
        browser.await_text(MARKUP);
        assert_eq!(browser.evaluate("document.images.length"), 0);

        let _gate = saturate(&pool);
        browser.await_text("7 waiting");
        let is_orange = "(byte, at, all) => at % 4 == 0 && byte == 0xd9 && all[at + 1] == 0x77";
        let drawn = format!(
            "document.querySelectorAll('canvas')[1].getContext('2d').getImageData(0, 0, 2000, 200).data.some({is_orange})"
        );
        eventually(|| browser.evaluate(&drawn).as_bool().filter(|drawn| *drawn));

        browser.type_into("[name=corePoolSize]", "5");
        browser.click("[value=adjust]");
        browser.await_text("corePoolSize is 5, but it must be at most maxPoolSize (2)");
        browser.type_into("[name=maxPoolSize]", "6");
        browser.click("[value=adjust]");
        browser.await_text("core 5 · max 6");
        assert_eq!(sizes(MARKUP), (5, 6, Some(7)));
        browser.click("[value=reset]");
        browser.await_text("core 1 · max 2");

        let loaded =
            browser.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)");
        assert!(
            loaded.as_array().unwrap().iter().all(|name| name.as_str().unwrap().starts_with(&url)),
            "{loaded}"
        );
    });
}
