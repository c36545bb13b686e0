//! Configuration files.

use crate::prelude::*;

pub const SAMPLE: &str = include_str!("../data/application.yml");

fn load(name: &str, content: impl AsRef<[u8]>) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    ThreadPoolUtils::init_from_file(folder.path().join(name)).map_err(|error| error.to_string())
}

fn global(keys: &str) -> String {
    format!("thread.pool.executor.config: {{ {keys} }}")
}

#[allow(unsafe_code)]
fn set_variable(name: &str, value: &str) {
    // SAFETY: no other thread of this process reads the environment.
    unsafe { std::env::set_var(name, value) };
}

#[test]
fn every_way_to_write_the_sample_gives_the_same_pool() {
    in_own_process(|| {
        let properties = "# 线程池\nserver.port=8080\nthread.pool.executor.config.corePoolSize = 20 \nthread.pool.executor.config.max_pool_size:50\n\
        thread.pool.executor.config.keep-alive-time=5000s\nthread.pool.executor.config.block-queue-size=5000\nthread.pool.executor.config.policy=caller-runs";
        let toml = "when = 1979-05-27\n[thread.pool.executor.config]\ncore_pool_size = 20\nmaxPoolSize = '50'\nkeep-alive-time = 5000.0\nqueue_capacity = 5_000\npolicy = 'CALLER_RUNS'\n";
        let foreign = "a: !custom [1, {2: ~}]\na: .inf\n7: true\nthread: { other: 1 }\nlogging: &l {x: 1}\nmore: {<<: *l}\n";
        let files = [
            ("application.yml", SAMPLE.to_owned()),
            ("A.YAML", format!("---\n{SAMPLE}\n---\n")),
            (
                "a.yml",
                SAMPLE
                    .replace("thread:\n  pool:", "thread.pool:")
                    .replace("core-pool-size", "corePoolSize"),
            ),
            ("a.yml", format!("{foreign}{SAMPLE}")),
            ("a.properties", properties.to_owned()),
            ("a.toml", toml.to_owned()),
        ];
        for (name, text) in files {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            for bytes in [
                text.clone().into_bytes(),
                windows.clone().into_bytes(),
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            ] {
                load("empty.yml", "").unwrap();
                load(name, bytes).unwrap();
                let status = ThreadPoolUtils::thread_pool().status();
                assert_eq!(sizes("myPool"), (20, 50, Some(5_000)), "{text}");
                assert_eq!(
                    (status.keep_alive.as_secs(), status.rejection),
                    (5_000, RejectionPolicy::CallerRuns)
                );
            }
        }
    });
}

#[test]
fn every_plain_setting_has_a_key_and_a_missing_one_its_default() {
    in_own_process(|| {
        let keys = "core-pool-size: 0, max-pool-size: 3, block-queue-size: unbounded, keep-alive-time: 500ms, allow-core-thread-timeout: yes,\
        growth: threads-first, policy: block, shutdown-timeout: 2M, thread-name-prefix: 邮件-, stack-size: 65536, propagate-span: true";
        load("a.yml", format!("thread.pool.executors:\n  full: {{ {keys} }}\n  big: {{ core-pool-size: 999 }}\n  bare:\n")).unwrap();
        let builder = ThreadPool::builder("full")
            .core_threads(0)
            .max_threads(3)
            .unbounded_queue()
            .keep_alive(Duration::from_millis(500));
        let builder = builder
            .allow_core_timeout(true)
            .growth(Growth::ThreadsFirst)
            .rejection(RejectionPolicy::Block);
        let full = builder
            .shutdown_timeout(Duration::from_secs(120))
            .thread_name_prefix("邮件-")
            .stack_size(65_536)
            .propagate_span(true);
        for expected in
            [full, ThreadPool::builder("big").core_threads(999), ThreadPool::builder("bare")]
        {
            assert_eq!(
                manager().status(expected.name()).unwrap(),
                expected.build().unwrap().status()
            );
        }
    });
}

#[test]
fn a_bad_file_names_the_key_and_applies_nothing() {
    in_own_process(|| {
        let good = "thread.pool.executors.good.max-pool-size: 3\n";
        for (bad, expected) in [
            (
                global("core-pool-sze: 4"),
                "thread.pool.executor.config.core-pool-sze is not a key: it must end in one of core-pool-size, ",
            ),
            (
                global("policy: CallerRunPolicy"),
                "config.policy is \"CallerRunPolicy\", but it must be one of AbortPolicy, ",
            ),
            (global("max-pool-size: -1"), "max-pool-size is \"-1\", but it must be a whole number"),
            (global("max-pool-size: 2.5"), "max-pool-size is \"2.5\""),
            (global("max-pool-size: [1]"), "max-pool-size is a list"),
            (global("max-pool-size: "), "max-pool-size is empty"),
            (
                global("keep-alive-time: -5"),
                "keep-alive-time is \"-5\", but it must be a number of seconds",
            ),
            (global("keep-alive-time: soon"), "keep-alive-time is \"soon\""),
            (
                global("max-pool-size: 0"),
                "thread.pool.executor.config.max-pool-size is 0, but it must be at least 1",
            ),
            (
                global("corePoolSize: 9, maxPoolSize: 3"),
                "config.corePoolSize is 9, but it must be at most thread.pool.executor.config.maxPoolSize (3)",
            ),
            (global("corePoolSize: 1, core-pool-size: 2"), "core-pool-size is set twice"),
            (
                "thread.pool.executor.core-pool-size: 4".into(),
                "is not a key: it must be thread.pool.executor.config.KEY or",
            ),
            (
                "thread.pool.executors.mail.config.core-pool-size: 4".into(),
                "mail.config.core-pool-size is not a key",
            ),
            (
                "thread.pool.executors.zz.stack-size: 1".into(),
                "executors.zz.stack-size is 1, but it must be at least 16384",
            ),
            ("thread.pool.executors.GOOD:".into(), "has both \"good\" and \"GOOD\""),
            ("thread: [".into(), "line 2"),
        ] {
            let error = load("bad.yml", format!("{good}{bad}")).unwrap_err();
            assert!(error.contains("bad.yml: ") && error.contains(expected), "{error}");
            assert!(ThreadPoolUtils::pool("good").is_err());
        }
        for (name, text) in [
            ("a.yml", "password: hunter2\nb: ["),
            ("a.toml", "password = hunter2"),
            ("a.properties", "password=hunter2\\uZZ"),
        ] {
            let error = load(name, text).unwrap_err();
            assert!(error.to_lowercase().contains("line") && !error.contains("hunter2"), "{error}");
        }
        assert!(load("a.json", "{}").unwrap_err().contains(".toml or .properties"));
        assert!(load("a.yml", "just text").unwrap_err().contains("keys and their values"));
        assert!(
            ThreadPoolUtils::init_from_file("missing.yml")
                .unwrap_err()
                .to_string()
                .starts_with("missing.yml: ")
        );

        load("good.yml", global("keep-alive-time: 5s")).unwrap();
        assert_eq!(ThreadPoolUtils::submit(|| 7).unwrap().get().unwrap(), 7);
        assert_eq!(ThreadPoolUtils::thread_pool().status().keep_alive, Duration::from_secs(5));
    });
}

#[test]
fn the_environment_overrides_the_file() {
    in_own_process(|| {
        set_variable("THREAD_POOL_EXECUTOR_CONFIG_CORE_POOL_SIZE", "30");
        set_variable("THREAD_POOL_EXECUTORS_USER_SYNC_MAXPOOLSIZE", "9");
        set_variable("THREAD_POOL_EXECUTORS_MAIL_BLOCK_QUEUE_SIZE", "5");
        set_variable("THREAD_POOL_SIZE", "not ours");
        load("a.yml", format!("{SAMPLE}\nthread.pool.executors.user-sync: {{ core-pool-size: 1, max-pool-size: 2 }}")).unwrap();
        register("mail", 1, 1, 1);
        assert_eq!(
            ["myPool", "user-sync", "mail"].map(sizes),
            [(30, 50, Some(5_000)), (1, 9, Some(20_000)), (1, 1, Some(5))]
        );
        set_variable("THREAD_POOL_EXECUTOR_CONFIG_CORE_POOL_SZE", "1");
        assert!(
            load("a.yml", SAMPLE)
                .unwrap_err()
                .contains("variable THREAD_POOL_EXECUTOR_CONFIG_CORE_POOL_SZE is not a key")
        );
    });
}

#[test]
fn a_document_that_is_tied_to_a_profile_is_skipped_with_a_warning() {
    in_own_process(|| {
        let log = capture_log();
        let tied = [
            "spring.config.activate.on-profile: prod",
            "spring: { profiles: [dev] }",
            "spring: { config: { activate: { onProfile: x } } }",
        ];
        let documents = tied
            .map(|condition| format!("---\n{}\n{condition}\n", global("max-pool-size: 99")))
            .concat();
        load(
            "a.yml",
            format!(
                "{SAMPLE}\n{documents}---\nspring.profiles.active: prod\n{}",
                global("core-pool-size: 21")
            ),
        )
        .unwrap();
        assert_eq!(
            (sizes("myPool"), lines_with(&log, "Spring profile")),
            ((21, 50, Some(5_000)), 3)
        );

        let key = "thread.pool.executor.config.block-queue-size";
        load(
            "a.properties",
            format!("{key}=1\n#---\nspring.config.activate.on-profile=prod\n{key}=2\n"),
        )
        .unwrap();
        assert_eq!((sizes("myPool").2, lines_with(&log, "Spring profile")), (Some(1), 4));
    });
}

#[test]
fn code_and_a_file_get_one_pool_in_either_order() {
    in_own_process(|| {
        let ran = Counter::default();
        let code = |name| {
            ThreadPool::builder(name)
                .core_threads(1)
                .max_threads(2)
                .queue_capacity(3)
                .after_task(ran.task())
        };
        let early = ThreadPoolUtils::register(code("early")).unwrap();
        let keys = "{ max-pool-size: 8, thread-name-prefix: filed- }";
        load("a.yml", format!("thread.pool:\n  executor.config: {keys}\n  executors: {{ early: {keys}, late: {keys}, used: {keys} }}")).unwrap();
        let late = ThreadPoolUtils::register(code("late")).unwrap();
        ThreadPoolUtils::init(code("app")).unwrap();
        for (name, pool) in
            [("early", &early), ("late", &late), ("app", ThreadPoolUtils::thread_pool())]
        {
            manager().adjust(name, Adjustment::new().max_threads(1)).unwrap();
            manager().reset(name).unwrap();
            assert_eq!(sizes(name), (1, 8, Some(3)));
            assert_eq!(
                pool.submit(thread::current).unwrap().get().unwrap().name(),
                Some("filed-0")
            );
        }
        assert_eq!(ran.get(), 3);

        ThreadPoolUtils::pool("used").unwrap();
        assert!(matches!(
            ThreadPoolUtils::register(code("used")),
            Err(ManagerError::NameTaken { .. })
        ));
        assert!(
            load("a.yml", "thread.pool.executors.used.propagate-span: true")
                .unwrap_err()
                .contains("used.propagate-span cannot change")
        );
    });
}

#[test]
fn files_that_are_large_deep_or_explosive_are_refused() {
    in_own_process(|| {
        let comment = |bytes: usize| format!("#{}", "x".repeat(bytes - 1));
        load("a.yml", comment(1 << 20)).unwrap();
        assert!(load("a.yml", comment((1 << 20) + 1)).unwrap_err().contains("1 MiB"));

        let level = |level: usize| {
            format!(
                "l{level}: &l{level} {{ {} }}\n",
                (0..9).map(|key| format!("k{key}: *l{}", level - 1)).collect::<Vec<_>>().join(", ")
            )
        };
        let aliases = format!(
            "l0: &l0 x\n{}thread: {{ pool: *l11 }}",
            (1..12).map(level).collect::<String>()
        );
        let pools: String =
            (0..300).map(|pool| format!("thread.pool.executors.p{pool}.policy=abort\n")).collect();
        for (name, text) in [
            ("a.yml", aliases),
            ("a.yml", format!("a: {}", "[".repeat(500_000))),
            ("a.yml", format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(50_000))),
            ("a.toml", format!("a = {}", "[".repeat(500_000))),
            ("a.toml", format!("{}a = 1", "a.".repeat(400_000))),
            ("a.properties", pools),
        ] {
            let error = load(name, text).unwrap_err();
            assert!(error.len() < 2_000, "{error:.200}");
        }
        #[cfg(target_os = "linux")]
        {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let peak_kib =
                status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
            assert!(peak_kib.parse::<usize>().unwrap() < 100_000, "{peak_kib}");
        }
    });
}
