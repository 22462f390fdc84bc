//! Scope labels, which name the parts of a program in its profile and its text.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use tilery_ir::Origin;
use tilery_tensor::{Result, SourceLine, ensure};

use crate::library::{blame_outermost, is_in_library, users_line};

/// Each label repeats those around it, so their memory grows with the square of the depth.
const MAX_DEPTH: usize = 1000;
const MAX_LABEL_BYTES: usize = 1 << 20;
/// Further levels for the scopes that Tilery's own functions open.
const LIBRARY_DEPTH: usize = 64;

thread_local! {
    /// The full label of each open scope, outermost first, or the limit that it is beyond.
    static SCOPES: RefCell<Vec<Result<Arc<str>>>> = const { RefCell::new(Vec::new()) };
}

/// Labels everything that `work` asks of any device. Labels nest, joined by `/`.
///
/// Within more than 1,000 scopes, or under a label of more than 1 MiB, every call on a device
/// fails.
pub fn scope<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let _scope = Scope::enter(name);
    work()
}

/// A scope of the current thread that is open until this is dropped.
pub struct Scope {
    depth: usize,
    on_this_thread: PhantomData<*const ()>,
}

impl Scope {
    /// Opens a scope within the current one.
    pub fn enter(name: &str) -> Self {
        SCOPES.with_borrow_mut(|scopes| {
            let label = match scopes.last() {
                None => Ok(name.into()),
                Some(outer) => outer.clone().and_then(|outer| nested(&outer, name, scopes.len())),
            };
            scopes.push(label);
            Self { depth: scopes.len() - 1, on_this_thread: PhantomData }
        })
    }

    /// Like [`enter`](Self::enter), but fails at once if the scope is beyond the limits.
    #[doc(hidden)]
    pub fn try_enter(name: &str) -> Result<Self> {
        let scope = Self::enter(name);
        current_label().map(|_| scope)
    }
}

/// The label of a scope that has `depth` others around it.
fn nested(outer: &str, name: &str, depth: usize) -> Result<Arc<str>> {
    ensure!(depth < MAX_DEPTH || (depth < MAX_DEPTH + LIBRARY_DEPTH && is_in_library()), Limit,
        "scopes are nested more than {MAX_DEPTH} deep";
        "leave each scope before entering the next, as a loop's steps should");
    let len = outer.len() + 1 + name.len();
    ensure!(len <= MAX_LABEL_BYTES, Limit,
        "the label of nested scopes takes {len} bytes, and the limit is {MAX_LABEL_BYTES}";
        "give the scopes shorter names");
    Ok(format!("{outer}/{name}").into())
}

fn current_label() -> Result<Option<Arc<str>>> {
    SCOPES.with_borrow(|scopes| scopes.last().cloned()).transpose()
}

impl Drop for Scope {
    fn drop(&mut self) {
        // At thread exit the labels may be gone already, which is just as good.
        let _ = SCOPES.try_with(|scopes| scopes.borrow_mut().truncate(self.depth));
    }
}

/// A call made now, in the current scope. Fails if that is beyond the limits.
pub(crate) fn origin(operation: &str, line: SourceLine) -> Result<Arc<Origin>> {
    let scope = current_label().map_err(|error| blame_outermost(error).during(operation, &line))?;
    Ok(Arc::new(Origin { operation: operation.to_owned(), line: users_line(line), scope }))
}

/// Runs `work` as if no scope were open.
pub(crate) fn outside_scopes<T>(work: impl FnOnce() -> T) -> T {
    /// Opens the scopes again, even if the work panics.
    struct Suspended(Vec<Result<Arc<str>>>);

    impl Drop for Suspended {
        fn drop(&mut self) {
            SCOPES.set(std::mem::take(&mut self.0));
        }
    }

    let _suspended = Suspended(SCOPES.take());
    work()
}
