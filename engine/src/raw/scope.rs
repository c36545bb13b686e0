//! Lets tasks borrow, by not returning until they are done.
//!
//! Every borrowing cell is listed here before anything can run it, and none can be aborted or
//! detached. The list is a local of [`Scope::enter`], so it cannot be forgotten, and `enter` waits
//! for all of it even if the body panics.

use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::Arc;

use super::cell::{self, Call, CellRef, Output};
use crate::block;
use crate::error::{Panic, TaskError};
use crate::shared::Shared;
use crate::sync::{Deadline, Mutex};
use crate::unwind::{catch, log_unseen};

/// Starts tasks that borrow from the stack. See [`PoolHandle::scope`](crate::PoolHandle::scope).
pub struct Scope<'scope, 'env: 'scope> {
    pub(crate) pool: &'env Arc<Shared>,
    list: Mutex<List>,
    /// Neither lifetime may shrink, or a task could borrow what dies before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

#[derive(Default)]
struct List {
    tasks: Vec<Listed>,
    /// The first panic of a task with no other handle.
    panic: Option<Panic>,
}

enum Listed {
    Owned(Output<()>),
    /// Someone else has the output.
    Watched(CellRef),
}

impl Listed {
    fn with_cell<R>(&self, visit: impl FnOnce(&CellRef) -> R) -> R {
        match self {
            Self::Owned(output) => visit(&output.cell()),
            Self::Watched(cell) => visit(cell),
        }
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    pub(crate) fn enter<R>(
        pool: &'env Arc<Shared>,
        body: impl for<'s> FnOnce(&'s Scope<'s, 'env>) -> R,
    ) -> R {
        let scope = Scope { pool, list: Mutex::default(), lifetimes: PhantomData };
        let result = catch(|| body(&scope));
        // A task lists its children before it is done, so an empty list stays empty.
        loop {
            let tasks = std::mem::take(&mut scope.list.lock().tasks);
            if tasks.is_empty() {
                break;
            }
            tasks.iter().for_each(|task| task.with_cell(|cell| pool.help_with(cell)));
            for task in tasks {
                task.with_cell(|cell| block::until_done(cell, Deadline::NEVER));
                scope.strike_off(task);
            }
        }
        let of_a_task = scope.list.lock().panic.take();
        match (result, of_a_task) {
            (Ok(value), None) => value,
            (Ok(_), Some(panic)) => resume_unwind(panic.into_payload()),
            (Err(panic), other) => {
                other.into_iter().for_each(|other| log_unseen("a task", other));
                resume_unwind(panic.into_payload())
            }
        }
    }

    /// A task whose panic goes to the scope. If it never gets a place, the scope's owner runs it.
    #[inline]
    pub(crate) fn task(&'scope self, work: impl FnOnce() + Send + 'scope, placed: bool) -> CellRef {
        // SAFETY: it is listed, so it is done before `'scope` ends.
        let (cell, output) = unsafe { cell::borrowing(self.pool.id, Call(work), placed) };
        self.add(Listed::Owned(output));
        cell
    }

    /// A task with an outcome of its own, and no place yet.
    pub(crate) fn task_with_output<T: Send + 'scope>(
        &'scope self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> (CellRef, Output<T>) {
        // SAFETY: it is listed, so it is done before `'scope` ends.
        let (cell, output) = unsafe { cell::borrowing(self.pool.id, Call(work), false) };
        self.add(Listed::Watched(cell.clone()));
        (cell, output)
    }

    #[inline]
    fn add(&self, task: Listed) {
        let mut list = self.list.lock();
        let tasks = &mut list.tasks;
        tasks.push(task);
        if tasks.len() == tasks.capacity() {
            // The list follows the tasks that are unfinished, not all that there have been.
            let done: Vec<_> =
                tasks.extract_if(.., |task| task.with_cell(CellRef::is_done)).collect();
            tasks.reserve(tasks.len().max(64));
            drop(list);
            done.into_iter().for_each(|task| self.strike_off(task));
        }
    }

    fn strike_off(&self, task: Listed) {
        if let Listed::Owned(mut output) = task
            && let Some(Err(TaskError::Panicked(panic))) = output.take()
        {
            let mut list = self.list.lock();
            if list.panic.is_none() {
                list.panic = Some(panic);
            } else {
                drop(list);
                log_unseen("a task", panic);
            }
        }
    }
}
