//! Random layouts, and a harness that holds every way of running to one `ndarray` answer.

use proptest::prelude::*;
use tilery::Element;
use tilery::prelude::*;

use crate::ways::counting;

/// Where an operand starts. Its rank need not be known yet.
#[derive(Clone, Debug)]
pub enum Start {
    Host,
    Planned,
    /// The size of each mesh axis with the array axis that it splits, if that exists.
    Mesh {
        axes: Vec<(usize, usize)>,
        reversed: bool,
    },
}

pub fn starts() -> impl Strategy<Value = Start> {
    let axes = prop::collection::vec((1..4usize, 0..4usize), 0..4);
    let mesh = (axes, any::<bool>()).prop_map(|(axes, reversed)| Start::Mesh { axes, reversed });
    prop_oneof![1 => Just(Start::Host), 2 => Just(Start::Planned), 4 => mesh]
}

pub fn shapes(ranks: std::ops::Range<usize>) -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![1 => Just(0), 30 => 1..8usize], ranks)
}

/// Small numbers of both signs, in no order and with ties.
pub fn mixed(shape: &[usize]) -> ArrayD<i32> {
    counting(shape).mapv(|n| (n * 7919 + 5) % 23 - 11)
}

impl Start {
    pub fn layout(&self, rank: usize) -> Option<Layout> {
        let Self::Mesh { axes, reversed } = self else { return None };
        let count: usize = axes.iter().map(|axis| axis.0).product();
        let tiles = (0..count).map(|it| if *reversed { 29 - it } else { it });
        let mesh =
            Mesh::new(tiles, axes.iter().zip(["x", "y", "z"]).map(|(it, name)| (name, it.0)));
        let splitting = |axis| axes.iter().zip(["x", "y", "z"]).filter(move |(it, _)| it.1 == axis);
        let spec = (0..rank).map(|axis| splitting(axis).map(|it| it.1).rev().collect::<Vec<_>>());
        Some(Layout::new(&mesh.unwrap(), spec).unwrap())
    }

    pub fn place<T: Element>(&self, device: &Device, data: &ArrayD<T>) -> Result<GlobalArray> {
        match self {
            Self::Host => data.into_global(device),
            _ => shard(device, data, self.layout(data.ndim()).as_ref()),
        }
    }
}

/// Syncs and launches are nearly free on it, so the planner splits even these small arrays.
pub fn eager_to_split() -> Spec {
    let text = "tiles = 15\nchips = 2\nsync_cycles = 1\nlaunch_cycles = 1\ncopy_bytes = 1\n\
        exchange_bytes = 1000\nlink_seconds = 1e-12\nlink_bytes_per_second = 1e15";
    Spec::from_toml(text).unwrap()
}

#[track_caller]
pub fn gives(expected: impl IntoTensor, body: impl Fn(&Device) -> Result<GlobalArray>) {
    gives_on(eager_to_split(), expected, body);
}

/// Checks the mirror, the eager device and a compiled program. The last two must agree on the
/// layout, though it may start at another tile.
#[track_caller]
pub fn gives_on(
    spec: Spec,
    expected: impl IntoTensor,
    body: impl Fn(&Device) -> Result<GlobalArray>,
) {
    let expected = expected.into_tensor().unwrap();
    assert_eq!(body(&Device::host(spec.clone())).unwrap().to_tensor().unwrap(), expected, "mirror");
    let device = Device::builder(spec).threads(1).build().unwrap();
    let eager = body(&device).unwrap();
    assert_eq!(eager.to_tensor().unwrap(), expected, "eager: {eager}");
    let split = |it: Layout| it.starting_at(0, device.spec().tiles_per_chip());
    let layout = eager.layout().map(split);
    drop(eager);
    let compiled = device.compile(|device, ()| body(device), ()).unwrap().run(()).unwrap();
    assert_eq!(compiled.to_tensor().unwrap(), expected, "compiled");
    assert_eq!(compiled.layout().map(split), layout);
    drop(compiled);
    assert!(device.memory_used().iter().all(|&bytes| bytes == 0), "memory leaked");
}
