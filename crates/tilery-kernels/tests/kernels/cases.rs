//! Builds a valid call of each structured op from a list of choices, which proptest can shrink.

use tilery_ir::op::{ConvDimensions, DotDimensions, Op, OpInfo, Padding, Tolerance};
use tilery_ir::{Param, Params};
use tilery_tensor::{DType, Number, Tensor};

use crate::samples::{corners, mixed, tensor};

const INTEGERS: [DType; 4] = [DType::I32, DType::I64, DType::I8, DType::U16];

pub struct Case<'a> {
    pub info: &'static OpInfo,
    pub dtype: DType,
    pub choices: std::slice::Iter<'a, u16>,
}

fn list<T: Copy + Into<Number>>(items: &[T]) -> Param {
    Param::List(items.iter().map(|&item| item.into().into()).collect())
}

fn permuted(lens: &[usize], places: &[usize]) -> Vec<usize> {
    (0..lens.len()).map(|axis| lens[places.iter().position(|&p| p == axis).unwrap()]).collect()
}

impl Case<'_> {
    fn below(&mut self, end: usize) -> usize {
        self.choices.next().map_or(0, |&choice| usize::from(choice) % end)
    }

    fn between(&mut self, low: isize, high: isize) -> isize {
        low + self.below((high - low + 1) as usize) as isize
    }

    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn several<T>(&mut self, count: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| draw(self)).collect()
    }

    fn shape(&mut self, least_rank: usize, most_rank: usize) -> Vec<usize> {
        let rank = least_rank + self.below(most_rank - least_rank + 1);
        self.several(rank, |case| match rank {
            1 => case.below(18),
            2 => case.one_of(&[1, 2, 3, 0, 5, 9, 17, 70]),
            _ => case.one_of(&[1, 2, 3, 0, 2, 3, 4, 5, 9]),
        })
    }

    fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..rank).collect();
        (0..rank).for_each(|first| order.swap(first, first + self.below(rank - first)));
        order
    }

    /// `axis` counted from either end.
    fn signed(&mut self, axis: usize, rank: usize) -> isize {
        axis as isize - self.one_of(&[0, rank as isize])
    }

    fn data_of(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let mut special = corners(dtype);
        if self.info.tolerance == Tolerance::Sum && dtype.is_float() {
            // Whether a sum overflows on the way depends on its order.
            special.retain(|x| !(1e3..f64::INFINITY).contains(&x.to_f64().abs()));
        }
        mixed(dtype, shape, self.below(1 << 16) as u64, &special, self.one_of(&[1000, 10, 1]))
    }

    fn data(&mut self, shape: &[usize]) -> Tensor {
        self.data_of(self.dtype, shape)
    }

    /// Indices for an axis of `len`, now and then out of its range.
    fn indices(&mut self, shape: &[usize], len: usize) -> Tensor {
        let (dtype, reach) = (self.one_of(&INTEGERS), (len + self.one_of(&[0, 0, 0, 2])) as isize);
        let lowest = if dtype.is_signed_integer() { -reach } else { 0 };
        tensor(dtype, shape, |_| self.between(lowest, (reach - 1).max(0)).into())
    }

    fn steps(&mut self, rank: usize) -> Vec<usize> {
        self.several(rank, |case| case.one_of(&[1, 1, 2, 3, 4]))
    }

    fn padding(&mut self, rank: usize) -> Padding {
        let amounts = self.several(rank, |case| (case.between(-1, 3), case.between(-1, 3)));
        let explicit = Padding::Explicit(amounts);
        self.one_of(&[
            Padding::Valid,
            Padding::Same,
            Padding::SameLower,
            explicit.clone(),
            explicit,
        ])
    }

    fn named<const N: usize>(&self, params: [(&str, Param); N]) -> Op {
        let params: Params = params.map(|(name, value)| (name.to_owned(), value)).into();
        Op::from_name(self.info.name, &params).unwrap()
    }

    /// The op and its operands. Some are refused by the shape rule.
    pub fn build(mut self) -> (Op, Vec<Tensor>) {
        let (name, dtype) = (self.info.name, self.dtype);
        let mut shape = self.shape(1, 4);
        let rank = shape.len();
        let along = self.below(rank);
        let (axis, x) = (self.signed(along, rank), self.data(&shape));
        let order = self.permutation(rank);
        let order: Vec<_> = order.iter().map(|&axis| self.signed(axis, rank)).collect();
        let some_axes = order[..self.below(rank + 1)].to_vec();
        match name {
            "dot_general" => self.dot(),
            "conv_general_dilated" => self.convolution(),
            _ if name.starts_with("reduce_window") => self.pooling(x),
            _ if name.starts_with("reduce") => (self.named([("axes", list(&some_axes))]), vec![x]),
            _ if name.starts_with("cum") => {
                let reverse = self.below(2).into();
                (self.named([("axis", axis.into()), ("reverse", reverse)]), vec![x])
            }
            "argmax" | "argmin" => {
                let index_dtype = Param::DType(self.one_of(&INTEGERS));
                (self.named([("axis", axis.into()), ("index_dtype", index_dtype)]), vec![x])
            }
            "bitcast_convert_type" => {
                let new_dtype = self.one_of(&self.info.dtypes);
                shape.extend(Some(new_dtype.width() / dtype.width()).filter(|&pieces| pieces > 1));
                (Op::BitcastConvertType { new_dtype }, vec![self.data(&shape)])
            }
            "rotation2d" => (Op::Rotation2d, vec![self.data(&[2]), x, self.data(&shape)]),
            "reshape" => {
                shape.reverse();
                let dimensions = self.one_of(&[None, Some(order)]);
                (Op::Reshape { new_sizes: shape, dimensions }, vec![x])
            }
            "transpose" => (Op::transpose(order), vec![x]),
            "rev" => (Op::Rev { dimensions: some_axes }, vec![x]),
            "broadcast_in_dim" => {
                let length = |&axis: &isize| shape[axis.rem_euclid(rank as isize) as usize];
                let own: Vec<_> = some_axes.iter().map(|a| self.one_of(&[length(a), 1])).collect();
                (
                    Op::BroadcastInDim { shape, broadcast_dimensions: some_axes },
                    vec![self.data(&own)],
                )
            }
            "pad" => {
                let padding_config =
                    self.several(rank, |c| (c.between(-2, 3), c.between(-2, 3), c.below(3)));
                (Op::Pad { padding_config }, vec![x, self.data(&[])])
            }
            "slice" => {
                let limits: Vec<_> =
                    shape.iter().map(|len| len - self.below(len / 2 + 1)).collect();
                let start_indices = limits.iter().map(|limit| self.below(limit / 2 + 1)).collect();
                let strides = Some(self.several(rank, |c| c.one_of(&[1, 1, 2, 3, usize::MAX])));
                (Op::Slice { start_indices, limit_indices: limits, strides }, vec![x])
            }
            "dynamic_slice" | "dynamic_update_slice" => self.block(x),
            "concatenate" => {
                let others = self.below(4);
                let others = self.several(others, |case| {
                    shape[along] = case.below(5);
                    case.data(&shape)
                });
                (Op::Concatenate { dimension: axis }, [vec![x], others].concat())
            }
            "take_along_axis" => {
                let mut lens: Vec<_> = shape
                    .iter()
                    .map(|&len| self.one_of(&[if len == 1 { 3 } else { len }, 1]))
                    .collect();
                lens[along] = self.below(5);
                (Op::TakeAlongAxis { axis }, vec![x, self.indices(&lens, shape[along])])
            }
            _ if name == "take" || name.starts_with("scatter") => {
                let index_rank = self.below(3);
                let lens = self.several(index_rank, |case| case.below(5));
                let mut operands = vec![x, self.indices(&lens, shape[along])];
                shape.splice(along..=along, lens);
                let dropped = self.one_of(&[0, 0, 1, shape.len()]).min(shape.len());
                let lens: Vec<_> =
                    shape[dropped..].iter().map(|&n| self.one_of(&[n, n, 1])).collect();
                operands.extend((name != "take").then(|| self.data(&lens)));
                (self.named([("axis", axis.into())]), operands)
            }
            "sort" | "sort_key_val" => {
                let others = if name == "sort" { self.below(3) } else { 1 };
                let others = self.several(others, |case| {
                    let dtype = case.one_of(DType::ALL);
                    case.data_of(dtype, &shape)
                });
                let op = match name {
                    "sort" => {
                        Op::Sort { dimension: axis, num_keys: 1 + self.below(others.len() + 1) }
                    }
                    _ => Op::SortKeyVal { dimension: axis },
                };
                (op, [vec![x], others].concat())
            }
            "top_k" => (Op::TopK { k: self.below(shape[along] + 1), axis }, vec![x]),
            "set_seeds" => (Op::SetSeeds, vec![self.data(&[6, 4])]),
            "stochastic_round" => (Op::StochasticRound, vec![x]),
            _ => (self.generated(shape), vec![]),
        }
    }

    fn generated(&mut self, shape: Vec<usize>) -> Op {
        let dtype = self.dtype;
        let [a, b] = [(); 2].map(|()| self.data(&[]).number(0).unwrap());
        let (low, high) = if a.to_f64() < b.to_f64() { (a, b) } else { (b, a) };
        match self.info.name {
            "iota" => Op::Iota { dtype, size: self.one_of(&[0, 1, 17, 300, 2100]) },
            "full" => Op::full(shape, a, dtype),
            "get_seeds" => Op::GetSeeds,
            "random_uniform" => Op::RandomUniform { shape, dtype, low, high },
            "random_normal" => Op::RandomNormal { shape, dtype, mean: low, stddev: high },
            name => panic!("there is no way to build a call of {name}"),
        }
    }

    fn block(&mut self, x: Tensor) -> (Op, Vec<Tensor>) {
        let sizes: Vec<_> = x.shape().iter().map(|len| len - self.below(len / 2 + 1)).collect();
        let starts = match self.below(2) {
            0 => self.several(sizes.len(), |case| case.indices(&[], 6)),
            _ => {
                let dtype = self.one_of(&[DType::I64, DType::U64, DType::I8]);
                vec![self.data_of(dtype, &[sizes.len()])]
            }
        };
        match self.info.name {
            "dynamic_slice" => {
                (Op::DynamicSlice { slice_sizes: sizes }, [vec![x], starts].concat())
            }
            _ => (Op::DynamicUpdateSlice, [vec![x, self.data(&sizes)], starts].concat()),
        }
    }

    fn pooling(&mut self, x: Tensor) -> (Op, Vec<Tensor>) {
        let rank = x.ty().ndim();
        let spread = |case: &mut Self| Some(case.several(rank, |c| c.one_of(&[1, 1, 1, 2, 3])));
        let op = Op::ReduceWindowSum {
            window_dimensions: self.several(rank, |case| case.one_of(&[1, 1, 2, 3])),
            window_strides: Some(self.steps(rank)),
            padding: self.padding(rank),
            base_dilation: spread(self),
            window_dilation: spread(self),
        };
        (Op::from_name(self.info.name, &op.params()).unwrap(), vec![x])
    }

    fn wider(&mut self) -> Option<DType> {
        let widest = if self.dtype.is_float() { DType::F64 } else { DType::I64 };
        self.one_of(&[None, None, Some(widest)]).filter(|_| self.dtype.width() < 8)
    }

    fn dot(&mut self) -> (Op, Vec<Tensor>) {
        let [batch, summed, rows, columns] = [(); 4].map(|()| {
            let rank = self.one_of(&[1, 0, 1, 2]);
            self.several(rank, |case| case.one_of(&[2, 1, 3, 2, 3, 5, 1, 4, 0]))
        });
        let [(lhs, left), (rhs, right)] = [rows, columns].map(|free| {
            let lens = [&batch[..], &summed, &free].concat();
            let places = self.permutation(lens.len());
            let axes: Vec<_> = places.iter().map(|&axis| self.signed(axis, lens.len())).collect();
            (self.data(&permuted(&lens, &places)), axes)
        });
        let contracting = batch.len()..batch.len() + summed.len();
        let dimension_numbers = DotDimensions {
            lhs_batch: left[..batch.len()].into(),
            rhs_batch: right[..batch.len()].into(),
            lhs_contracting: left[contracting.clone()].into(),
            rhs_contracting: right[contracting].into(),
        };
        (Op::DotGeneral { dimension_numbers, preferred_element_type: self.wider() }, vec![lhs, rhs])
    }

    fn convolution(&mut self) -> (Op, Vec<Tensor>) {
        let spatial = 1 + self.below(3);
        let (feature_groups, batch_groups) = self.one_of(&[(1, 1), (2, 1), (3, 1), (1, 2)]);
        let [images, inputs, outputs] = [(); 3].map(|()| self.one_of(&[1, 2, 1, 2, 3, 1, 2, 0]));
        let mut image = vec![images * batch_groups, inputs * feature_groups];
        let mut filter = vec![outputs * feature_groups * batch_groups, inputs];
        image.extend(self.several(spatial, |case| case.one_of(&[3, 1, 4, 5, 6, 7, 0])));
        filter.extend(self.several(spatial, |case| 1 + case.below(3)));
        let [lhs_spec, rhs_spec, out_spec] = [(); 3].map(|()| self.permutation(spatial + 2));
        let operands =
            vec![self.data(&permuted(&image, &lhs_spec)), self.data(&permuted(&filter, &rhs_spec))];
        let padding = self.padding(spatial);
        let op = Op::ConvGeneralDilated {
            window_strides: self.steps(spatial),
            lhs_dilation: matches!(padding, Padding::Explicit(_)).then(|| self.steps(spatial)),
            rhs_dilation: Some(self.several(spatial, |case| 1 + case.below(2))),
            padding,
            dimension_numbers: Some(ConvDimensions { lhs_spec, rhs_spec, out_spec }),
            feature_group_count: feature_groups,
            batch_group_count: batch_groups,
            preferred_element_type: self.wider(),
        };
        (op, operands)
    }
}
