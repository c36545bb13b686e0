//! Submitting from async code.

use crate::prelude::*;

use std::task::{Context, Poll, Wake, Waker};

struct Counts(Counter);

impl Wake for Counts {
    fn wake(self: Arc<Self>) {
        self.0.add();
    }
}

fn poll<F: Future + Unpin>(future: &mut F, wakes: &Counter) -> Poll<F::Output> {
    let waker = Waker::from(Arc::new(Counts(wakes.clone())));
    std::pin::Pin::new(future).poll(&mut Context::from_waker(&waker))
}

#[test]
fn it_awaits_room_under_every_policy() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let (pool, wakes) = (sized(1, 1, 0).rejection(policy).build().unwrap(), Counter::default());
        let gate = occupy(&pool, 1);
        let mut submit = Box::pin(pool.submit_async(thread_name));
        assert!(poll(&mut submit, &wakes).is_pending());
        gate.open();
        until(|| wakes.get() == 1);
        assert_eq!(block_on(async { submit.await?.await }).unwrap(), "test-0");
        assert_eq!(pool.status().rejected_count, 0);
    }
}

#[test]
fn one_runtime_thread_feeds_a_tiny_pool_from_many_requests() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 1);
    let request = |index| {
        let pool = pool.handle();
        tokio::spawn(async move { pool.submit_async(move || index).await?.await })
    };
    block_on(async {
        for (index, request) in (0..5_000).map(request).collect::<Vec<_>>().into_iter().enumerate()
        {
            assert_eq!(request.await.unwrap().unwrap(), index);
        }
    });
}

#[test]
fn a_waiter_that_goes_away_passes_its_room_on() {
    let _watchdog = watchdog();
    let (pool, ran) = (pool(1, 1, 1), Counter::default());
    let (_gate, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
    let wakes = [(); 2].map(|()| Counter::default());
    let [mut first, mut second] = [(); 2].map(|()| Box::pin(pool.submit_async(ran.task())));
    assert!(poll(&mut first, &wakes[0]).is_pending() && poll(&mut second, &wakes[1]).is_pending());
    queued.cancel();
    assert_eq!(wakes.each_ref().map(Counter::get), [1, 0]);
    drop(first);
    assert_eq!(wakes[1].get(), 1);
    assert!(matches!(poll(&mut second, &wakes[1]), Poll::Ready(Ok(_))));
}

#[test]
fn a_shutdown_ends_the_wait() {
    let _watchdog = watchdog();
    let (pool, wakes) = (pool(1, 1, 0), Counter::default());
    let _gate = occupy(&pool, 1);
    let mut submit = Box::pin(pool.submit_async(|| ()));
    assert!(poll(&mut submit, &wakes).is_pending());
    pool.shutdown();
    assert_eq!((wakes.get(), block_on(submit).unwrap_err().reason()), (1, RejectReason::ShutDown));
}

#[test]
fn a_request_that_goes_away_takes_its_task_along() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let _gate = occupy(&pool, 1);
    let mut request = Box::pin(async { pool.submit_async(|| ()).await?.cancel_on_drop().await });
    assert!(poll(&mut request, &Counter::default()).is_pending());
    assert_eq!(load(&pool), (1, 1, 1));
    drop(request);
    assert_eq!(load(&pool), (1, 1, 0));
}
