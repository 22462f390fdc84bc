//! The graph of global ops: its text at each stage, and the methods that build it.

use tilery::global::{Keep, Key, PadMode, Scan};
use tilery::nn;
use tilery::prelude::*;

use crate::placing::gives;
use crate::ways::{assert_error, counting, device};

fn split_rows(device: &Device, data: impl IntoTensor) -> Result<GlobalArray> {
    let layout = Layout::new(&Mesh::new(0..2, [("x", 2)])?, [Some("x")])?;
    shard(device, data.into_tensor()?, &layout)
}

#[test]
fn each_pass_has_a_text() -> Result<()> {
    let device = device();
    let function = |device: &Device, x: &GlobalArray| {
        let step = |_, y: GlobalArray| ((&y * 2)? + x.t())? * x.t();
        device.fori_loop(0, 3, step, x.clone())
    };
    let program = device.compile(function, &split_rows(&device, counting(&[4, 4]))?)?;
    let stages = ["trace", "lower", "hoist", "share", "fuse", "prune"];
    let texts = stages.map(|stage| format!("# {stage}\n{}", program.lowered_after(stage).unwrap()));
    insta::assert_snapshot!(texts.join("\n").replace(file!(), "graph.rs"));
    Ok(())
}

#[test]
fn a_softmax_reads_as_in_ndarray() -> Result<()> {
    let scores = array![[1f32, 2., 3.], [1000., 0., 1000.]];
    let s = split_rows(&device(), &scores)?;
    let odds = (&s - s.max(Keep(Axis(1)))?)?.exp()?;
    let ours: Array2<f32> = (&odds / odds.sum(Axis(1))?.reshape((2, 1))?)?.to_array()?;
    assert_eq!(nn::softmax(&s, 1)?.to_array::<f32, Ix2>()?, ours);

    let total: f32 = (1..4).map(|it| (it as f32).exp()).sum();
    let expected: Array2<f32> = array![[1f32, 2., 3.].map(|it| it.exp() / total), [0.5, 0., 0.5]];
    assert!((ours - expected).iter().all(|error| error.abs() < 1e-6));
    Ok(())
}

#[test]
fn numpys_functions_are_methods() {
    let x = |device: &Device| split_rows(device, array![[1, -2, 3], [-4, 5, -7]]);
    gives(array![[3, -3, 7], [-7, 11, -13]], |device| x(device)?.affine(2, 1));
    gives(array![[0, -1, 1], [-2, 2, -4]], |device| x(device)?.floor_divide(2));
    gives(array![[1, 1, 0], [2, 2, 2]], |device| x(device)?.remainder(3));
    gives(array![[0.5, -1., 1.5], [-2., 2.5, -3.5]], |device| x(device)?.divide(2));
    gives(array![[1, -2, 2], [-2, 2, -2]], |device| x(device)?.clip(-2, 2));
    gives(array![[1, 0, 0], [-4, 5, 0]], |device| x(device)?.tril(0));
    gives(array![[5, -4], [-2, 1]], |device| x(device)?.split_at([2], 1)?[0].flip(..));
    gives(array![-2, 1, -2, 3, -2, 1], |device| {
        x(device)?.index(0)?.pad_with([(1, 2)], PadMode::Reflect)
    });
    gives(array![1, 9, -2, 9, 3], |device| x(device)?.index(0)?.pad_interior([1], 9));
    gives(array![[2, 0], [1, 0]], |device| Ok(nn::top_k(&x(device)?, 2, 1)?[1].clone()));
}

#[test]
fn indices_may_be_arrays_and_loop_indices() {
    let x = |device: &Device| split_rows(device, counting(&[4, 3]));
    gives(array![2, 9, 10], |device| {
        let rows = shard(device, [0, 3, -1], None)?;
        x(device)?.index((&rows, &shard(device, [2, 0, 1], None)?))
    });
    gives(array![0, 21, 12], |device| {
        x(device)?.index(0)?.at(&shard(device, [1, 2, 1], None)?).add(10)
    });
    gives(array![[9, 12, 15], [18, 21, 24]], |device| {
        let (x, zeros) = (x(device)?, GlobalArray::full(device, [2, 3], 0, DType::I32)?);
        device.fori_loop(0, 3, |i, total: GlobalArray| total + x.index(Key::window(&i, 2))?, zeros)
    });
    gives(array![[7, 8], [10, 11]], |device| x(device)?.dynamic_slice((9, -2), [2, 2]));
}

#[test]
fn a_loops_bound_may_be_computed_on_the_device() {
    gives(array![8, 16, 24], |device| {
        let x = split_rows(device, [1, 2, 3])?;
        device.fori_loop(0, &x.max(..)?, |_, x: GlobalArray| x * 2, x)
    });
}

#[test]
fn a_reversed_scan_stacks_in_the_order_of_the_rows() {
    gives(array![[6, 9], [6, 8], [4, 5]], |device| {
        let step = |total: GlobalArray, row: GlobalArray| {
            let total = (total + row)?;
            Ok((total.clone(), total))
        };
        let zeros = GlobalArray::full(device, [2], 0, DType::I32)?;
        let rows = split_rows(device, counting(&[3, 2]))?;
        Ok(Scan::over(rows).reversed().run(device, zeros, step)?.1)
    });
}

#[derive(Clone)]
struct Pair {
    current: GlobalArray,
    next: GlobalArray,
}
tilery::impl_arrays!(Pair { current, next });

#[test]
fn a_struct_is_an_argument_a_carry_and_a_result() -> Result<()> {
    let device = device();
    let start = Pair { current: split_rows(&device, [0, 2])?, next: split_rows(&device, [1, 1])? };
    let step = |_, Pair { current, next }| Ok(Pair { next: (current + &next)?, current: next });
    let function = |device: &Device, pair: &Pair| device.fori_loop(0, 10, step, pair.clone());
    let end = device.compile(function, &start)?.run(&start)?;
    // The tenth Fibonacci number, and the tenth Lucas number.
    assert_eq!(end.current.to_array::<i32, Ix1>()?, array![55, 123]);
    Ok(())
}

#[test]
fn a_negative_exponent_is_refused_when_the_program_runs() -> Result<()> {
    let device = device();
    let [good, bad] = [[2, 3], [2, -1]].map(|it| split_rows(&device, it).unwrap());
    let program = device.compile(|_, x: &GlobalArray| x.power(x), &good)?;
    assert_eq!(program.run(&good)?.to_array::<i32, Ix1>()?, array![4, 27]);
    assert_error(&program.run(&bad).unwrap_err(), ErrorKind::Argument, &["no negative powers"]);
    Ok(())
}
