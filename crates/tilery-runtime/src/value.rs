//! The handle behind every array, host array and loop index.

use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockWriteGuard, Weak};

use tilery_ir::global::GlobalOp;
use tilery_ir::{ValueId, ValueType};
use tilery_machine::{Held, StorageRef};
use tilery_tensor::{Number, Result, Tensor, error};

use crate::Device;
use crate::exec::Shards;
use crate::locks::DeviceState;
use crate::trace::{TraceId, record_free};

/// An immutable value of any type and place. Clones share it.
#[derive(Clone)]
pub struct Value(Arc<Inner>);

pub(crate) struct WeakValue(Weak<Inner>);

struct Inner {
    device: Device,
    ty: ValueType,
    contents: Contents,
}

pub(crate) enum Contents {
    /// Stands for a value of a graph that is being traced.
    Traced(TraceId, ValueId),
    /// Takes no tile memory: host data, a scalar, or anything on the mirror.
    Plain(Tensor),
    /// On the tiles, with a claim on their memory. The shards only change once it is given up.
    Resident(RwLock<Shards>, StorageRef),
    /// A global array, with the value that holds its data.
    Carried(Value),
}

impl Value {
    pub(crate) fn new(device: &Device, ty: ValueType, contents: Contents) -> Self {
        Self(Arc::new(Inner { device: device.clone(), ty, contents }))
    }

    /// Data on the host.
    pub fn host(device: &Device, data: Tensor) -> Self {
        Self::new(device, ValueType::host(data.ty().clone()), Contents::Plain(data))
    }

    /// A 0-d tensor as a scalar that every tile knows.
    pub fn everywhere(device: &Device, scalar: Tensor) -> Self {
        Self::new(device, ValueType::everywhere(scalar.dtype()), Contents::Plain(scalar))
    }

    /// A result of the mirror. `data` is that of the carrier.
    pub(crate) fn mirrored(device: &Device, ty: &ValueType, data: Tensor) -> Self {
        Self::new(device, ty.carrier().clone(), Contents::Plain(data)).carrying(ty)
    }

    /// A result of the executor. The value takes over the claim.
    pub(crate) fn computed(
        device: &Device,
        state: &mut DeviceState,
        ty: ValueType,
        data: Shards,
        claim: StorageRef,
    ) -> Self {
        let value = Self::new(device, ty, Contents::Resident(data.into(), claim));
        state.arrays.insert(value.address(), WeakValue(Arc::downgrade(&value.0)));
        value
    }

    /// The same data as a value of type `ty`, which has the same carrier. It costs nothing, and
    /// only a traced value needs a node for it.
    #[must_use]
    pub fn reinterpreted(&self, op: GlobalOp, ty: ValueType) -> Self {
        match self.0.contents {
            _ if ty == *self.ty() => self.clone(),
            Contents::Traced(trace, id) if let Some(id) = record_free(trace, id, op, &ty) => {
                Self::new(self.device(), ty, Contents::Traced(trace, id))
            }
            _ => self.carrier().clone().carrying(&ty),
        }
    }

    /// The value of type `ty` whose carrier this is.
    pub(crate) fn carrying(self, ty: &ValueType) -> Self {
        match ty.form() {
            Some(_) => Self::new(&self.device().clone(), ty.clone(), Contents::Carried(self)),
            None => self,
        }
    }

    /// The value that holds a global array's data. Any other value, or a traced one, is its own.
    pub fn carrier(&self) -> &Self {
        if let Contents::Carried(carrier) = &self.0.contents { carrier } else { self }
    }

    /// The device that made it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its dtype, shape and place.
    pub fn ty(&self) -> &ValueType {
        &self.0.ty
    }

    /// Whether it only stands for a value of a program that is being compiled.
    pub fn is_traced(&self) -> bool {
        matches!(self.carrier().0.contents, Contents::Traced(..))
    }

    /// The carrier's data, without charging for a transfer. Fails if the value is traced.
    pub fn peek(&self) -> Result<Tensor> {
        match &self.0.contents {
            Contents::Plain(data) => Ok(data.clone()),
            Contents::Resident(..) => self.shards()?.to_tensor(self.ty().whole()),
            Contents::Carried(carrier) => carrier.peek(),
            Contents::Traced(..) if self.ty().is_weak() => Err(error!(Trace,
                "{} is a traced number, so it has no data to read or branch on", self.ty();
                "if it sets a shape or a branch, make it static (static_argnames, in Python); \
                 otherwise branch with cond, while_loop or select")),
            Contents::Traced(..) => Err(error!(Trace,
                "{} is traced, so it has no data to read or branch on", self.ty();
                "compute on it with ops, and branch with cond, while_loop or select; \
                 to read it, return it from the compiled function")),
        }
    }

    /// Like [`peek`](Self::peek), but without the middle shards of an array so large that printing
    /// would leave them out anyway.
    pub fn preview(&self) -> Result<Tensor> {
        const AT_EACH_END: usize = 8;
        let (shard, count) = (self.ty().shard(), self.ty().shard_count());
        match &self.0.contents {
            Contents::Resident(..) if count > 2 * AT_EACH_END && shard.size() >= 64 => {
                let ends = (0..AT_EACH_END).chain(count - AT_EACH_END..count).collect();
                self.shards()?.select(&ends).to_tensor(&shard.stacked(2 * AT_EACH_END)?)
            }
            _ => self.peek(),
        }
    }

    /// The first element, of a value that has one. Fails if the value is traced.
    pub(crate) fn number(&self) -> Result<Number> {
        self.peek()?.number(0).ok_or_else(|| error!(Shape, "{} is empty", self.ty()))
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.0.contents
    }

    /// The data as the executor takes it. Fails if the value is traced.
    pub(crate) fn shards(&self) -> Result<Shards> {
        match &self.carrier().0.contents {
            Contents::Resident(shards, _) => {
                Ok(shards.read().unwrap_or_else(PoisonError::into_inner).clone())
            }
            _ => Ok(Shards::whole(&self.peek()?)),
        }
    }

    /// The shards, to take away from a value that has been given up.
    pub(crate) fn lock_shards(&self) -> Option<RwLockWriteGuard<'_, Shards>> {
        let Contents::Resident(shards, _) = &self.0.contents else { return None };
        shards.write().ok()
    }

    /// Whether no other handle stands for it.
    pub(crate) fn is_sole(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// The claim, which is given up if the caller has handed over the only handle.
    pub(crate) fn held(&self, handed_over: bool) -> Held<'_> {
        static NOWHERE: LazyLock<StorageRef> = LazyLock::new(StorageRef::default);
        let given_up = handed_over && self.is_sole();
        match &self.0.contents {
            Contents::Resident(_, storage) => Held { storage, given_up },
            Contents::Carried(carrier) => carrier.held(given_up),
            _ => Held { storage: &NOWHERE, given_up },
        }
    }

    /// The same for all clones, and different from that of any other live value.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl WeakValue {
    /// The result must not be dropped while the state is open.
    pub fn upgrade(&self) -> Option<Value> {
        self.0.upgrade().map(Value)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Contents::Resident(_, claim) = &self.contents
            && let Ok(mut state) = self.device.0.locks.try_state()
        {
            state.machine.release(claim);
            state.arrays.remove(&std::ptr::from_ref(self).addr());
        }
    }
}

/// Prints the type, and abbreviated values if there are any.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.preview() {
            Ok(data) => write!(f, "{}\n{data}", self.ty()),
            Err(_) if self.is_traced() => write!(f, "{} (traced)", self.ty()),
            Err(_) => write!(f, "{}", self.ty()),
        }
    }
}
