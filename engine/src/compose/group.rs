//! One handle for many.

use crate::directory::PoolId;
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::raw::cell::{CellRef, Link, Needs, Next, Output, Ties, Work};

/// The values of all the tasks, in the order given. It fails as soon as one of them does.
///
/// The others then go on, unless they are [`cancel_on_drop`](TaskHandle::cancel_on_drop).
/// Cancelling the group, as any group, cancels them all.
///
/// ```
/// # use threadpool_engine::{ThreadPool, all_of};
/// let pool = ThreadPool::builder("io").build()?;
/// let pages = (1..=3).map(|page| pool.submit(move || page * 10)).collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(all_of(pages).get()?, [10, 20, 30]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn all_of<T: Send + 'static>(
    handles: impl IntoIterator<Item = TaskHandle<T>>,
) -> TaskHandle<Vec<T>> {
    group(Vec::from_iter(handles), Until::Failure, |mut handles| {
        // Only done tasks are asked for their outcome, so a failure goes first.
        let failed = handles.iter().position(|handle| handle.cell().has_failed());
        failed.inspect(|failed| handles.swap(0, *failed));
        let mut values = Vec::with_capacity(if failed.is_some() { 0 } else { handles.len() });
        for handle in handles {
            values.push(handle.get()?);
        }
        Ok(values)
    })
}

/// The outcomes of all the tasks, in the order given.
pub fn all_settled<T: Send + 'static>(
    handles: impl IntoIterator<Item = TaskHandle<T>>,
) -> TaskHandle<Vec<Result<T, TaskError>>> {
    group(Vec::from_iter(handles), Until::AllDone, |handles| {
        Ok(handles.into_iter().map(TaskHandle::get).collect())
    })
}

/// The value of the first task to succeed. If all fail, the error of the first one given; if none
/// is given, [`TaskError::Failed`].
///
/// The others go on, unless they are [`cancel_on_drop`](TaskHandle::cancel_on_drop).
pub fn any_of<T: Send + 'static>(
    handles: impl IntoIterator<Item = TaskHandle<T>>,
) -> TaskHandle<T> {
    group(Vec::from_iter(handles), Until::Success, |mut handles| {
        if handles.is_empty() {
            return Err(TaskError::Failed("any_of was given no tasks".into()));
        }
        let winner =
            handles.iter().position(|handle| handle.is_done() && !handle.cell().has_failed());
        handles.swap_remove(winner.unwrap_or(0)).get()
    })
}

impl<T: Send + 'static> TaskHandle<T> {
    /// Both values. It fails as soon as either task does.
    pub fn zip<U: Send + 'static>(self, other: TaskHandle<U>) -> TaskHandle<(T, U)> {
        group((self, other), Until::Failure, |(first, second)| {
            if second.cell().has_failed() && !first.cell().has_failed() {
                second.get().and_then(|second| Ok((first.get()?, second)))
            } else {
                Ok((first.get()?, second.get()?))
            }
        })
    }
}

/// A handle, whatever its type.
trait Member {
    fn link(&mut self, group: &CellRef) -> Link;
    fn pool(&self) -> PoolId;
    fn ties(&self) -> Ties;
    /// Lets go of the waker of an earlier poll, which is users' code.
    fn prepare(&mut self);
}

impl<T> Member for TaskHandle<T> {
    fn link(&mut self, group: &CellRef) -> Link {
        self.output().link(group)
    }

    fn pool(&self) -> PoolId {
        self.cell().pool()
    }

    fn ties(&self) -> Ties {
        self.cell().ties()
    }

    fn prepare(&mut self) {
        self.forget_waker();
    }
}

trait Members: Send + 'static {
    fn each(&mut self) -> impl Iterator<Item = &mut dyn Member>;
    fn cells(&self) -> impl Iterator<Item = CellRef>;
}

impl<T: 'static> Members for Vec<TaskHandle<T>> {
    fn each(&mut self) -> impl Iterator<Item = &mut dyn Member> {
        self.iter_mut().map(|handle| handle as _)
    }

    fn cells(&self) -> impl Iterator<Item = CellRef> {
        self.iter().map(|handle| handle.cell().clone())
    }
}

impl<T: 'static, U: 'static> Members for (TaskHandle<T>, TaskHandle<U>) {
    fn each(&mut self) -> impl Iterator<Item = &mut dyn Member> {
        [&mut self.0 as &mut dyn Member, &mut self.1].into_iter()
    }

    fn cells(&self) -> impl Iterator<Item = CellRef> {
        [self.0.cell().clone(), self.1.cell().clone()].into_iter()
    }
}

/// What ends a group before all of its members are done.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    Failure,
    Success,
    AllDone,
}

impl Until {
    fn is_met(self, failed: bool) -> bool {
        self == if failed { Self::Failure } else { Self::Success }
    }
}

fn group<M: Members, V: Send + 'static>(
    mut members: M,
    until: Until,
    conclude: fn(M) -> Result<V, TaskError>,
) -> TaskHandle<V> {
    members.each().for_each(Member::prepare);
    let pool = members.each().map(|member| member.pool()).find(|pool| *pool != PoolId::NONE);
    let ties = members
        .each()
        .map(|member| member.ties())
        .reduce(|some, other| if some == other { some } else { Ties::PARTS });
    let work = Group { members, until, pending: 0, conclude };
    TaskHandle::new(Output::dependent(
        pool.unwrap_or(PoolId::NONE),
        ties.unwrap_or(Ties::NONE),
        work,
    ))
}

struct Group<M, V> {
    members: M,
    until: Until,
    pending: usize,
    conclude: fn(M) -> Result<V, TaskError>,
}

impl<M: Members, V: Send> Work for Group<M, V> {
    type Value = V;

    fn run(self) -> Result<V, TaskError> {
        (self.conclude)(self.members)
    }

    fn link(&mut self, this: &CellRef) -> Next {
        for member in self.members.each() {
            match member.link(this) {
                Link::Made => self.pending += 1,
                Link::AlreadyDone { failed } if self.until.is_met(failed) => return Next::RunHere,
                Link::AlreadyDone { .. } => {}
            }
        }
        if self.pending == 0 { Next::RunHere } else { Next::Wait }
    }

    fn input_done(&mut self, _: &CellRef, failed: bool) -> Next {
        self.pending -= 1;
        if self.pending == 0 || self.until.is_met(failed) { Next::RunHere } else { Next::Wait }
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.extend(self.members.cells());
    }

    fn needs(&self) -> Needs {
        match self.until {
            Until::AllDone => Needs::All,
            until => Needs::AllOrOne { failed: until == Until::Failure },
        }
    }
}
