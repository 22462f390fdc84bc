//! Cannon's and SUMMA's products.

use tilery::linalg::{self, Linalg, Method};
use tilery::prelude::*;
use tilery_check::Checks;

use crate::{assert_fails, converted, global, read};

const METHODS: [Method; 2] = [Method::Cannon, Method::Summa];

fn whole_numbers(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * i + 3 * j) % 7) as f64 - 3.0)
}

#[test]
fn any_shapes_multiply_on_any_grid() -> Result<()> {
    let device = Device::new(Spec::mk2());
    for [rows, inner, columns] in [[1, 1, 1], [7, 5, 9], [2, 13, 3], [4, 0, 3], [0, 2, 2]] {
        let (a, b) = (whole_numbers(rows, inner), whole_numbers(inner, columns));
        let expected = a.dot(&b).into_dyn();
        for (tiles, dtype) in [(1, DType::F32), (5, DType::F64), (9, DType::F16), (30, DType::I32)]
        {
            let [a, b] = [&a, &b].map(|it| global(&device, converted(it, dtype)));
            assert_eq!(read(&linalg::matmul(&a, &b)?), expected);
            for method in METHODS {
                let product =
                    Linalg::new().tiles(&(0..tiles).into_tiles()?).matmul(&a, &b, method)?;
                assert_eq!((product.dtype(), read(&product)), (dtype, expected.clone()));
            }
        }
    }
    Ok(())
}

#[test]
fn each_method_moves_the_blocks_that_its_pattern_says() -> Result<()> {
    let (device, a) = (Device::new(Spec::mk2()), whole_numbers(48, 48));
    // On a 3x3 grid each tile needs two more blocks of each factor. Cannon's skew moves six more.
    for (method, blocks) in METHODS.into_iter().zip([2 * (18 + 6), 2 * 18]) {
        let square =
            |_: &Device, a: &HostArray| Linalg::new().matmul(&a.array(), &a.array(), method);
        assert_eq!(device.compile(square, &a)?.estimate()?.exchange_bytes(), blocks * 16 * 16 * 8);
        Checks::new().threads([2]).mirrors(square, &a)?;
    }
    Ok(())
}

#[test]
fn factors_that_do_not_suit_each_other_are_refused() {
    let device = Device::new(Spec::mk2());
    let (wide, integers) =
        (global(&device, whole_numbers(2, 3)), global(&device, Array2::<i32>::eye(3)));
    assert_fails(Linalg::new().matmul(&wide, &wide, Method::Cannon), ErrorKind::Shape, "columns");
    assert_fails(Linalg::new().matmul(&wide, &integers, Method::Summa), ErrorKind::Type, "dtype");
}
