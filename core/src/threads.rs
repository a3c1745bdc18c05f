//! The threads that the core starts on request.

#[cfg(not(loom))]
use std::thread;
use std::{sync::Arc, vec::Vec};

#[cfg(loom)]
use loom::thread;
use thread::{JoinHandle, ThreadId};

use crate::sync::{Deadline, Monitor};
use crate::{Error, ErrorKind, Result};

/// Callbacks around the creation of one of rocscope's threads, for tools that intercept thread creation.
///
/// Both run on the creating thread. `()` does nothing.
#[doc(alias = "at_internal_thread_create")]
pub trait ThreadHooks {
    /// Called before the thread with this name is created.
    fn before(&self, _name: &str) {}

    /// Called after the creation has succeeded or failed.
    fn after(&self, _name: &str) {}
}

impl ThreadHooks for () {}

pub(crate) struct ThreadHandle<T> {
    id: ThreadId,
    handle: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> ThreadHandle<T> {
    pub(crate) fn spawn(name: &str, hooks: &dyn ThreadHooks, run: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        hooks.before(name);
        let result = thread::Builder::new().name(name.into()).spawn(run);
        hooks.after(name);
        let handle = result.map_err(|_| Error::new(ErrorKind::OutOfResources, "starting a thread"))?;
        Ok(Self { id: handle.thread().id(), handle: Some(handle) })
    }

    pub(crate) fn is_current(&self) -> bool {
        thread::current().id() == self.id
    }

    /// Returns `None` on the second call, and on the thread itself, where a callback can call it.
    pub(crate) fn join(&mut self) -> Option<Result<T>> {
        let handle = self.handle.take()?;
        if self.is_current() {
            return None;
        }
        Some(handle.join().map_err(|_| Error::new(ErrorKind::Io, "the backend panicked on rocscope's thread")))
    }
}

/// A thread that runs each task at its deadline, and sleeps without a timeout while it has none.
pub(crate) struct Worker<T> {
    queue: Arc<Monitor<Queue<T>>>,
    thread: ThreadHandle<()>,
}

struct Queue<T> {
    /// In the order in which they were first scheduled.
    entries: Vec<Entry<T>>,
    is_closed: bool,
}

struct Entry<T> {
    id: usize,
    deadline: Deadline,
    task: T,
}

impl<T: Send + 'static> Worker<T> {
    pub(crate) fn spawn(name: &str, hooks: &dyn ThreadHooks, run_task: fn(T)) -> Result<Self> {
        let queue = Arc::new(Monitor::new(Queue { entries: Vec::with_capacity(64), is_closed: false }));
        let thread_queue = Arc::clone(&queue);
        let thread = ThreadHandle::spawn(name, hooks, move || {
            while let Some(task) = wait_for_task(&thread_queue) {
                run_task(task);
            }
        })?;
        Ok(Self { queue, thread })
    }

    pub(crate) fn is_current(&self) -> bool {
        self.thread.is_current()
    }

    /// Adds `task`, or changes the deadline of the pending task with this `id`.
    pub(crate) fn schedule_task(&self, id: usize, deadline: Deadline, task: T) {
        let mut queue = self.queue.lock();
        match queue.entries.iter_mut().find(|entry| entry.id == id) {
            Some(entry) if entry.deadline == deadline => return,
            Some(entry) => entry.deadline = deadline,
            None => queue.entries.push(Entry { id, deadline, task }),
        }
        drop(queue);
        self.queue.notify();
    }

    pub(crate) fn cancel_task(&self, id: usize) {
        self.queue.lock().entries.retain(|entry| entry.id != id);
    }
}

/// Returns the first task whose deadline has passed, or `None` when the worker is dropped.
fn wait_for_task<T>(monitor: &Monitor<Queue<T>>) -> Option<T> {
    let mut queue = monitor.lock();
    while !queue.is_closed {
        if let Some(index) = queue.entries.iter().position(|entry| entry.deadline.has_passed()) {
            return Some(queue.entries.remove(index).task);
        }
        let deadline = queue.entries.iter().map(|entry| entry.deadline).min().unwrap_or_default();
        queue = monitor.wait(queue, deadline.get_timeout());
    }
    None
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.queue.lock().is_closed = true;
        self.queue.notify();
        self.thread.join();
    }
}
