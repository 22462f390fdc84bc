//! One piece of a general exchange: a loop nest that copies an element at each point.

use smallvec::SmallVec;
use tilery_tensor::{Result, Tuple, ensure, row_major_strides};

use super::Affine;
use crate::{MAX_TILES, ValueType};

/// Pricing and running a piece both list its visits to the shards at each end.
const MAX_VISITS: usize = 4 * MAX_TILES;

/// `result[to] = operand[from]`, for every combination of the variables.
///
/// Coordinates index the whole array, so the first one of a tile array selects the shard.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Which operand of the exchange is read.
    pub operand: usize,
    /// How many values each variable takes.
    pub extents: Vec<usize>,
    /// One coordinate for each axis of the operand.
    pub from: Vec<Affine>,
    /// One coordinate for each axis of the result.
    pub to: Vec<Affine>,
}

/// A distance or a position in an array, as a shard and an element within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stride {
    /// Along the tile axis. Always 0 for a host tensor.
    pub shard: isize,
    /// Along the flattened shard.
    pub element: isize,
}

impl Stride {
    /// In elements, where shards of `size` of them lie end to end.
    pub fn flattened(self, size: usize) -> isize {
        self.shard * size as isize + self.element
    }
}

impl std::ops::Add for Stride {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { shard: self.shard + other.shard, element: self.element + other.element }
    }
}

impl std::ops::Sub for Stride {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { shard: self.shard - other.shard, element: self.element - other.element }
    }
}

impl std::ops::Mul<usize> for Stride {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self { shard: self.shard * times as isize, element: self.element * times as isize }
    }
}

/// A piece in terms of memory rather than coordinates.
#[derive(Clone, Debug)]
pub struct Nest {
    /// The first element read.
    pub from: Stride,
    /// The first element written.
    pub to: Stride,
    /// The variables that take more than one value.
    pub axes: SmallVec<[NestAxis; 4]>,
}

/// One loop of a [`Nest`].
#[derive(Clone, Copy, Debug)]
pub struct NestAxis {
    /// The number of trips.
    pub len: usize,
    /// How far each trip moves in the source.
    pub from: Stride,
    /// How far each trip moves in the result.
    pub to: Stride,
}

impl Piece {
    /// Copies each element of a first operand of `shape` to the same place.
    pub fn identity(shape: &[usize]) -> Self {
        let coordinates: Vec<_> = (0..shape.len()).map(Affine::variable).collect();
        Self { operand: 0, extents: shape.into(), from: coordinates.clone(), to: coordinates }
    }

    /// Adds a variable for each trailing axis that has no coordinate, so that it is copied whole.
    ///
    /// Fails unless those axes have the same shape at both ends.
    pub fn complete(mut self, source: &ValueType, result: &ValueType) -> Result<Self> {
        let unnamed =
            |ty: &ValueType, named: usize| ty.whole().shape().get(named..).unwrap_or(&[]).to_vec();
        let (read, written) = (unnamed(source, self.from.len()), unnamed(result, self.to.len()));
        ensure!(read == written, Shape,
            "the axes without coordinates have shape {} in the source, but {} in the result",
            Tuple(&read), Tuple(&written);
            "give coordinates for more axes");
        for len in read {
            let variable = Affine::variable(self.extents.len());
            self.extents.push(len);
            self.from.push(variable.clone());
            self.to.push(variable);
        }
        Ok(self)
    }

    /// The piece as strides, or `None` if it copies nothing. It must have passed its checks.
    pub fn nest(&self, source: &ValueType, result: &ValueType) -> Option<Nest> {
        if self.extents.contains(&0) {
            return None;
        }
        let loops = self.extents.iter().enumerate().filter(|&(_, &len)| len > 1);
        let axes = loops.map(|(variable, &len)| NestAxis {
            len,
            from: flatten(&self.from, source, |coordinate| coordinate.step(variable)),
            to: flatten(&self.to, result, |coordinate| coordinate.step(variable)),
        });
        Some(Nest {
            from: flatten(&self.from, source, |coordinate| coordinate.offset),
            to: flatten(&self.to, result, |coordinate| coordinate.offset),
            axes: axes.collect(),
        })
    }

    pub(super) fn check(&self, source: &ValueType, result: &ValueType) -> Result<()> {
        self.check_range("source", &self.from, source)?;
        self.check_range("result", &self.to, result)?;
        let Some(nest) = self.nest(source, result) else { return Ok(()) };

        // Each step must clear everything that the finer steps reach, as digits of a number do.
        let shard_size = result.shard().size() as isize;
        let steps =
            nest.axes.iter().map(|axis| (axis.to.shard * shard_size + axis.to.element, axis.len));
        let mut steps: Vec<_> = steps.map(|(step, len)| (step.unsigned_abs(), len)).collect();
        steps.sort_unstable();
        let mut reach = 0;
        for (step, len) in steps {
            ensure!(step > reach, Argument,
                "the coordinates {} may write an element of the result twice", Tuple(&self.to);
                "use every variable in the result's coordinates, with steps that don't interleave");
            reach += step * (len - 1);
        }

        for end in [|axis: &NestAxis| axis.from, |axis: &NestAxis| axis.to] {
            let across = nest.axes.iter().filter(|axis| end(axis).shard != 0);
            let visits: usize = across.map(|axis| axis.len).product();
            ensure!(visits <= MAX_VISITS, Limit,
                "its loops visit shards {visits} times, and the limit is {MAX_VISITS}";
                "use fewer variables in the coordinate that selects the shard");
        }
        Ok(())
    }

    fn check_range(&self, end: &str, coordinates: &[Affine], array: &ValueType) -> Result<()> {
        let whole = array.whole();
        ensure!(coordinates.len() == whole.ndim(), Shape,
            "{} coordinates don't suit the {end}, {whole}", coordinates.len();
            "give at most one coordinate for each axis, the tile axis first");
        if self.extents.contains(&0) {
            return Ok(());
        }
        for (axis, (coordinate, &len)) in coordinates.iter().zip(whole.shape()).enumerate() {
            let (least, greatest) = coordinate.extremes(&self.extents);
            ensure!(least >= 0 && greatest < len as i128, Index,
                "axis {axis} of the {end}, {whole}, is indexed from {least} to {greatest}";
                "narrow the variables' ranges; whatever no piece writes takes the fill value");
        }
        Ok(())
    }
}

fn flatten(coordinates: &[Affine], array: &ValueType, part: impl Fn(&Affine) -> i64) -> Stride {
    let (shard, within) = coordinates.split_at(usize::from(array.tiles().is_some()));
    let strides = row_major_strides(array.shard().shape());
    Stride {
        shard: shard.first().map_or(0, &part) as isize,
        element: within
            .iter()
            .zip(strides)
            .map(|(c, stride)| part(c) as isize * stride as isize)
            .sum(),
    }
}
