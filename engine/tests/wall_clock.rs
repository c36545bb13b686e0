//! Sets this process's wall clock back, by standing in for the C library's `clock_gettime`.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod support;

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use threadpool_engine::ThreadPool;

static SECONDS_BACK: AtomicI64 = AtomicI64::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> i32 {
    // SAFETY: the caller passes a place for the time, as it would to the C library.
    unsafe {
        let status = libc::syscall(libc::SYS_clock_gettime, clock, time);
        if status == 0 && clock == libc::CLOCK_REALTIME {
            (*time).tv_sec -= SECONDS_BACK.load(SeqCst);
        }
        status as i32
    }
}

#[test]
fn timers_do_not_notice_the_wall_clock() {
    let _watchdog = support::watchdog();
    let pool = ThreadPool::single("timed").build().unwrap();
    let before = SystemTime::now();
    let timer = pool.schedule(Duration::from_millis(200), SystemTime::now).unwrap();
    SECONDS_BACK.store(86_400, SeqCst);
    timer.get().unwrap();
    assert!(SystemTime::now() < before, "the clock was not set back");
}
