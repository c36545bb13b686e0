//! The admin API.

use crate::prelude::*;

use serde_json::json;

pub const TOKEN: &[(&str, &str)] = &[("Authorization", "Bearer secret")];

pub fn serve(admin: Admin) -> String {
    format!("http://{}", admin.serve("127.0.0.1:0").unwrap().address())
}

/// Serves the routes under `/ops` in an application's own server.
pub fn serve_nested(admin: Admin) -> String {
    serve_router(axum::Router::new().nest("/ops", admin.router())) + "/ops"
}

#[test]
fn the_status_is_served_while_every_pool_is_saturated() {
    in_own_process(|| {
        let (url, pool) = (serve(Admin::new()), register("mail", 1, 2, 3));
        pool.submit(|| ()).unwrap().get().unwrap();
        let _gates = (saturate(&pool), saturate(ThreadPoolUtils::thread_pool()));
        let expected = json!({
            "poolName": "mail", "corePoolSize": 1, "maxPoolSize": 2, "currentPoolSize": 2, "activeCount": 2, "largestPoolSize": 2,
            "taskCount": 6, "completedTaskCount": 1, "queueSize": 3, "queueRemainingCapacity": 0, "queueCapacity": 3,
            "keepAliveSeconds": 60, "rejectedHandlerType": "AbortPolicy", "threadNamePrefix": "mail-", "queueName": "BoundedQueue",
            "state": "Running", "growth": "QueueFirst", "allowCoreThreadTimeOut": false, "rejectedCount": 1, "panickedCount": 0, "autoscaling": false,
        });
        assert_eq!(get(&format!("{url}/pool/getStatus?name=mail")).json(), expected);
        let all = get(&format!("{url}/pool/getStatus")).json();
        assert_eq!((&all["mail"], &all["myPool"]["queueSize"]), (&expected, &json!(20_000)));
    });
}

#[test]
fn adjusting_really_changes_the_pool_and_a_reset_undoes_it() {
    in_own_process(|| {
        let (log, url, pool) =
            (capture_log(), serve(Admin::new().token("secret\n")), register("a b", 1, 1, 3));
        let adjusted = request(
            "POST",
            &format!("{url}/pool/adjust?name=a%20b&maxPoolSize=2"),
            TOKEN,
            "queueCapacity=40&keepAliveSeconds=0.5",
        )
        .json();
        assert_eq!(
            (&adjusted["maxPoolSize"], &adjusted["keepAliveSeconds"]),
            (&json!(2), &json!(0.5))
        );
        let _gate = saturate(&pool);
        assert_eq!(
            (pool.status().queue_size, lines_with(&log, "queue_capacity: Some(3) -> Some(40)")),
            (40, 1)
        );
        let adjusted = request(
            "POST",
            &format!("{url}/pool/adjust"),
            TOKEN,
            "name=a+b&corePoolSize=2&policy=caller-runs",
        )
        .json();
        assert_eq!(
            (&adjusted["corePoolSize"], &adjusted["rejectedHandlerType"]),
            (&json!(2), &json!("CallerRunsPolicy"))
        );
        assert_eq!(
            request("POST", &format!("{url}/pool/reset?name=a+b"), TOKEN, "").json()["queueCapacity"],
            3
        );
        assert_eq!(sizes("a b"), (1, 1, Some(3)));
    });
}

#[test]
fn a_bad_request_says_why_and_changes_nothing() {
    in_own_process(|| {
        let (url, pool) = (serve(Admin::new().token("secret")), register("mail", 1, 2, 3));
        let before = pool.status();
        for (form, status, error) in [
            ("name=mial&maxPoolSize=5", 404, r#"the pools are ["mail", "myPool"]"#),
            ("maxPoolSize=5", 400, "name is missing"),
            ("name=mail", 400, "nothing to change"),
            ("name=mail&queueCapacity=9&maxPoolSze=5", 400, "\"maxPoolSze\" is not a parameter"),
            (
                "name=mail&queueCapacity=9&corePoolSize=5",
                400,
                "corePoolSize is 5, but it must be at most maxPoolSize (2)",
            ),
            ("name=mail&maxPoolSize=-1", 400, "maxPoolSize is \"-1\""),
            ("name=mail&maxPoolSize=4097", 400, "up to 4096"),
            ("name=mail&queueCapacity=10000001", 400, "up to 10000000"),
            ("name=mail&keepAliveSeconds=NaN", 400, "a number of seconds"),
            ("name=mail&policy=Custom", 400, "one of AbortPolicy"),
            ("name=mail&maxPoolSize=5&maxPoolSize=6", 400, "given twice"),
            (r#"{"name":"mail"}"#, 400, "as a query or a form"),
            (&"x".repeat(9_000), 413, "limit"),
        ] {
            let reply = request("POST", &format!("{url}/pool/adjust"), TOKEN, form);
            assert!(
                reply.status == status && reply.json()["error"].as_str().unwrap().contains(error),
                "{}",
                reply.text
            );
        }
        assert_eq!(
            ["name=mial", "nmae=mail"]
                .map(|query| get(&format!("{url}/pool/getStatus?{query}")).status),
            [404, 400]
        );
        assert_eq!(pool.status(), before);
    });
}

#[test]
fn changes_need_the_token_and_a_post() {
    in_own_process(|| {
        let (guarded, tokenless) =
            (serve(Admin::new().token("secret")), serve(Admin::new().token(" ")));
        register("mail", 1, 2, 3).adjust(Adjustment::new().max_threads(4)).unwrap();
        for path in ["/pool/adjust?name=mail&maxPoolSize=9", "/pool/reset?name=mail"] {
            for (url, method, credentials, status) in [
                (&guarded, "POST", None, 401),
                (&guarded, "POST", Some("Bearer secre"), 401),
                (&guarded, "POST", Some("Basic secret"), 401),
                (&guarded, "GET", Some("Bearer secret"), 405),
                (&tokenless, "POST", None, 403),
                (&tokenless, "POST", Some("Bearer "), 403),
            ] {
                let header = credentials.map(|credentials| ("Authorization", credentials));
                let reply = request(method, &format!("{url}{path}"), header.as_slice(), "");
                assert!(
                    reply.status == status && reply.json()["error"].is_string(),
                    "{}",
                    reply.text
                );
            }
        }
        assert_eq!(sizes("mail"), (1, 4, Some(3)));
    });
}

#[test]
fn reads_need_the_token_unless_they_are_known_to_be_local() {
    in_own_process(|| {
        let admin = Admin::new().token("secret");
        let local = serve(admin.clone());
        let exposed = format!(
            "http://127.0.0.1:{}",
            admin.clone().serve("0.0.0.0:0").unwrap().address().port()
        );
        for path in ["/pool/getStatus", "/metrics"] {
            assert_eq!(get(&format!("{local}{path}")).status, 200);
            for header in
                [("Host", "rebound.example"), ("X-Forwarded-Proto", "https"), ("Via", "1.1 proxy")]
            {
                assert_eq!(request("GET", &format!("{local}{path}"), &[header], "").status, 401);
            }
            for url in [
                &exposed,
                &serve_nested(admin.clone()),
                &serve(admin.clone().token_for_all_reads()),
            ] {
                assert_eq!(
                    [&[], TOKEN].map(|headers| request(
                        "GET",
                        &format!("{url}{path}"),
                        headers,
                        ""
                    )
                    .status),
                    [401, 200]
                );
            }
        }
        assert!(Admin::new().serve("0.0.0.0:0").unwrap_err().to_string().contains("needs a token"));
    });
}

#[cfg(feature = "config")]
#[test]
fn the_example_loads_a_file_and_makes_a_token() {
    let _watchdog = watchdog();
    let mut command = example("admin");
    command.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/application.yml"),
        "--listen",
        "127.0.0.1:0",
    ]);
    let (_running, lines) = Running::with_lines(
        command.env_remove("POOL_ADMIN_TOKEN").stderr(std::process::Stdio::null()),
    );
    let printed: Vec<_> =
        lines.take(2).map(|line| line.split_once(": ").unwrap().1.to_owned()).collect();
    let (token, url) = (format!("Bearer {}", printed[0]), &printed[1]);
    eventually(|| {
        get(&format!("{url}getStatus")).json()["myPool"]["completedTaskCount"]
            .as_u64()
            .filter(|count| *count > 0)
    });
    assert_eq!(
        request("POST", &format!("{url}reset?name=myPool"), &[("Authorization", &token)], "")
            .json()["maxPoolSize"],
        50
    );
}
