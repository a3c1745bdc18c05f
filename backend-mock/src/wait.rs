//! Blocking until a stream is readable.

use core::time::Duration;
use std::sync::PoisonError;

use rocscope_core::Result;
use rocscope_core::backend::Wait;

use crate::mock::State;
use crate::{Method, Mock};

impl Mock {
    pub(crate) fn notify_waiters(&self, state: &mut State) {
        let readable = state.is_readable();
        if state.waiters.count > 0 && (readable || state.waiters.is_woken) {
            self.shared.changed.notify_all();
        }
        #[cfg(unix)]
        if let Some((reader, writer)) = self.shared.pipe.get()
            && readable != state.waiters.is_pipe_readable
        {
            use std::io::{Read, Write};
            let result = if readable { (&*writer).write_all(&[1]) } else { (&*reader).read_exact(&mut [0]) };
            state.waiters.is_pipe_readable ^= result.is_ok();
        }
    }
}

/// The timeout is real time, and the virtual clock does not advance during it.
impl Wait for Mock {
    fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        self.handle_call(Method::Wait.create_log_entry(), |_| Ok(()))?;
        let is_idle = |state: &mut State| !state.is_readable() && !state.waiters.is_woken;
        let mut state = self.lock();
        state.waiters.count += 1;
        let changed = &self.shared.changed;
        let mut state = match timeout {
            Some(timeout) => {
                changed.wait_timeout_while(state, timeout, is_idle).unwrap_or_else(PoisonError::into_inner).0
            }
            None => changed.wait_while(state, is_idle).unwrap_or_else(PoisonError::into_inner),
        };
        state.waiters.count -= 1;
        state.waiters.is_woken = false;
        Ok(())
    }

    fn wake(&self) {
        self.modify_state(|state| state.waiters.is_woken = true);
    }
}

/// A descriptor that is readable while a read would find bytes. Poll it, and do not read it.
///
/// It is created on first use, which panics if the process has no descriptors left.
#[cfg(unix)]
impl std::os::fd::AsFd for Mock {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        let (reader, _) = self.shared.pipe.get_or_init(|| std::io::pipe().expect("creating the mock's pipe failed"));
        self.modify_state(|_| ());
        reader.as_fd()
    }
}
