//! Solvers, FFTs and complex arrays, against their definitions in naive loops.

use std::f64::consts::TAU;

use fastrand::Rng;
use tilery::fft::Fft;
use tilery::global::ComplexArray;
use tilery::linalg::{self, Triangle};
use tilery::prelude::*;

use crate::{assert_fails, eager_to_spread, global, read};

fn devices() -> [Device; 2] {
    [eager_to_spread(12, 1 << 18), Device::host(Spec::mk2())]
}

fn random(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut rng = Rng::with_seed(seed);
    Array2::from_shape_simple_fn((rows, columns), || 2.0 * rng.f64() - 1.0)
}

fn matrix(array: &GlobalArray) -> Array2<f64> {
    read(array).into_dimensionality().unwrap()
}

#[track_caller]
fn assert_near(actual: &Array2<f64>, expected: &Array2<f64>) {
    assert_eq!(actual.shape(), expected.shape());
    assert!((actual - expected).iter().all(|it| it.abs() < 1e-10), "{actual}\nis not\n{expected}");
}

#[test]
fn factors_and_solutions_meet_their_equations() -> Result<()> {
    for (device, size) in devices().into_iter().zip([43, 9]) {
        let (a, b) = (random(size, size, 1), random(size, 3, 2));
        let (on_tiles, sides) = (global(&device, a.clone()), global(&device, b.clone()));
        assert_near(&a.dot(&matrix(&linalg::solve(&on_tiles, &sides)?)), &b);
        assert_near(&a.dot(&matrix(&linalg::inv(&on_tiles)?)), &Array2::eye(size));

        let lu = linalg::lu(&on_tiles)?;
        let lower = matrix(&lu.factors.tril(-1)?) + Array2::<f64>::eye(size);
        let rows: Vec<_> = read(&lu.rows).iter().map(|&it| it as usize).collect();
        assert_near(&lower.dot(&matrix(&lu.factors.triu(0)?)), &a.select(Axis(0), &rows));
        let x = linalg::solve_triangular(&lu.factors, &sides, Triangle::UnitLower)?;
        assert_near(&lower.dot(&matrix(&x)), &b);

        let positive = a.dot(&a.t());
        let root = matrix(&linalg::cholesky(&global(&device, positive.clone()))?);
        assert_near(&root.dot(&root.t()), &positive);

        let svd = linalg::svd(&on_tiles, false)?;
        assert_near(&matrix(&(&svd.u * &svd.values)?).dot(&matrix(&svd.vh)), &a);
    }
    Ok(())
}

#[test]
fn an_fft_is_the_sum_that_defines_it() -> Result<()> {
    for (device, len) in devices().into_iter().zip([60, 17]) {
        let (re, im) = (random(5, len, 3), random(5, len, 4));
        let angles = Array2::from_shape_fn((len, len), |(j, k)| TAU * (j * k) as f64 / len as f64);
        let z = ComplexArray::new(&global(&device, re.clone()), &global(&device, im.clone()))?;
        let spectrum = Fft::along([1]).forward(&z)?;
        assert_near(&matrix(spectrum.real()), &(re.dot(&angles.cos()) + im.dot(&angles.sin())));
        assert_near(&matrix(&spectrum.imag()?), &(im.dot(&angles.cos()) - re.dot(&angles.sin())));
        assert_near(&matrix(&Fft::along([1]).inverse(&spectrum)?.imag()?), &im);
    }
    Ok(())
}

#[test]
fn assigning_leaves_a_clone_as_it_was() -> Result<()> {
    for device in devices() {
        let mut expected = random(30, 20, 5);
        let mut x = (global(&device, expected.clone()) * 1.0)?;
        let before = x.clone();
        x.assign((3..9, 2), 7.0)?;
        assert_near(&matrix(&before), &expected);
        x.assign(29, -1.0)?;
        assert_fails(x.assign(30, 0.0), ErrorKind::Index, "30");
        expected.slice_mut(s![3..9, 2]).fill(7.0);
        expected.row_mut(29).fill(-1.0);
        assert_near(&matrix(&x), &expected);
    }
    Ok(())
}

#[test]
fn a_system_that_does_not_fit_together_is_refused() {
    let device = eager_to_spread(4, 1 << 16);
    let (wide, square) = (global(&device, random(3, 4, 0)), global(&device, random(4, 4, 0)));
    assert_fails(linalg::inv(&wide), ErrorKind::Shape, "not square");
    assert_fails(linalg::solve(&square, &wide), ErrorKind::Shape, "right-hand sides");
    assert_fails(linalg::det(&global(&device, array![[1, 2], [3, 4]])), ErrorKind::Type, "f32");
}
