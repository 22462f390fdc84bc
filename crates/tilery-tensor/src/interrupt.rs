//! Stopping long work from outside, as Ctrl-C does.
//!
//! Whoever starts work gives its thread an [`Interrupt`], and long loops call [`check_interrupt`].
//! Code that can't return an error, such as a sort's comparison, calls [`stop_point`] instead,
//! which unwinds to the enclosing [`stoppable`].
//!
//! An interrupt is user code, so neither may be reached while a device's state is locked.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::{Error, Result, error};

/// Fails if the work should stop.
pub type Interrupt = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// How often a thread asks its interrupts.
pub const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Enough to hide the cost of reading the clock.
const STEPS_BETWEEN_CHECKS: usize = 1 << 14;

thread_local! {
    static INTERRUPTS: RefCell<Vec<Interrupt>> = const { RefCell::new(Vec::new()) };
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    static IS_STOPPABLE: Cell<bool> = const { Cell::new(false) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

/// Fails if this thread's work should stop. It costs one reading of the clock.
///
/// Pass the error on: a signal is reported only once.
pub fn check_interrupt() -> Result<()> {
    let is_watched = INTERRUPTS.try_with(|all| !all.borrow().is_empty()).unwrap_or(false);
    if !is_watched || LAST_POLL.get().is_some_and(|last| last.elapsed() < POLL_INTERVAL) {
        return Ok(());
    }
    // An interrupt may itself use Tilery, which must not ask it again.
    let interrupts = INTERRUPTS.with_borrow(Vec::clone);
    Interrupts::default().apply(|| interrupts.iter().try_for_each(|interrupt| interrupt()))?;
    LAST_POLL.set(Some(Instant::now()));
    Ok(())
}

/// Waits for the outcome of another thread's work, unless this one is interrupted first.
pub fn wait_for<T>(outcome: &Receiver<Result<T>>) -> Result<T> {
    loop {
        match outcome.recv_timeout(POLL_INTERVAL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => check_interrupt()?,
            // Whoever joins that thread passes its panic on.
            Err(RecvTimeoutError::Disconnected) => return Err(error!(Device, "the work panicked")),
        }
    }
}

/// Runs `work` with one more interrupt for [`check_interrupt`] to ask.
pub fn with_interrupt<T>(interrupt: Option<&Interrupt>, work: impl FnOnce() -> T) -> T {
    let add = |all: &RefCell<Vec<Interrupt>>| {
        let mut all = all.borrow_mut();
        let new = interrupt.filter(|new| !all.iter().any(|known| Arc::ptr_eq(known, new)))?;
        all.push(new.clone());
        Some(())
    };
    let added = INTERRUPTS.try_with(add).unwrap_or(None);
    let _remove = added.map(|()| OnExit(|| drop(INTERRUPTS.with_borrow_mut(Vec::pop))));
    work()
}

/// Runs `work`, which any [`stop_point`] within it may abandon with the interrupt's error.
///
/// So `work` must change nothing that outlives it, and must call no user code.
pub fn stoppable<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = IS_STOPPABLE.replace(cfg!(panic = "unwind"));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_STOPPABLE.set(outer);
    outcome.unwrap_or_else(|payload| match payload.downcast::<Stopped>() {
        Ok(stopped) => Err(stopped.0),
        Err(panic) => resume_unwind(panic),
    })
}

/// Counts `steps` of a few nanoseconds each, and leaves the enclosing [`stoppable`] if the work
/// should stop. Outside one, it does nothing.
#[inline]
pub fn stop_point(steps: usize) {
    let total = STEPS.get().saturating_add(steps);
    STEPS.set(total);
    if total >= STEPS_BETWEEN_CHECKS {
        stop_if_interrupted();
    }
}

#[cold]
fn stop_if_interrupted() {
    STEPS.set(0);
    if IS_STOPPABLE.get()
        && let Err(error) = check_interrupt()
    {
        // Unlike `panic!`, this prints nothing.
        resume_unwind(Box::new(Stopped(error)));
    }
}

struct Stopped(Error);

/// What one thread's work heeds, for the threads that it shares that work with.
#[derive(Clone, Default)]
pub struct Interrupts {
    all: Vec<Interrupt>,
    is_stoppable: bool,
}

impl Interrupts {
    /// Those of this thread.
    pub fn current() -> Self {
        Self { all: INTERRUPTS.with_borrow(Vec::clone), is_stoppable: IS_STOPPABLE.get() }
    }

    /// Runs `work` with these in place of the thread's own.
    pub fn apply<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut own = INTERRUPTS.replace(self.all.clone());
        let was_stoppable = IS_STOPPABLE.replace(self.is_stoppable);
        let _restore = OnExit(|| {
            INTERRUPTS.replace(std::mem::take(&mut own));
            IS_STOPPABLE.set(was_stoppable);
        });
        work()
    }
}

/// Runs even if the work unwinds.
struct OnExit<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn always() -> Interrupt {
        Arc::new(|| Err(error!(Interrupted, "enough")))
    }

    fn endless() -> Result<()> {
        loop {
            stop_point(1);
        }
    }

    #[test]
    fn an_outer_interrupt_is_asked_until_its_work_ends() {
        let never: Interrupt = Arc::new(|| Ok(()));
        let nested =
            with_interrupt(Some(&always()), || with_interrupt(Some(&never), check_interrupt));
        assert_eq!(nested.unwrap_err().kind(), ErrorKind::Interrupted);
        assert!(with_interrupt(Some(&never), check_interrupt).is_ok());
    }

    #[test]
    fn a_stop_point_acts_only_within_stoppable_work() {
        with_interrupt(Some(&always()), || {
            assert_eq!(stoppable(endless).unwrap_err().message(), "enough");
            assert!(catch_unwind(|| stop_point(usize::MAX)).is_ok());
        });
    }

    #[test]
    fn shared_work_stops_on_another_thread() {
        let share = || {
            let interrupts = Interrupts::current();
            let helper = std::thread::spawn(move || interrupts.apply(endless));
            helper.join().unwrap_or_else(|payload| resume_unwind(payload))
        };
        let outcome = with_interrupt(Some(&always()), || stoppable(share));
        assert_eq!(outcome.unwrap_err().message(), "enough");
    }

    #[test]
    fn a_panic_stays_a_panic() {
        assert!(catch_unwind(|| stoppable::<()>(|| panic!("a bug"))).is_err());
    }
}
