//! Values, waits and futures.

use crate::prelude::*;

#[test]
fn a_timed_wait_ends_either_way() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let task = pool.submit(gate.task()).unwrap();
    assert!(!task.wait_timeout(Duration::ZERO) && !task.wait_timeout(MOMENT) && !task.is_done());
    thread::scope(|scope| {
        let waiters = [(); 3].map(|()| scope.spawn(|| task.wait_timeout(FOREVER)));
        gate.open();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 3]);
    });
    assert!(task.wait_timeout(Duration::ZERO));
}

#[test]
fn a_handle_is_awaited() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 10);
    block_on(async {
        for value in 0..5_000 {
            assert_eq!(pool.submit(move || value).unwrap().await.unwrap(), value);
        }
    });
}

#[test]
fn a_handle_moves_to_another_runtime() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let mut task = pool.submit(gate.task()).unwrap();
    assert!(block_on(async { tokio::time::timeout(MOMENT, &mut task).await }).is_err());
    let waiter = thread::spawn(|| block_on(task));
    gate.open();
    waiter.join().unwrap().unwrap();
}

fn carries<T: Copy + PartialEq + Send + 'static>(pool: &PoolHandle, value: T) -> bool {
    let (sender, receiver) = mpsc::channel();
    pool.execute(move || sender.send(value).unwrap()).unwrap();
    receiver.recv().unwrap() == value && pool.submit(move || value).unwrap().get().unwrap() == value
}

#[test]
fn closures_and_values_of_any_size_and_alignment_arrive_whole() {
    let _watchdog = watchdog();
    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);

    let pool = pool(1, 1, 10);
    for byte in 0..=255 {
        assert!(
            carries(&pool, ()) && carries(&pool, byte) && carries(&pool, u128::from(byte) << 100)
        );
        assert!(
            carries(&pool, [byte; 24]) && carries(&pool, [byte; 25]) && carries(&pool, [byte; 41])
        );
        assert!(
            carries(&pool, [byte; 224])
                && carries(&pool, [byte; 4096])
                && carries(&pool, Aligned(byte))
        );
    }
}

#[test]
fn a_value_that_nobody_takes_is_dropped_although_a_canceller_lives() {
    let _watchdog = watchdog();
    let (pool, dropped) = (pool(1, 1, 2), Counter::default());
    let gate = occupy(&pool, 1);
    let [early, late] =
        [(); 2].map(|()| dropped.on_drop()).map(|value| pool.submit(|| value).unwrap());
    let _cancellers = [early.canceller(), late.canceller()];
    drop((early, gate));
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(dropped.get(), 1);
    drop(late);
    assert_eq!(dropped.get(), 2);
}

#[test]
fn a_handle_outlives_its_pool_and_its_thread() {
    let _watchdog = watchdog();
    let task = thread::spawn(|| pool(1, 1, 1).submit(|| 7).unwrap()).join().unwrap();
    assert_eq!(task.get().unwrap(), 7);
}

#[test]
fn errors_convert_with_the_question_mark() {
    let _watchdog = watchdog();
    fn attempt(pool: &PoolHandle) -> Result<u32, TaskError> {
        pool.submit(|| 1)?.get()
    }
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(ThreadPool, PoolHandle, TaskHandle<std::cell::Cell<u8>>, Canceller, CancelToken)>(
    );

    let pool = pool(1, 1, 1);
    pool.shutdown();
    let errors: [Box<dyn std::error::Error + Send + Sync>; 3] = [
        attempt(&pool).unwrap_err().into(),
        pool.execute(|| ()).unwrap_err().into(),
        pool.adjust(Adjustment::new().max_threads(0)).unwrap_err().into(),
    ];
    assert_eq!(errors[0].to_string(), "the task was rejected: the pool is shut down");
}
