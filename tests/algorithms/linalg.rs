//! Factorisations are held to their defining equations, in `f64`.

use fastrand::Rng;
use tilery::linalg::{self, Linalg};
use tilery::prelude::*;
use tilery_check::Checks;

use crate::{assert_fails, converted, eager_to_spread, global, read};

type Matrix = Array2<f64>;

/// Residuals and departures from orthogonality are at most this many times n times epsilon.
const MULTIPLE: f64 = 3.0;

fn random(rows: usize, columns: usize) -> Matrix {
    let mut rng = Rng::with_seed((rows * 1000 + columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || 2.0 * rng.f64() - 1.0)
}

fn symmetric(a: &Matrix) -> Matrix {
    a / 2.0 + &a.t() / 2.0
}

fn matrix(array: &GlobalArray) -> Matrix {
    read(array).into_dimensionality().unwrap()
}

/// Frobenius's, and NaN if an entry is.
fn norm(a: &Matrix) -> f64 {
    a.fold(0.0, |norm, entry| norm.hypot(*entry))
}

/// A matrix on a device, and the equations that its factors must meet.
struct Subject(GlobalArray);

impl Subject {
    fn new(device: &Device, a: &Matrix, dtype: DType) -> Self {
        Self(global(device, converted(a, dtype)))
    }

    #[track_caller]
    fn assert_factors(&self, product: Matrix, q: &Matrix) {
        let (a, dtype) = (matrix(&self.0), self.0.dtype());
        let epsilon = if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let bound = MULTIPLE * a.nrows().max(a.ncols()) as f64 * epsilon;
        let (residual, skew) =
            (norm(&(product - &a)), norm(&(q.t().dot(q) - Matrix::eye(q.ncols()))));
        assert!(residual <= bound * norm(&a), "a residual of {residual:e} in {dtype} for\n{a:e}");
        assert!(skew <= bound, "q is {skew:e} from orthogonal in {dtype} for\n{a:e}");
    }

    fn qr(&self) -> [Matrix; 2] {
        let (q, r) = linalg::qr(&self.0).unwrap();
        let (q, r) = (matrix(&q), matrix(&r));
        assert_eq!(q.ncols(), q.nrows().min(r.ncols()));
        assert!(r.indexed_iter().all(|((i, j), &entry)| i <= j || entry == 0.0), "{r}");
        self.assert_factors(q.dot(&r), &q);
        [q, r]
    }

    fn hessenberg(&self) -> [Matrix; 2] {
        let (h, q) = linalg::hessenberg(&self.0).unwrap();
        let (h, q) = (matrix(&h), matrix(&q));
        assert!(h.indexed_iter().all(|((i, j), &entry)| i <= j + 1 || entry == 0.0), "{h}");
        self.assert_factors(q.dot(&h).dot(&q.t()), &q);
        [h, q]
    }

    fn eigh(&self) -> ArrayD<f64> {
        let (values, vectors) = linalg::eigh(&self.0).unwrap();
        let (values, vectors) = (read(&values), matrix(&vectors));
        assert!(values.iter().is_sorted(), "{values}");
        let scaled: Matrix = (&vectors * &values).into_dimensionality().unwrap();
        self.assert_factors(scaled.dot(&vectors.t()), &vectors);
        values
    }
}

fn factor_in_every_way(device: &Device, a: &Matrix, dtype: DType) {
    Subject::new(device, a, dtype).qr();
    Subject::new(device, a, dtype).hessenberg();
    Subject::new(device, &symmetric(a), dtype).eigh();
}

#[test]
fn every_small_size_is_factored_on_few_tiles_and_on_many() {
    for (tiles, dtype) in [(3, DType::F32), (40, DType::F64)] {
        let device = eager_to_spread(tiles, 1 << 16);
        (0..=17).for_each(|size| factor_in_every_way(&device, &random(size, size), dtype));
        assert_eq!(device.memory_used(), vec![0; tiles]);
    }
}

#[test]
fn a_larger_size_is_factored_on_a_whole_chip() {
    factor_in_every_way(&Device::new(Spec::mk2()), &random(45, 45), DType::F32);
}

#[test]
fn qr_takes_any_rectangle_and_columns_longer_than_a_tile() {
    let device = eager_to_spread(64, 4096);
    for (rows, columns) in [(1, 9), (9, 1), (5, 12), (31, 7), (0, 3), (3, 0), (1500, 3), (3, 900)] {
        Subject::new(&device, &random(rows, columns), DType::F32).qr();
    }
}

#[test]
fn awkward_matrices_give_no_nan() {
    let device = eager_to_spread(4, 1 << 16);
    let mut zero_columns = random(9, 9);
    zero_columns.slice_mut(s![.., ..;2]).fill(0.0);
    let [q, _] = Subject::new(&device, &random(9, 9), DType::F64).qr();
    let repeated = (&q * &array![1., 1., 1., 1., -2., -2., -2., 0., 0.]).dot(&q.t());
    let graded = random(9, 9) * Array1::logspace(10.0, -30.0, 0.0, 9);
    let low_rank = random(9, 2).dot(&random(2, 9));
    let (zeros, ones, identity) = (Matrix::zeros((9, 9)), Matrix::ones((9, 9)), Matrix::eye(9));
    for a in [zero_columns, repeated, graded, low_rank, zeros, ones, identity] {
        for (scale, dtype) in
            [(1.0, DType::F32), (1e30, DType::F32), (1e-30, DType::F32), (1e300, DType::F64)]
        {
            factor_in_every_way(&device, &(&a * scale), dtype);
        }
    }
}

#[test]
fn signs_are_lapacks() {
    let device = Device::new(Spec::mk2());
    let near = |a: &Matrix, b: Matrix| assert!(norm(&(a - b)) < 1e-14, "{a}");
    // A diagonal entry opposes the one that it replaces, and a clear column is left alone.
    let [q, r] = Subject::new(&device, &array![[3., 0.], [4., 5.]], DType::F64).qr();
    near(&q, array![[-0.6, -0.8], [-0.8, 0.6]]);
    near(&r, array![[-5., -4.], [0., 3.]]);
    let a = array![[1., 0., 0.], [-3., 1., 0.], [4., 0., 1.]];
    let [h, _] = Subject::new(&device, &a, DType::F64).hessenberg();
    near(&h, array![[1., 0., 0.], [5., 1., 0.], [0., 0., 1.]]);
}

#[test]
fn eigh_finds_known_values_from_the_lower_triangle_alone() -> Result<()> {
    let second_difference = Matrix::from_shape_fn((11, 11), |(i, j)| match i.checked_sub(j) {
        None => f64::NAN,
        Some(below) => [2.0, -1.0, 0.0][below.min(2)],
    });
    let (values, _) = linalg::eigh(&global(&Device::new(Spec::mk2()), second_difference))?;
    for (k, value) in (1..).zip(read(&values)) {
        let expected = 2.0 - 2.0 * (f64::from(k) * std::f64::consts::PI / 12.0).cos();
        assert!((value - expected).abs() < 1e-14, "{value} is not {expected}");
    }
    Ok(())
}

#[test]
fn reaching_the_limit_on_sweeps_is_reported() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let a = global(&device, random(8, 8));
    let report = |a, limit| {
        let found = Linalg::new().max_sweeps(limit).eigh_with_info(a).unwrap();
        (read(&found.sweeps)[[]], read(&found.converged)[[]] == 1.0)
    };
    assert_eq!([report(&a, 0), report(&a, 2)], [(0.0, false), (2.0, false)]);
    assert!(matches!(report(&a, usize::MAX), (4.0..10.0, true)));
    assert_eq!(report(&global(&device, Matrix::eye(8)), 5), (0.0, true));
    assert_fails(
        Linalg::new().max_sweeps(2).eigh(&a),
        ErrorKind::Limit,
        "not converge in 2 sweeps",
    );
    Ok(())
}

#[test]
fn nan_gives_nan_or_an_error() -> Result<()> {
    let device = Device::new(Spec::mk2());
    for (place, value) in [([3, 0], f64::NAN), ([2, 2], f64::NAN), ([4, 1], f64::INFINITY)] {
        let mut a = Matrix::eye(5);
        a[place] = value;
        let a = global(&device, a);
        assert_fails(linalg::eigh(&a), ErrorKind::Argument, "NaN or an infinity");
        assert!(read(&linalg::qr(&a)?.1).sum().is_nan());
        assert!(read(&linalg::hessenberg(&a)?.0).sum().is_nan());
    }
    assert_eq!(device.memory_used().iter().sum::<u64>(), 0);
    Ok(())
}

#[test]
fn what_is_no_real_matrix_is_refused() {
    let device = eager_to_spread(2, 1024);
    assert_fails(linalg::qr(&global(&device, [1.0])), ErrorKind::Shape, "not a matrix");
    assert_fails(linalg::qr(&global(&device, array![[1]])), ErrorKind::Type, "f32 or f64");
    let wide = global(&device, random(2, 3));
    assert_fails(linalg::eigh(&wide), ErrorKind::Shape, "not square");
    assert_fails(linalg::hessenberg(&wide), ErrorKind::Shape, "not square");
    assert_fails(
        linalg::qr(&global(&device, random(30, 30))),
        ErrorKind::TileMemory,
        "out of memory",
    );
}

fn all_factors(_: &Device, a: &HostArray) -> Result<[GlobalArray; 6]> {
    let a = &a.array();
    let [(q, r), (h, z), (values, vectors)] =
        [linalg::qr(a)?, linalg::hessenberg(a)?, linalg::eigh(a)?];
    Ok([q, r, h, z, values, vectors])
}

#[test]
fn all_three_ways_agree_and_every_vertex_passes_check_mode() -> Result<()> {
    let (a, spec) = (random(5, 5), eager_to_spread(12, 1 << 16).spec().clone());
    Checks::new().spec(spec.clone()).threads([2]).mirrors(all_factors, &a)?;
    Device::builder(spec).check(true).build()?.compile(all_factors, &a)?.run(&a).map(drop)
}

#[test]
fn the_program_does_not_grow_with_the_steps() -> Result<()> {
    let device = Device::new(Spec::mk2().with_tiles(4)?);
    let lines = |size: usize| {
        let program = device.compile(all_factors, Placeholder::host(DType::F32, [size; 2])?);
        program.map(|program| program.lowered().lines().count())
    };
    let (small, large) = (lines(64)?, lines(256)?);
    assert!(large < small * 3 / 2 && large < 256, "{small} lines, and then {large}");
    Ok(())
}
