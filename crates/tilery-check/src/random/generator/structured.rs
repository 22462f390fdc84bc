//! The ops that are more than a scalar expression, with parameters that suit their operand.

use tilery_ir::op::{DotDimensions, Op, OpInfo, Padding, catalog};
use tilery_ir::{Param, Params};
use tilery_tensor::DType;

use super::{Generator, Variable, on_tiles, shard_type};

fn list(items: impl IntoIterator<Item: Into<Param>>) -> Param {
    Param::List(items.into_iter().map(Into::into).collect())
}

impl Generator {
    pub(super) fn structured(&mut self) -> Option<Variable> {
        let rows: Vec<_> = catalog().iter().filter(|info| info.element_cost().is_none()).collect();
        let info = self.pick(&rows);
        if info.operands.is_empty() && info.variadic.is_none() {
            return self.generated(info);
        }
        let x = self.array_among(&info.dtypes)?;
        let (op, operands) = match info.name {
            "set_seeds" => (Op::SetSeeds, vec![self.beside(x, DType::U32, &[6, 4])]),
            "dot_general" => self.product(x),
            "conv_general_dilated" => self.convolution(x),
            _ => {
                let shape = self.types[x].shard().shape().to_vec();
                let op = Op::from_name(info.name, &self.params(info, &shape)).ok()?;
                (op.clone(), self.operands(&op, x, &shape)?)
            }
        };
        self.op_with_options(op, None, &operands)
    }

    /// An op with no operands.
    fn generated(&mut self, info: &OpInfo) -> Option<Variable> {
        let (shape, dtype) = (self.shape(), self.pick(&info.dtypes));
        let (low, high) = (self.rng.u8(..2).into(), self.rng.u8(2..9).into());
        let op = match info.name {
            "iota" => Op::Iota { dtype, size: shape.iter().product() },
            "full" => Op::full(shape, low, dtype),
            "random_uniform" => Op::RandomUniform { shape, dtype, low, high },
            "random_normal" => Op::RandomNormal { shape, dtype, mean: low, stddev: high },
            name => Op::from_name(name, &Params::new()).ok()?,
        };
        let tiles = self.tiles();
        self.op_with_options(op, Some(tiles), &[])
    }

    /// A value for each parameter, chosen by its name.
    fn params(&mut self, info: &OpInfo, shape: &[usize]) -> Params {
        let rank = shape.len();
        let mut axes: Vec<_> = (0..rank).collect();
        self.rng.shuffle(&mut axes);
        let mut params = Params::new();
        for param in &info.params {
            let mut per_axis = |each: fn(&mut fastrand::Rng, usize) -> Param| {
                list(shape.iter().map(|&len| each(&mut self.rng, len)))
            };
            let value = match param.name {
                "strides" | "window_strides" | "window_dimensions" | "base_dilation"
                | "window_dilation" => per_axis(|rng, _| (1 + rng.u8(..3) / 2).into()),
                "start_indices" => per_axis(|rng, len| rng.usize(..=len / 2).into()),
                "limit_indices" | "slice_sizes" => {
                    per_axis(|rng, len| rng.usize(len.div_ceil(2)..=len).into())
                }
                "padding_config" => {
                    per_axis(|rng, _| list([rng.i8(-1..2), rng.i8(0..2), rng.i8(0..2)]))
                }
                "padding" => Param::Text(self.pick(&["VALID", "SAME", "SAME_LOWER"]).into()),
                "axis" | "dimension" => {
                    (self.rng.isize(-(rank as isize)..rank.max(1) as isize)).into()
                }
                "dimensions" if info.name == "reshape" => list(axes.clone()),
                "axes" | "dimensions" => list(axes[..self.rng.usize(..=rank)].to_vec()),
                "permutation" => list(axes.clone()),
                "new_sizes" => list([shape.iter().product::<usize>()]),
                "shape" => list([2].iter().chain(shape).copied()),
                "broadcast_dimensions" => list(1..=rank),
                "new_dtype" => Param::DType(self.pick(DType::ALL)),
                "reverse" => self.rng.bool().into(),
                "k" | "num_keys" => self.rng.u8(1..=2).into(),
                _ => continue,
            };
            params.insert(param.name.to_owned(), value);
        }
        params
    }

    /// The operands of an op whose data is `x`, chosen by their names.
    fn operands(&mut self, op: &Op, x: Variable, shape: &[usize]) -> Option<Vec<Variable>> {
        let (info, dtype) = (op.info(), self.types[x].dtype());
        let repeats = match info.variadic {
            Some("start_indices") => shape.len(),
            _ => self.rng.usize(1..=3),
        };
        let variadic =
            info.variadic.into_iter().flat_map(|name| std::iter::repeat_n(name, repeats));
        let mut unused = Some(x);
        let operand = |name| {
            Some(match name {
                "pred" => self.partner(x, DType::Bool),
                "which" => self.partner(x, DType::I32),
                "cs" => self.beside(x, dtype, &[2]),
                "start_indices" if self.rng.bool() => self.scalar_of(DType::I32),
                "start_indices" => self.beside(x, DType::I32, &[]),
                "indices" => self.indices(op, x, shape)?,
                "padding_value" | "updates" => self.beside(x, dtype, &[]),
                "update" => {
                    let smaller: Vec<_> = shape.iter().map(|len| len.div_ceil(2)).collect();
                    self.beside(x, dtype, &smaller)
                }
                _ => unused.take().unwrap_or_else(|| self.beside(x, dtype, shape)),
            })
        };
        info.operands.iter().copied().chain(variadic).map(operand).collect()
    }

    /// A remainder is always a valid index, since a negative one counts from the end.
    fn indices(&mut self, op: &Op, x: Variable, shape: &[usize]) -> Option<Variable> {
        let axis = op.indexed_axis()?.checked_rem_euclid(shape.len() as isize)? as usize;
        let len = Some(shape[axis]).filter(|&len| len > 0)?;
        let own = if matches!(op, Op::TakeAlongAxis { .. }) { shape.to_vec() } else { vec![2] };
        let operands = [self.beside(x, DType::I32, &own), self.scalar(DType::I32, len)];
        self.op(Op::Rem, &operands)
    }

    fn product(&mut self, lhs: Variable) -> (Op, Vec<Variable>) {
        let ty = self.types[lhs].shard().clone();
        let mut axes: Vec<_> = (0..ty.ndim() as isize).collect();
        self.rng.shuffle(&mut axes);
        axes.truncate(self.rng.usize(..=2).max(1));
        let batch = self.rng.usize(..=axes.len() / 2);
        let mut shape: Vec<_> = axes.iter().map(|&axis| ty.shape()[axis as usize]).collect();
        let dimension_numbers = DotDimensions {
            lhs_batch: axes[..batch].to_vec(),
            lhs_contracting: axes[batch..].to_vec(),
            rhs_batch: (0..batch as isize).collect(),
            rhs_contracting: (batch as isize..axes.len() as isize).collect(),
        };
        shape.extend(self.rng.bool().then_some(2));
        let rhs = self.beside(lhs, ty.dtype(), &shape);
        (Op::DotGeneral { dimension_numbers, preferred_element_type: None }, vec![lhs, rhs])
    }

    fn convolution(&mut self, like: Variable) -> (Op, Vec<Variable>) {
        let (dtype, tiles) = (self.types[like].dtype(), self.tiles_of(like));
        let (spatial, groups) = (self.rng.usize(1..=2), self.rng.usize(1..=2));
        let operands = [([1, groups], 3), ([2, 1], 2)].map(|(leading, longest)| {
            let lengths = self.several(spatial..=spatial, |it| it.rng.usize(1..=longest));
            self.value_of(&on_tiles(shard_type(dtype, &[&leading, &lengths[..]].concat()), &tiles))
        });
        let mut steps = || self.several(spatial..=spatial, |it| it.rng.usize(1..=2));
        let op = Op::ConvGeneralDilated {
            window_strides: steps(),
            padding: Padding::Explicit(vec![(1, 0); spatial]),
            lhs_dilation: Some(steps()),
            rhs_dilation: Some(steps()),
            dimension_numbers: None,
            feature_group_count: groups,
            batch_group_count: 1,
            preferred_element_type: None,
        };
        (op, operands.into())
    }
}
