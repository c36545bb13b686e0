//! Reloading a file that changes.

use crate::prelude::*;

use std::fs;
use std::os::unix::fs::symlink;

use crate::files::SAMPLE;

fn with_max(max: usize) -> String {
    SAMPLE.replace("max-pool-size: 50", &format!("max-pool-size: {max}"))
}

fn await_max(max: usize) {
    eventually(|| (sizes("myPool").1 == max).then_some(()));
}

#[test]
fn a_rewrite_a_rename_and_config_map_swaps_are_all_seen() {
    in_own_process(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let swap_config_map = |max: usize| {
            fs::create_dir(path(&max.to_string())).unwrap();
            fs::write(path(&format!("{max}/a.yml")), with_max(max)).unwrap();
            symlink(max.to_string(), path("..next")).unwrap();
            fs::rename(path("..next"), path("..data")).unwrap();
        };
        swap_config_map(51);
        symlink("..data/a.yml", path("a.yml")).unwrap();
        register("by-hand", 1, 1, 1).adjust(Adjustment::new().max_threads(7)).unwrap();
        ThreadPoolUtils::init_from_file_and_watch(path("a.yml")).unwrap();
        for max in [52, 53] {
            swap_config_map(max);
            await_max(max);
        }
        fs::write(path("a.tmp"), with_max(54)).unwrap();
        fs::rename(path("a.tmp"), path("a.yml")).unwrap();
        await_max(54);
        fs::write(path("a.yml"), with_max(55).replace("block-queue-size: 5000", "")).unwrap();
        await_max(55);
        manager().reset("myPool").unwrap();
        assert_eq!((sizes("myPool"), sizes("by-hand").1), ((20, 55, Some(20_000)), 7));
    });
}

#[test]
fn a_bad_empty_half_written_or_missing_file_changes_nothing() {
    in_own_process(|| {
        let (log, folder) = (capture_log(), tempfile::tempdir().unwrap());
        let path = folder.path().join("a.yml");
        fs::write(&path, SAMPLE).unwrap();
        ThreadPoolUtils::init_from_file_and_watch(&path).unwrap();
        let before = ThreadPoolUtils::thread_pool().status();
        let cut_in_a_number =
            with_max(60).replace("policy: CallerRunsPolicy\n", "stack-size: 65536");
        for (done, content) in [Some(with_max(2)), Some(String::new()), Some(cut_in_a_number), None]
            .into_iter()
            .enumerate()
        {
            content
                .map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content))
                .unwrap();
            eventually(|| (lines_with(&log, "not reloaded") > done).then_some(()));
            assert_eq!(ThreadPoolUtils::thread_pool().status(), before);
        }
        fs::write(&path, with_max(60)).unwrap();
        await_max(60);
    });
}

#[test]
fn a_later_file_ends_the_watch_and_leaves_autoscaling_off() {
    in_own_process(|| {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["a.yml", "b.yml"].map(|name| folder.path().join(name));
        fs::write(&first, SAMPLE).unwrap();
        fs::write(&second, with_max(60)).unwrap();
        ThreadPoolUtils::init_from_file_and_watch(&first).unwrap();
        manager().autoscale("myPool", Autoscale::between(20, 40)).unwrap();
        manager().adjust("myPool", Adjustment::new().core_threads(25)).unwrap();
        ThreadPoolUtils::init_from_file_and_watch(&second).unwrap();
        let log = capture_log();
        fs::write(&first, with_max(99)).unwrap();
        for max in [61, 62] {
            fs::write(&second, with_max(max)).unwrap();
            await_max(max);
        }
        assert_eq!(
            (lines_with(&log, "a.yml"), manager().is_autoscaling("myPool").unwrap()),
            (0, false)
        );
    });
}
