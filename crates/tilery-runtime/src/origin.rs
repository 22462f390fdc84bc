//! Scope labels, which name the parts of a program in its profile and its text.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use tilery_ir::Origin;
use tilery_tensor::SourceLine;

use crate::library::users_line;

thread_local! {
    /// The full label of each open scope, outermost first.
    static SCOPES: RefCell<Vec<Arc<str>>> = const { RefCell::new(Vec::new()) };
}

/// Labels everything that `work` asks of any device. Labels nest, joined by `/`.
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
            let label =
                scopes.last().map_or_else(|| name.into(), |outer| format!("{outer}/{name}").into());
            scopes.push(label);
            Self { depth: scopes.len() - 1, on_this_thread: PhantomData }
        })
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // At thread exit the labels may be gone already, which is just as good.
        let _ = SCOPES.try_with(|scopes| scopes.borrow_mut().truncate(self.depth));
    }
}

/// A call made now, in the current scope.
pub(crate) fn origin(operation: &str, line: SourceLine) -> Arc<Origin> {
    let scope = SCOPES.with_borrow(|scopes| scopes.last().cloned());
    Arc::new(Origin { operation: operation.to_owned(), line: users_line(line), scope })
}
