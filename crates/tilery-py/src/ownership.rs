//! Which arrays the running Python code may use up.
//!
//! A loop's body, a branch or a jitted function owns the arrays that were made since the call that
//! runs it began. Older ones are its caller's, which it only closes over.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    /// When each call in progress began, outermost first.
    static CALLS: RefCell<Vec<Moment>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Moment(u64);

impl Moment {
    pub fn now() -> Self {
        static TICKS: AtomicU64 = AtomicU64::new(0);
        Self(TICKS.fetch_add(1, Ordering::Relaxed))
    }

    /// Whether an array that was made then belongs to the code that made the current call.
    pub fn is_local(self) -> bool {
        CALLS
            .with_borrow(|calls| calls.iter().nth_back(1).is_none_or(|&enclosing| self > enclosing))
    }
}

/// A call in progress, until this is dropped.
pub struct InCall(());

impl InCall {
    pub fn begin() -> Self {
        CALLS.with_borrow_mut(|calls| calls.push(Moment::now()));
        Self(())
    }
}

impl Drop for InCall {
    fn drop(&mut self) {
        CALLS.with_borrow_mut(Vec::pop);
    }
}
