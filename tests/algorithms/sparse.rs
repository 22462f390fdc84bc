//! Sparse matrices, against loops over their entries.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilery::prelude::*;
use tilery::sparse::Matrix;

const COLUMNS: usize = 6;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..Default::default() })]
    #[test]
    fn products_match_a_dense_matrix(
        rows in prop::collection::vec(prop::collection::vec((0..COLUMNS as u8, -9..9i32), 0..40), 0..6),
        tiles in 1..48usize,
    ) {
        let (mut dense, mut indptr) = (Array2::<i32>::zeros((rows.len(), COLUMNS)), vec![0u32]);
        for (row, entries) in rows.iter().enumerate() {
            entries.iter().for_each(|&(column, value)| dense[[row, column.into()]] += value);
            indptr.push(indptr[row] + entries.len() as u32);
        }
        let (indices, data): (Vec<_>, Vec<_>) = rows.concat().into_iter().unzip();
        let device = Device::new(Spec::mk2().with_tiles(48)?);
        let m = Matrix::on_tiles(&device, (data, indices, indptr, dense.dim()), 0..tiles)?;

        let x = Array2::from_shape_fn((COLUMNS, 2), |(i, j)| (3 * i + j) as i32);
        let y = Array1::from_iter(1..=rows.len() as i32);
        prop_assert_eq!(m.matmul(&x)?.to_array::<i32, Ix2>()?, dense.dot(&x));
        prop_assert_eq!(m.t()?.matmul(&y)?.to_array::<i32, Ix1>()?, dense.t().dot(&y));
        let doubled = m.with_data(&(m.data() * 2)?)?;
        prop_assert_eq!(doubled.matmul(&x)?.to_array::<i32, Ix2>()?, dense.dot(&x) * 2);
    }
}
