//! Random scatters of every form, against a naive loop and its finite differences.

use fastrand::Rng;
use tilery::OutOfRange;
use tilery::ScatterReduction::{self, *};
use tilery::prelude::*;

use crate::{converted, eager_to_spread, global, read};

pub const REDUCTIONS: [ScatterReduction; 6] = [Sum, Mean, Mul, Max, Min, None];

#[derive(Clone, Debug)]
pub struct Case {
    pub reduction: ScatterReduction,
    pub src: ArrayD<f64>,
    /// With the shape of the corner of `src` that is used.
    pub full_index: ArrayD<i64>,
    /// As the caller gives it.
    pub index: ArrayD<i64>,
    pub initial: Option<ArrayD<f64>>,
    pub axis: usize,
    pub slots: usize,
    pub groups: usize,
    pub broadcast: bool,
}

impl Case {
    fn draw(
        rng: &mut Rng,
        reduction: ScatterReduction,
        [groups, rank, axis]: [usize; 3],
        value: fn(&mut Rng) -> f64,
    ) -> Self {
        let (grouped, broadcast, slots) = (groups > 1, rng.usize(0..4) > 0, rng.usize(1..12));
        let is_free = |at: usize| at > 0 || !grouped;
        let len =
            |at| if !is_free(at) { groups } else { rng.usize(1..if at == axis { 14 } else { 4 }) };
        let used: Vec<_> = (0..rank).map(len).collect();
        let larger = |rng: &mut Rng, shape: &[usize]| -> Vec<usize> {
            (0..rank).map(|at| shape[at] + usize::from(is_free(at) && rng.bool())).collect()
        };

        let is_list = broadcast && rng.bool();
        let varies =
            |at| !is_free(at) || !broadcast || if is_list { at == axis } else { rng.bool() };
        let varies: Vec<_> = (0..rank).map(varies).collect();
        let aligned: Vec<_> = (0..rank).map(|at| if varies[at] { used[at] } else { 1 }).collect();
        let index = ArrayD::from_shape_simple_fn(&aligned[..], || rng.i64(-1..=slots as i64));
        let full_index = index.broadcast(&used[..]).unwrap().to_owned();
        let mut given = aligned;
        if is_list {
            given = (0..rank).filter(|&at| varies[at]).map(|at| used[at]).collect();
        }
        while broadcast && given.len() > 2 + usize::from(grouped) && given.last() == Some(&1) {
            given.pop();
        }

        let src_shape = if broadcast { used.clone() } else { larger(rng, &used) };
        let mut output = larger(rng, &used);
        output[axis] = slots;
        Self {
            reduction,
            src: ArrayD::from_shape_simple_fn(src_shape, || value(rng)),
            full_index,
            index: index.into_shape_with_order(given).unwrap(),
            initial: rng.bool().then(|| ArrayD::from_shape_simple_fn(output, || value(rng))),
            axis,
            slots,
            groups,
            broadcast,
        }
    }

    /// What the scatter means.
    pub fn naive(&self) -> ArrayD<f64> {
        let mut shape = self.full_index.shape().to_vec();
        shape[self.axis] = self.slots;
        let mut slots = match &self.initial {
            Some(initial) => initial.mapv(|value| vec![value]),
            Option::None => ArrayD::from_elem(shape, vec![]),
        };
        for (mut place, &index) in self.full_index.indexed_iter() {
            let value = self.src[&place];
            place[self.axis] = index as usize;
            slots.get_mut(place).into_iter().for_each(|slot| slot.push(value));
        }
        slots.map(|slot| {
            let values = slot.iter().copied();
            match self.reduction {
                Sum => values.sum(),
                Mean => values.sum::<f64>() / slot.len().max(1) as f64,
                Mul => values.product(),
                Max => values.reduce(f64::max).unwrap_or(0.0),
                Min => values.reduce(f64::min).unwrap_or(0.0),
                _ => slot.last().copied().unwrap_or(0.0),
            }
        })
    }

    /// The source, the index and the options.
    pub fn call(&self, device: &Device, dtype: DType) -> (GlobalArray, GlobalArray, Scatter) {
        let from_the_end = self.axis as isize - self.src.ndim() as isize;
        let mut options = Scatter::new(self.reduction)
            .axis(if self.slots.is_multiple_of(2) { self.axis as isize } else { from_the_end })
            .axis_size(self.slots)
            .group_size(self.groups)
            .broadcast_index(self.broadcast)
            .out_of_range(OutOfRange::Skip);
        if let Some(initial) = &self.initial {
            options = options.initial(&global(device, converted(initial, dtype)));
        }
        (global(device, converted(&self.src, dtype)), global(device, &self.index), options)
    }
}

/// A case for each reduction, group size, rank, axis and number of tiles.
fn for_every_case(value: fn(&mut Rng) -> f64, mut check: impl FnMut(&mut Rng, &Device, Case)) {
    let mut rng = Rng::with_seed(9);
    for tiles in [1, 2, 7, 48] {
        let device = eager_to_spread(tiles, 1 << 16);
        for (reduction, groups) in REDUCTIONS.into_iter().flat_map(|it| [1, 2, 3].map(|n| (it, n)))
        {
            for (rank, axis) in [(1, 0), (2, 0), (2, 1), (3, 1), (3, 2), (4, 0), (4, 2)] {
                if groups == 1 || axis > 0 {
                    let case = Case::draw(&mut rng, reduction, [groups, rank, axis], value);
                    check(&mut rng, &device, case);
                }
            }
        }
        assert_eq!(device.memory_used(), vec![0; tiles]);
    }
}

#[test]
fn every_form_matches_the_naive_loop() {
    // Sums and products of these are exact in any order.
    let value = |rng: &mut Rng| [-2.0, -1.0, 0.0, 1.0, 1.0, 2.0][rng.usize(0..6)];
    for_every_case(value, |rng, device, case| {
        let dtypes = [DType::F64, DType::F32, DType::F16, DType::I64, DType::I32, DType::I16];
        let dtype = rng.choice(dtypes).unwrap();
        let (src, index, options) = case.call(device, dtype);
        let result = scatter_reduce(&src, &index, &options).unwrap();
        let expected = case.naive().mapv(|it| if dtype.is_float() { it } else { it.floor() });
        assert_eq!(result.dtype(), dtype);
        assert_eq!(read(&result), read(&global(device, converted(expected, dtype))), "{case:?}");
    });
}

#[test]
fn gradients_match_finite_differences() {
    // No two are near enough for a step to reorder them.
    let value = |rng: &mut Rng| (0.5 + rng.f64()) * if rng.bool() { 1.0 } else { -1.0 };
    for_every_case(value, |rng, device, mut case| {
        if case.reduction == Mul {
            case.src.mapv_inplace(|it| if rng.usize(0..4) == 0 { 0.0 } else { it });
        }
        let grad = case.naive().mapv(|_| rng.f64() - 0.5);
        let (src, index, options) = case.call(device, DType::F64);
        let (d_src, d_initial) =
            scatter_reduce_backward(&global(device, &grad), &src, &index, &options).unwrap();
        assert_eq!(d_initial.is_some(), case.initial.is_some());

        type Operand = fn(&mut Case) -> &mut ArrayD<f64>;
        let operands: [Operand; 2] = [|it| &mut it.src, |it| it.initial.as_mut().unwrap()];
        for (operand, found) in operands.into_iter().zip([d_src].iter().chain(&d_initial)) {
            // One random direction tests every element at once.
            let direction = operand(&mut case).mapv(|_| 0.5 + rng.f64());
            let loss = |step: f64| {
                let mut moved = case.clone();
                operand(&mut moved).scaled_add(step, &direction);
                (moved.naive() * &grad).sum()
            };
            let expected = (loss(1e-7) - loss(-1e-7)) / 2e-7;
            assert_eq!(found.shape(), direction.shape());
            let slope = (read(found) * direction).sum();
            assert!((slope - expected).abs() < 1e-6, "{slope} is not {expected} in {case:?}");
        }
    });
}
