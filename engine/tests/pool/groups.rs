//! Many tasks at once.

use crate::prelude::*;

fn promises<const N: usize>() -> (Vec<Completer<usize>>, Vec<TaskHandle<usize>>) {
    (0..N).map(|_| promise()).unzip()
}

#[test]
fn all_of_keeps_the_order_given() {
    let _watchdog = watchdog();
    let (completers, handles) = promises::<50>();
    let all = all_of(handles);
    completers
        .into_iter()
        .enumerate()
        .rev()
        .for_each(|(index, completer)| completer.complete(index));
    assert!(all.get().unwrap().into_iter().eq(0..50));
}

#[test]
fn all_of_and_zip_fail_at_the_first_failure() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(4, 4, 10), Gate::default());
    let gated = || pool.submit(gate.task()).unwrap();
    let failing = || pool.submit(|| -> () { explode("boom") }).unwrap();
    assert_eq!(failure(all_of([gated(), failing()])), "the task panicked: boom");
    assert_eq!(failure(gated().zip(failing())), "the task panicked: boom");
    assert_eq!(failure(failing().zip(gated())), "the task panicked: boom");
    // The others were not cancelled.
    gate.await_arrivals(3);
    assert_eq!(
        pool.submit(|| 1).unwrap().zip(pool.submit(|| "b").unwrap()).get().unwrap(),
        (1, "b")
    );
    gate.open();
}

#[test]
fn groups_of_nothing() {
    let _watchdog = watchdog();
    let none = Vec::<TaskHandle<u8>>::new;
    assert!(
        all_of(none()).get().unwrap().is_empty() && all_settled(none()).get().unwrap().is_empty()
    );
    assert_eq!(failure(any_of(none())), "the task failed: any_of was given no tasks");
    assert_eq!(as_completed(none()).count(), 0);
}

#[test]
fn all_settled_waits_for_every_outcome() {
    let _watchdog = watchdog();
    let (mut completers, handles) = promises::<2>();
    let all = all_settled(handles);
    completers.remove(0).fail("first");
    assert!(!all.is_done());
    completers.remove(0).complete(2);
    assert!(matches!(all.get().unwrap()[..], [Err(TaskError::Failed(_)), Ok(2)]));
}

#[test]
fn any_of_takes_the_first_success() {
    let _watchdog = watchdog();
    let (mut completers, handles) = promises::<4>();
    let any = any_of(
        handles
            .into_iter()
            .enumerate()
            .map(|(index, task)| if index == 3 { task.cancel_on_drop() } else { task }),
    );
    completers.remove(0).fail("first");
    assert!(!any.is_done());
    completers.remove(1).complete(2);
    assert_eq!(any.get().unwrap(), 2);
    assert_eq!(completers.iter().map(Completer::is_cancelled).collect::<Vec<_>>(), [false, true]);

    let (completers, handles) = promises::<2>();
    let any = any_of(handles);
    completers
        .into_iter()
        .zip(["first", "second"])
        .rev()
        .for_each(|(completer, error)| completer.fail(error));
    assert_eq!(failure(any), "the task failed: first");
}

#[test]
fn cancelling_a_group_cancels_its_members() {
    let _watchdog = watchdog();
    let (completers, handles) = promises::<3>();
    assert!(all_settled(handles).cancel());
    assert!(completers.iter().all(Completer::is_cancelled));
}

#[test]
fn results_are_taken_as_they_finish() {
    let _watchdog = watchdog();
    let (completers, handles) = promises::<6>();
    let mut completers: Vec<_> = completers.into_iter().map(Some).collect();
    let mut complete = |index: usize| completers[index].take().unwrap().complete(index * 10);
    complete(4);
    let mut results = as_completed(handles).map(|(index, outcome)| (index, outcome.unwrap()));
    [5, 0, 3].into_iter().for_each(&mut complete);
    assert_eq!(results.by_ref().take(2).collect::<Vec<_>>(), [(4, 40), (5, 50)]);
    [2, 1].into_iter().for_each(complete);
    assert_eq!(results.collect::<Vec<_>>(), [(0, 0), (3, 30), (2, 20), (1, 10)]);
}

fn many(pool: &PoolHandle) -> impl Iterator<Item = TaskHandle<usize>> {
    (0..20_000).map(|index| pool.submit(move || index).unwrap().then_apply(|index| index))
}

fn every_group_adds_up(pool: PoolHandle) {
    let expected = (0..20_000).sum::<usize>();
    assert!(all_of(many(&pool)).get().unwrap().into_iter().eq(0..20_000));
    assert_eq!(
        all_settled(many(&pool)).get().unwrap().into_iter().flatten().sum::<usize>(),
        expected
    );
    assert_eq!(as_completed(many(&pool)).flat_map(|(_, outcome)| outcome).sum::<usize>(), expected);
    assert!(any_of(many(&pool)).get().unwrap() < 20_000);
}

#[test]
fn large_groups_finish_from_outside_and_on_the_only_worker() {
    let _watchdog = watchdog();
    every_group_adds_up(ThreadPool::fixed("test", 3).build().unwrap().handle());
    on_the_only_worker(ThreadPool::single("test"), every_group_adds_up);
}

#[test]
fn dropping_a_group_cancels_only_the_members_that_are_tied() {
    let _watchdog = watchdog();
    let ((tied, first), (free, second)) = (promise::<()>(), promise::<()>());
    drop(first.cancel_on_drop().zip(second.then_apply(|()| ())).then_apply(|_| ()));
    assert_eq!((tied.is_cancelled(), free.is_cancelled()), (true, false));
}
