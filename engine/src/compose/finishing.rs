//! Results in the order in which they come.

use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::help::Waiter;

/// Each task's position among `handles` and its outcome, as the tasks finish. Those that are done
/// already come in the order given. The iterator waits as [`TaskHandle::get`] does.
///
/// ```
/// # use threadpool_engine::{as_completed, promise};
/// let ((slow, first), (quick, second)) = (promise(), promise());
/// let mut results = as_completed([first, second]).map(|(index, outcome)| (index, outcome.unwrap()));
/// quick.complete("quick");
/// assert_eq!(results.next(), Some((1, "quick")));
/// slow.complete("slow");
/// assert_eq!(results.next(), Some((0, "slow")));
/// ```
pub fn as_completed<T, I: IntoIterator<Item = TaskHandle<T>>>(
    handles: I,
) -> impl ExactSizeIterator<Item = (usize, Result<T, TaskError>)> + use<T, I> {
    let mut handles: Vec<_> = handles.into_iter().map(Some).collect();
    handles.iter_mut().flatten().for_each(TaskHandle::forget_waker);
    let mut waiter = Waiter::new(handles.iter().flatten().map(|handle| handle.cell().clone()));
    (0..handles.len()).map(move |_| {
        let index = waiter.next_done();
        (index, handles[index].take().expect("each task is reported once").get())
    })
}
