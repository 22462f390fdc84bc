//! A value's type and data, free of its device, and the report when two differ.

use tilery_compare::{Comparison, Side, Tolerance, coordinates};
use tilery_ir::ValueType;
use tilery_runtime::Value;
use tilery_tensor::{Result, Tensor, Tuple, ensure, error};

#[derive(Clone, PartialEq)]
pub(crate) struct Snapshot {
    pub ty: ValueType,
    pub data: Tensor,
}

impl Snapshot {
    /// Charges nothing.
    pub fn of(value: &Value) -> Result<Self> {
        Ok(Self { ty: value.ty().clone(), data: value.peek()? })
    }

    pub fn all(values: &[Value]) -> Result<Vec<Self>> {
        values.iter().map(Self::of).collect()
    }

    fn side(&self) -> Result<Side> {
        match self.ty.tiles() {
            Some(tiles) => Side::on_tiles(self.data.clone(), tiles.to_vec()),
            None => Ok(self.data.clone().into()),
        }
    }
}

/// Two values that should agree, each with the words for where it came from: "on the mirror".
pub(crate) struct Pair<'a> {
    pub actual: (&'a str, &'a Snapshot),
    pub reference: (&'a str, &'a Snapshot),
}

impl Pair<'_> {
    /// Fails unless every bit agrees.
    pub fn identical(&self) -> Result<()> {
        self.excusing(|_| false)
    }

    /// Fails at the first element whose bits differ, unless `excused` holds for its position.
    pub fn excusing(&self, excused: impl Fn(usize) -> bool) -> Result<()> {
        self.same_type()?;
        let [actual, reference] = [self.actual, self.reference]
            .map(|(_, it)| it.data.as_bytes().chunks(it.data.dtype().width()));
        let mut elements = actual.zip(reference).enumerate();
        let Some((position, _)) = elements.find(|(at, (a, b))| a != b && !excused(*at)) else {
            return Ok(());
        };
        let comparison = self.comparison(Tolerance::EXACT.with_equal_nan(true))?;
        self.mismatch(&coordinates(position, self.actual.1.data.shape()), &comparison)
    }

    /// Fails unless the comparator passes them.
    pub fn within(&self, tolerance: Tolerance) -> Result<()> {
        self.same_type()?;
        let comparison = self.comparison(tolerance)?;
        match comparison.passed() {
            true => Ok(()),
            false => {
                let worst = comparison.worst().into_iter().next();
                self.mismatch(&worst.map(|it| it.index).unwrap_or_default(), &comparison)
            }
        }
    }

    fn same_type(&self) -> Result<()> {
        let ((here, actual), (there, reference)) = (self.actual, self.reference);
        ensure!(
            actual.data.ty() == reference.data.ty(),
            Check,
            "it is {} {here}, but {} {there}",
            actual.ty,
            reference.ty
        );
        Ok(())
    }

    fn comparison(&self, tolerance: Tolerance) -> Result<Comparison> {
        Comparison::new(self.actual.1.side()?, self.reference.1.side()?, tolerance)
    }

    fn mismatch(&self, index: &[usize], comparison: &Comparison) -> Result<()> {
        let ((here, actual), (there, reference)) = (self.actual, self.reference);
        let axes = index.iter().zip(actual.data.shape());
        let position = axes.fold(0, |position, (at, len)| position * len + at);
        let [got, wanted] = [actual, reference]
            .map(|it| it.data.number(position).map(|it| it.to_string()).unwrap_or_default());
        let tile = actual.ty.tiles().zip(index.first()).and_then(|(tiles, &at)| tiles.get(at));
        let tile = tile.map(|tile| format!(", on tile {tile},")).unwrap_or_default();
        let report = match comparison.passed() {
            true => "they differ only in their bits".to_owned(),
            false => comparison.to_string(),
        };
        Err(error!(
            Check,
            "element {}{tile} is {got} {here}, but {wanted} {there}\n{}",
            Tuple(index),
            report.trim_end()
        ))
    }
}
