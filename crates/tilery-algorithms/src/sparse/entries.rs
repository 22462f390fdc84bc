//! Which entries a matrix has, on the host.

use tilery_ir::{Table, integer_at};
use tilery_tensor::{Result, Tensor, Tuple, check_interrupt, ensure, try_with_capacity};

/// The place of each entry. They are in the order of their rows.
pub(super) struct Entries {
    pub shape: [usize; 2],
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Entries {
    /// Checks compressed sparse rows.
    pub fn of_csr(indices: &Tensor, indptr: &Tensor, shape: [usize; 2]) -> Result<Self> {
        for (name, list) in [("indices", indices), ("indptr", indptr)] {
            ensure!(list.dtype().is_integer() || list.ty().size() == 0, Type, "{name} is {}", list.ty(); "give integers");
            ensure!(list.ty().ndim() == 1, Shape, "{name} is {}", list.ty(); "give a vector");
        }
        let count = indices.ty().size();
        // With its padding, a deal has at most twice the entries.
        [shape[0], shape[1], 2 * count].into_iter().try_for_each(Table::check_rows)?;
        ensure!(indptr.ty().size() == shape[0] + 1, Shape,
            "indptr has {} entries, but the matrix has shape {}", indptr.ty().size(), Tuple(&shape);
            "give the start of each row, and then the number of entries");
        let ends = [0, shape[0]].map(|row| integer_at(indptr, row));
        ensure!(ends == [0, count as i128], Argument,
            "indptr runs from {} to {}, but there are {count} indices", ends[0], ends[1];
            "it starts at 0, and ends at the number of entries");

        let (mut rows, mut columns) = (try_with_capacity(count)?, try_with_capacity(count)?);
        for row in 0..shape[0] {
            let end = integer_at(indptr, row + 1);
            ensure!((rows.len() as i128..=count as i128).contains(&end), Argument,
                "indptr[{}] is {end}, after {}", row + 1, rows.len();
                "it never falls, and never exceeds the {count} entries");
            rows.resize(end as usize, row as u32);
        }
        check_interrupt()?;
        for entry in 0..count {
            let column = integer_at(indices, entry);
            ensure!((0..shape[1] as i128).contains(&column), Index,
                "indices[{entry}] is {column}, but the matrix has {} columns", shape[1];
                "columns count from 0");
            columns.push(column as u32);
        }
        Ok(Self { shape, rows, columns })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The entries of the transpose, and for each of them its number here.
    pub fn transposed(&self) -> (Self, Vec<u32>) {
        let mut by_column: Vec<_> = self.columns.iter().copied().zip(0u32..).collect();
        by_column.sort_unstable();
        let (rows, order): (_, Vec<_>) = by_column.into_iter().unzip();
        let columns = order.iter().map(|&entry| self.rows[entry as usize]).collect();
        (Self { shape: [self.shape[1], self.shape[0]], rows, columns }, order)
    }
}
