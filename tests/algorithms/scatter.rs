//! The rules of scatter-reduce, one at a time.

use tilery::OutOfRange;
use tilery::ScatterReduction::{self, Max, Mean, Min, Mul, Sum};
use tilery::prelude::*;
use tilery_check::Checks;

use crate::scatter_cases::REDUCTIONS;
use crate::{assert_fails, converted, eager_to_spread, global, read};

const INFINITY: f64 = f64::INFINITY;

fn device() -> Device {
    eager_to_spread(5, 1 << 16)
}

fn values(array: &GlobalArray) -> Vec<f64> {
    read(array).into_iter().collect()
}

fn forward(options: Scatter, src: impl IntoTensor, index: impl IntoTensor) -> Result<Vec<f64>> {
    let device = device();
    scatter_reduce(&global(&device, src), &global(&device, index), &options).map(|it| values(&it))
}

fn gradient(reduction: ScatterReduction, src: &[f64], index: &[i32], grad: &[f64]) -> Vec<f64> {
    let (device, options) = (device(), Scatter::new(reduction));
    let [grad, src] = [grad, src].map(|it| global(&device, it));
    values(&scatter_reduce_backward(&grad, &src, &global(&device, index), &options).unwrap().0)
}

#[test]
fn an_extreme_may_be_negative_infinite_or_nan() -> Result<()> {
    let max = || Scatter::new(Max).axis_size(4);
    assert_eq!(forward(max(), [-4, -2, -7], [0, 0, 2])?, [-2.0, 0.0, -7.0, 0.0]);
    assert_eq!(forward(max(), [-INFINITY], [1])?, [0.0, -INFINITY, 0.0, 0.0]);
    assert_eq!(forward(Scatter::new(Min), [u32::MAX], [1])?, [0.0, u32::MAX.into()]);
    for reduction in [Max, Min] {
        let found = forward(Scatter::new(reduction), [1.0, f64::NAN, 2.0, 3.0], [0, 0, 0, 1])?;
        assert!(found[0].is_nan() && found[1] == 3.0, "{found:?}");
    }
    Ok(())
}

#[test]
fn initial_is_one_more_element_and_stays_as_it_is() -> Result<()> {
    let device = device();
    let [src, initial] =
        [&[-4.0, -2.0, -7.0][..], &[1.0, 1.0, -9.0, 5.0]].map(|it| global(&device, it));
    let (index, options) = (global(&device, [0, 0, 2]), Scatter::new(Max).initial(&initial));
    assert_eq!(values(&scatter_reduce(&src, &index, &options)?), [1.0, 1.0, -7.0, 5.0]);
    assert_eq!(values(&initial), [1.0, 1.0, -9.0, 5.0]);

    let tied = Scatter::new(Max).initial(&global(&device, [-2.0, 0.0, -9.0]));
    let (d_src, d_initial) =
        scatter_reduce_backward(&global(&device, [6.0; 3]), &src, &index, &tied)?;
    assert_eq!([values(&d_src), values(&d_initial.unwrap())], [[0.0, 3.0, 6.0], [3.0, 6.0, 0.0]]);
    Ok(())
}

#[test]
fn gradients_are_true_at_ties_zeros_and_overwrites() -> Result<()> {
    assert_eq!(gradient(Max, &[5.0, 5.0, 2.0], &[0; 3], &[6.0]), [3.0, 3.0, 0.0]);
    assert_eq!(gradient(Min, &[INFINITY; 2], &[0; 2], &[6.0]), [3.0, 3.0]);
    assert_eq!(gradient(Max, &[9.0, f64::NAN], &[0; 2], &[6.0]), [0.0, 6.0]);
    assert_eq!(gradient(Mul, &[0.0, 3.0, 4.0], &[0; 3], &[1.0]), [12.0, 0.0, 0.0]);
    assert_eq!(gradient(Mul, &[0.0, 3.0, 0.0], &[0; 3], &[1.0]), [0.0; 3]);
    let none = ScatterReduction::None;
    assert_eq!(forward(Scatter::new(none), [7, 8, 9], [1, 1, 0])?, [9.0, 8.0]);
    assert_eq!(gradient(none, &[7.0, 8.0, 9.0], &[1, 1, 0], &[10.0, 20.0]), [0.0, 20.0, 10.0]);
    Ok(())
}

#[test]
fn the_other_factors_are_found_even_if_the_whole_product_is_out_of_range() {
    for factor in [1e-200, 1e200] {
        let found = gradient(Mul, &[factor; 2], &[0; 2], &[1.0]);
        assert!(found.iter().all(|it| (it / factor - 1.0).abs() < 1e-15), "{found:?}");
    }
    assert_eq!(gradient(Mul, &[-INFINITY, 2.0], &[0; 2], &[1.0]), [2.0, -INFINITY]);
    assert_eq!(gradient(Mul, &[f64::NAN, 2.0], &[0; 2], &[1.0])[0], 2.0);
}

#[test]
fn every_dtype_of_source_and_index_works() -> Result<()> {
    for &dtype in DType::ALL.iter().filter(|&&it| it != DType::Bool) {
        let index = converted([2, 0, 2], if dtype.is_integer() { dtype } else { DType::I64 });
        let found = forward(Scatter::new(Mean), converted([100, 7, 120], dtype), index)?;
        assert_eq!(found, [7.0, 0.0, 110.0], "{dtype}");
    }
    Ok(())
}

#[test]
fn integer_means_round_down_without_overflow_and_sums_wrap() -> Result<()> {
    assert_eq!(forward(Scatter::new(Mean), [-1, -2, 1, 2], [0, 0, 1, 1])?, [-2.0, 1.0]);
    assert_eq!(forward(Scatter::new(Mean), [i64::MIN; 3], [0; 3])?, [i64::MIN as f64]);
    assert_eq!(forward(Scatter::new(Sum), [100i8; 2], [0; 2])?, [-56.0]);
    Ok(())
}

#[test]
fn halves_add_up_in_f32() -> Result<()> {
    assert_eq!(forward(Scatter::new(Sum), [f16::ONE; 3000], [0u8; 3000])?, [3000.0]);
    assert_eq!(forward(Scatter::new(Sum), [bf16::ONE; 1024], [0u8; 1024])?, [1024.0]);
    Ok(())
}

#[test]
fn nothing_can_be_scattered_and_into_nothing() -> Result<()> {
    let device = device();
    for reduction in REDUCTIONS {
        for (shape, slots) in [([0, 2], 3), ([3, 0], 2), ([3, 2], 0), ([0, 0], 0)] {
            let options =
                Scatter::new(reduction).axis(0).axis_size(slots).out_of_range(OutOfRange::Skip);
            let (src, index) =
                (global(&device, Array2::<f32>::ones(shape)), global(&device, vec![0; shape[0]]));
            let result = scatter_reduce(&src, &index, &options)?;
            let untouched = f64::from(reduction == Mul);
            assert_eq!(read(&result), ArrayD::from_elem(vec![slots, shape[1]], untouched));
            let (d_src, _) = scatter_reduce_backward(&result, &src, &index, &options)?;
            assert_eq!(read(&d_src), ArrayD::<f64>::zeros(&shape[..]));
        }
    }
    assert_eq!(forward(Scatter::new(Sum), [0f32; 0], [0u8; 0])?, [0f64; 0]);
    Ok(())
}

#[test]
fn an_index_out_of_range_is_named_with_its_position() -> Result<()> {
    let sum = || Scatter::new(Sum).axis_size(3);
    for index in [-1, 3, 1 << 32, i64::MIN] {
        let phrase = format!("index {index} at position (2,) is out of range");
        assert_fails(forward(sum(), [1, 2, 4], [0, 1, index]), ErrorKind::Index, &phrase);
        assert_eq!(
            forward(sum().out_of_range(OutOfRange::Skip), [1, 2, 4], [0, 1, index])?,
            [1.0, 2.0, 0.0]
        );
        if index != 3 {
            assert_fails(
                forward(Scatter::new(Sum), [1, 2, 4], [0, 1, index]),
                ErrorKind::Index,
                &phrase,
            );
        }
    }
    assert_fails(forward(sum(), [1], [u64::MAX]), ErrorKind::Index, &u64::MAX.to_string());

    let mut index = Array3::<i32>::zeros((4, 9, 3));
    index[[3, 7, 1]] = 5;
    for axis in 0..3 {
        assert_fails(forward(sum().axis(axis), &index, &index), ErrorKind::Index, "(3, 7, 1)");
    }
    Ok(())
}

#[test]
fn operands_that_do_not_suit_each_other_are_refused() {
    use ErrorKind::{Argument, Limit, Shape, Tiles, Type};
    let device = device();
    let zeros = |shape: &[usize]| global(&device, ArrayD::<i32>::zeros(shape));
    let (sum, floats) = (|| Scatter::new(Sum), global(&device, Array2::<f32>::zeros((2, 3))));
    let refusals: [(&[usize], _, _, _); 14] = [
        (&[3], sum().axis(2), Shape, "no axis 2"),
        (&[3], sum().axis(isize::MIN), Shape, "no axis"),
        (&[2], sum(), Shape, "doesn't broadcast"),
        (&[2, 3, 1], sum(), Shape, "doesn't broadcast"),
        (&[3], sum().broadcast_index(false), Shape, "not a corner"),
        (&[2, 4], sum().broadcast_index(false), Shape, "not a corner"),
        (&[2, 3], sum().group_size(0), Argument, "group_size is 0"),
        (&[2, 3], sum().group_size(2).axis(0), Shape, "holds the 2 groups"),
        (&[3], sum().group_size(2), Shape, "group_size is 2"),
        (&[3], sum().initial(&zeros(&[1, 5])), Shape, "can't hold"),
        (&[3], sum().initial(&zeros(&[2, 5])).axis_size(4), Shape, "axis_size is 4"),
        (&[3], sum().initial(&floats), Type, "never promoted"),
        (&[3], sum().axis_size(usize::MAX), Limit, "limit"),
        (&[3], sum().tiles(&[5].into_tiles().unwrap()), Tiles, "no tile 5"),
    ];
    for (index, options, kind, phrase) in refusals {
        assert_fails(scatter_reduce(&zeros(&[2, 3]), &zeros(index), &options), kind, phrase);
    }
    assert_fails(forward(sum(), [true], [0]), Type, "no numbers");
    assert_fails(forward(sum(), [1], [0.0]), Type, "integer");
    let backward =
        |grad, src| scatter_reduce_backward(grad, src, &zeros(&[3]), &sum().axis_size(4));
    assert_fails(backward(&floats, &floats), Shape, "has shape (2, 4)");
    let integers = zeros(&[2, 3]);
    assert_fails(backward(&integers, &integers), Type, "no gradient");
}

#[test]
fn all_three_ways_agree_and_every_vertex_passes_check_mode() -> Result<()> {
    let src = Array2::from_shape_fn((23, 3), |(i, j)| ((i * 7 + j) % 11) as f32 / 3.0);
    let index = Array1::from_shape_fn(23, |i| (i * i % 13) as i32);
    let spec = eager_to_spread(24, 1 << 12).spec().clone();
    for reduction in REDUCTIONS {
        let both = |_: &Device, (src, index): &(HostArray, HostArray)| {
            let (src, index) = (src.array(), index.array());
            let options = Scatter::new(reduction).axis(0).initial(&src);
            let result = scatter_reduce(&src, &index, &options)?;
            let (d_src, d_initial) = scatter_reduce_backward(&result, &src, &index, &options)?;
            Ok([result, d_src, d_initial.unwrap()])
        };
        Checks::new().spec(spec.clone()).threads([2]).mirrors(both, (&src, &index))?;
        let checked = Device::builder(spec.clone()).check(true).build()?;
        checked.compile(both, (&src, &index))?.run((&src, &index))?;
    }
    Ok(())
}
