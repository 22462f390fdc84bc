//! Checks of a user's function: in every way, against a reference, and on any placement.

use std::cell::RefCell;

use tilery_compare::Tolerance;
use tilery_ir::{IntoTiles, Spec, Tiles, ValueType};
use tilery_runtime::{
    Arguments, Arrays, Collected, Device, DeviceBuilder, Purpose, TreeDef, Value,
};
use tilery_tensor::{DType, ErrorKind, IntoTensor, Result, SourceLine, Tensor, ensure, error};

use crate::divergence;
use crate::lockstep::Lockstep;
use crate::snapshot::{Pair, Snapshot};
use crate::way::{Function, Subject, Way};

/// Runs `function` on the mirror, eagerly, compiled, on 1, 2 and 7 threads, and with its vertices
/// in shuffled order. See [`Checks::mirrors`].
///
/// ```
/// # use tilery::prelude::*;
/// # use tilery_check::assert_mirrors;
/// fn softened(device: &Device, data: &HostArray) -> Result<TileShardedArray> {
///     device.tile_map(Op::Tanh, device.tile_put_sharded(data, [4, 0])?)
/// }
///
/// assert_mirrors(softened, array![[0.5f32, 1.0], [2.0, -3.0]]);
/// ```
///
/// # Panics
/// If the function fails, if two ways differ, or if tile memory leaks.
#[track_caller]
pub fn assert_mirrors<A: Arguments, R: Arrays>(
    function: impl Fn(&Device, &A::Traced) -> Result<R>,
    inputs: A,
) {
    if let Err(error) = Checks::new().mirrors(function, inputs) {
        panic!("{error}");
    }
}

/// The checks, with their options. Each returns an error, which suits `?` in a property test.
///
/// A function and its inputs are those of `Device::compile`. Every run has a new device, to which
/// the inputs are copied, so the function must use no other array.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Checks {
    spec: Option<Spec>,
    threads: Option<Vec<usize>>,
    tolerance: Option<Tolerance>,
    prepare: Option<fn(DeviceBuilder) -> DeviceBuilder>,
}

impl Checks {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the device. The default is that of the first input on tiles, or else an Mk2.
    pub fn spec(self, spec: Spec) -> Self {
        Self { spec: Some(spec), ..self }
    }

    /// Sets the thread counts to try besides 1. The default is 2 and 7.
    pub fn threads(self, threads: impl IntoIterator<Item = usize>) -> Self {
        Self { threads: Some(threads.into_iter().collect()), ..self }
    }

    /// Sets how near results must be where rounding may differ.
    ///
    /// The default, both absolute and relative, is 1e-10 for `f64`, 1e-4 for `f32`, 1e-2 for `f16`,
    /// 5e-2 for `bf16` and 0 for the other dtypes. NaN matches NaN.
    pub fn tolerance(self, tolerance: Tolerance) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Fails if the function does, if two ways of running it differ, or if tile memory leaks.
    ///
    /// The device must give the same bits in every way. Each op must be within the op table's
    /// bound of the mirror. The mirror's results must be the same bits too, or within the
    /// [`tolerance`](Self::tolerance) if some op rounded differently. Results that depend on a
    /// clock aren't compared. The error names the first op that diverges and its line, the tile,
    /// the element and both values.
    #[track_caller]
    pub fn mirrors<A: Arguments, R: Arrays>(
        &self,
        function: impl Fn(&Device, &A::Traced) -> Result<R>,
        inputs: A,
    ) -> Result<()> {
        let (arguments, layout) = flatten(inputs)?;
        let function =
            |device: &Device, values| values_of(function(device, &layout.rebuild(values)));
        self.mirrors_untyped(&function, &arguments, &SourceLine::caller())
    }

    /// [`mirrors`](Self::mirrors), and the function's one result must match `reference(inputs)`.
    ///
    /// Elements are compared in row-major order, so the reference needn't have a tile axis.
    #[track_caller]
    pub fn matches_reference<A: Arguments + Clone, R: Arrays, T: IntoTensor>(
        &self,
        function: impl Fn(&Device, &A::Traced) -> Result<R>,
        reference: impl FnOnce(A) -> T,
        inputs: A,
    ) -> Result<()> {
        let expected = reference(inputs.clone()).into_tensor()?;
        let (arguments, layout) = flatten(inputs)?;
        let function =
            |device: &Device, values| values_of(function(device, &layout.rebuild(values)));
        self.matches_untyped(&function, &[expected], &arguments, &SourceLine::caller())
    }

    /// Fails unless the function's results are the same whichever tiles it is given.
    ///
    /// For each of `tile_counts` it gets tiles that ascend, descend, lie far apart, come in pairs
    /// and are all one. Those must give the same bits. Two counts must give the same elements in
    /// row-major order, within the [`tolerance`](Self::tolerance).
    #[track_caller]
    pub fn same_on_any_placement<A: Arguments, R: Arrays>(
        &self,
        function: impl Fn(&Device, &Tiles, &A::Traced) -> Result<R>,
        tile_counts: impl IntoIterator<Item = usize>,
        inputs: A,
    ) -> Result<()> {
        let (arguments, layout) = flatten(inputs)?;
        let function = |device: &Device, tiles: &Tiles, values| {
            values_of(function(device, tiles, &layout.rebuild(values)))
        };
        let counts: Vec<_> = tile_counts.into_iter().collect();
        self.placements_untyped(function, &counts, &arguments, &SourceLine::caller())
    }
}

/// The same checks on untyped values, each with whether it is donated, for the Python package.
#[doc(hidden)]
impl Checks {
    pub fn prepare(self, prepare: fn(DeviceBuilder) -> DeviceBuilder) -> Self {
        Self { prepare: Some(prepare), ..self }
    }

    pub fn mirrors_untyped(
        &self,
        function: Function,
        arguments: &[(Value, bool)],
        line: &SourceLine,
    ) -> Result<()> {
        let subject = Subject { function, arguments: &snapshots(arguments)?, line };
        self.agreed_results(&self.spec_for(arguments), subject).map(drop)
    }

    pub fn matches_untyped(
        &self,
        function: Function,
        expected: &[Tensor],
        arguments: &[(Value, bool)],
        line: &SourceLine,
    ) -> Result<()> {
        let subject = Subject { function, arguments: &snapshots(arguments)?, line };
        let results = self.agreed_results(&self.spec_for(arguments), subject)?;
        let expected: Vec<_> = expected.iter().map(on_host).collect();
        each_result(("on the device", &results), ("in the reference", &expected), |_, pair| {
            self.same_elements(pair)
        })
    }

    pub fn placements_untyped(
        &self,
        function: impl Fn(&Device, &Tiles, Vec<Value>) -> Result<Vec<Value>>,
        counts: &[usize],
        arguments: &[(Value, bool)],
        line: &SourceLine,
    ) -> Result<()> {
        ensure!(!counts.is_empty(), Argument, "there are no tile counts"; "give at least one");
        let (spec, arguments) = (self.spec_for(arguments), &snapshots(arguments)?);
        // Crowded placements are there to test the indexing, whether or not they would fit.
        let way = self.prepared(Way::eager(&spec, 1)).with(|builder| builder.allow_overflow(true));
        let run = |tiles: &Tiles| {
            let function = |device: &Device, values| function(device, tiles, values);
            let name = format!("on tiles {tiles}");
            let outcome = way.succeed(Subject { function: &function, arguments, line });
            outcome.map_err(|error| error.context(&name)).map(|run| (name, run.results))
        };
        let mut first = None;
        for &count in counts {
            let [plain, others @ ..] = placements(&spec, count)?;
            let (name, results) = run(&plain)?;
            for (other, actual) in others.iter().map(run).collect::<Result<Vec<_>>>()? {
                each_result((&other, &actual), (&name, &results), |_, pair| pair.identical())?;
            }
            let (first, expected) = first.get_or_insert_with(|| (name.clone(), results.clone()));
            each_result((&name, &results), (first, expected), |_, pair| self.same_elements(pair))?;
        }
        Ok(())
    }
}

impl Checks {
    fn spec_for(&self, arguments: &[(Value, bool)]) -> Spec {
        let on_tiles = arguments.iter().find(|(value, _)| value.ty().carrier().tiles().is_some());
        let spec = self.spec.as_ref().or(on_tiles.map(|(value, _)| value.device().spec()));
        spec.cloned().unwrap_or_else(Spec::mk2)
    }

    fn prepared(&self, way: Way) -> Way {
        way.with(self.prepare.unwrap_or(std::convert::identity))
    }

    fn tolerance_for(&self, dtype: DType) -> Tolerance {
        self.tolerance.unwrap_or(Tolerance::for_reordered(dtype))
    }

    fn same_elements(&self, Pair { actual, reference: (name, reference) }: Pair) -> Result<()> {
        let data = &reference.data;
        let reshaped = on_host(&data.reshape(actual.1.data.shape()).unwrap_or(data.clone()));
        Pair { actual, reference: (name, &reshaped) }.within(self.tolerance_for(data.dtype()))
    }

    /// The results that every way gives.
    fn agreed_results(&self, spec: &Spec, subject: Subject) -> Result<Vec<Snapshot>> {
        let (lockstep, timings) = (Lockstep::new(spec), RefCell::new(Vec::new()));
        let function = |device: &Device, arguments| {
            let results = (subject.function)(device, arguments)?;
            timings.replace(results.iter().map(|result| lockstep.is_timing(result)).collect());
            Ok(results)
        };
        let baseline = self.prepared(Way::eager(spec, 1));
        let watched = baseline.clone().with(|builder| builder.watch(lockstep.watcher()));
        let outcome = watched.succeed(Subject { function: &function, ..subject });
        lockstep.verdict()?;
        let (expected, timings) = (outcome?.results, timings.take());

        let threads = self.threads.as_deref().unwrap_or(&[2, 7]).iter();
        let eager = threads.map(|&threads| self.prepared(Way::eager(spec, threads)));
        let compiled = [baseline.clone()].into_iter().chain(eager.clone()).map(Way::compiled);
        let ways = [baseline.clone().shuffled(0)].into_iter().chain(eager).chain(compiled);
        let mirror = (self.prepared(Way::mirror(spec)), lockstep.was_exact());
        for (way, exact) in [mirror].into_iter().chain(ways.map(|way| (way, true))) {
            let actual = way.succeed(subject).map_err(|error| match error.kind() {
                ErrorKind::Interrupted | ErrorKind::Check => error,
                _ => error.context(format_args!("it fails only {}", way.name)),
            })?;
            let agree = |position: usize, pair: Pair| match (timings[position], exact) {
                (true, _) => Ok(()),
                (_, true) => pair.identical(),
                (_, false) => pair.within(self.tolerance_for(pair.actual.1.data.dtype())),
            };
            each_result((&way.name, &actual.results), (&baseline.name, &expected), agree).map_err(
                |error| match exact {
                    true => divergence::first(subject, &baseline, &way).unwrap_or(error),
                    false => error.with_remedy(
                        "each op is near the mirror's, so rounding may have added up: \
                         if that is expected, give a tolerance",
                    ),
                },
            )?;
        }
        Ok(expected)
    }
}

/// Compares two named lists of results, position by position.
pub(crate) fn each_result(
    (here, actual): (&str, &[Snapshot]),
    (there, reference): (&str, &[Snapshot]),
    agree: impl Fn(usize, Pair) -> Result<()>,
) -> Result<()> {
    ensure!(
        actual.len() == reference.len(),
        Check,
        "there are {} results {here}, but {} {there}",
        actual.len(),
        reference.len()
    );
    actual.iter().zip(reference).enumerate().try_for_each(|(position, (actual, reference))| {
        agree(position, Pair { actual: (here, actual), reference: (there, reference) })
            .map_err(|error| error.context(format_args!("result {position} differs")))
    })
}

fn placements(spec: &Spec, count: usize) -> Result<[Tiles; 5]> {
    let tiles = spec.num_tiles();
    ensure!((1..=tiles).contains(&count), Tiles, "{count} tiles don't suit a device of {tiles}";
        "give tile counts from 1 to {tiles}");
    let stride = tiles / count;
    // The odd shards first, so that neighbours lie far apart.
    let apart = (0..count).map(|shard| (shard / 2 + (1 - shard % 2) * (count / 2)) * stride);
    Ok([
        (0..count).into_tiles()?,
        (tiles - count..tiles).rev().into_tiles()?,
        apart.into_tiles()?,
        (0..count).map(|shard| shard / 2).into_tiles()?,
        std::iter::repeat_n(tiles / 2, count).into_tiles()?,
    ])
}

fn on_host(data: &Tensor) -> Snapshot {
    Snapshot { ty: ValueType::host(data.ty().clone()), data: data.clone() }
}

fn flatten(inputs: impl Arguments) -> Result<(Vec<(Value, bool)>, TreeDef)> {
    let holder = Device::host(Spec::mk2());
    let collected = Collected::of(&holder, inputs)?;
    let tree = collected.tree();
    let Collected { parameters, values, .. } = collected;
    if values.len() < parameters.len() {
        return Err(error!(Argument, "a placeholder has no data to run on"; "pass an array"));
    }
    Ok((values.into_iter().zip(parameters.iter().map(|it| it.donated)).collect(), tree))
}

fn snapshots(arguments: &[(Value, bool)]) -> Result<Vec<(Snapshot, bool)>> {
    arguments.iter().map(|(value, donated)| Ok((Snapshot::of(value)?, *donated))).collect()
}

fn values_of(results: Result<impl Arrays>) -> Result<Vec<Value>> {
    Ok(TreeDef::of(results?, Purpose::Read)?.1)
}
