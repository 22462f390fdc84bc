//! The number of an op's operands, and the dtypes that each may have.

use tilery_tensor::{DType, Result, TensorType, ensure};

use super::{Op, dtypes};
use crate::DTypeKind;

/// The most operands that an op may take.
const MAX_OPERANDS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Has the same dtype as the op's other data.
    Data,
    /// Has any dtype, whatever the others have.
    Independent,
    Predicate,
    Index,
    /// An index or a predicate.
    Choice,
}

impl Op {
    /// The dtype that a plain number takes as operand `position`, if the op or its other operands
    /// settle that. In `dtypes`, the plain numbers are `None`.
    #[doc(hidden)]
    pub fn number_dtype(&self, position: usize, dtypes: &[Option<DType>]) -> Option<DType> {
        match self.role(position) {
            Role::Data => (dtypes.iter().enumerate())
                .find_map(|(other, dtype)| dtype.filter(|_| self.role(other) == Role::Data)),
            Role::Independent => None,
            Role::Predicate => Some(DType::Bool),
            Role::Index | Role::Choice => Some(DType::I64),
        }
    }

    /// The dtype that a loop index, or another weak scalar of dtype `own`, takes as operand
    /// `position`. In `strong`, the operands that are not arrays are `None`.
    #[doc(hidden)]
    pub fn weak_dtype(&self, position: usize, own: DType, strong: &[Option<DType>]) -> DType {
        let data =
            self.number_dtype(position, strong).filter(|_| self.role(position) == Role::Data);
        data.filter(|&data| DTypeKind::of(own) <= DTypeKind::of(data)).unwrap_or(own)
    }

    fn operand_name(&self, position: usize) -> &'static str {
        let info = self.info();
        info.operands.get(position).copied().or(info.variadic).unwrap_or_default()
    }

    fn role(&self, position: usize) -> Role {
        match self.operand_name(position) {
            _ if matches!(self, Self::Sort { .. } | Self::SortKeyVal { .. }) => Role::Independent,
            "pred" => Role::Predicate,
            "indices" | "start_indices" => Role::Index,
            "which" => Role::Choice,
            _ => Role::Data,
        }
    }

    /// Checks the number of operands and their dtypes, and returns the dtype of the data.
    pub(super) fn check_operands(&self, operands: &[TensorType]) -> Result<Option<DType>> {
        self.check_count(operands.len())?;
        let mut data: Option<&TensorType> = None;
        for (position, operand) in operands.iter().enumerate() {
            let role = self.role(position);
            let accepted = match role {
                Role::Data | Role::Independent => &self.info().dtypes,
                Role::Predicate => dtypes::class::bool,
                Role::Index => dtypes::INTEGERS,
                Role::Choice => dtypes::BITS,
            };
            ensure!(accepted.contains(&operand.dtype()), Type,
                "{} is {operand}, but the op takes {} there",
                self.operand_name(position), dtypes::describe(accepted);
                "convert it with convert_element_type");
            if role == Role::Data {
                let first = *data.get_or_insert(operand);
                ensure!(first.dtype() == operand.dtype(), Type,
                    "the operands {first} and {operand} have different dtypes";
                    "dtypes are never promoted: convert one with astype");
            }
        }
        Ok(data.map(TensorType::dtype))
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let info = self.info();
        // A scalar has no axes, so a list of starts may be empty.
        let least = info.operands.len()
            + usize::from(info.variadic.is_some() && self.role(usize::MAX) != Role::Index);
        let (fits, qualifier) = match info.variadic {
            Some(_) => (given >= least, "at least "),
            None => (given == least, ""),
        };
        let plural = if least == 1 { "" } else { "s" };
        ensure!(fits, Type, "the op takes {qualifier}{least} operand{plural}, not {given}";
            "call it as {}", info.signature());
        ensure!(given <= MAX_OPERANDS, Limit,
            "the op has {given} operands, and the limit is {MAX_OPERANDS}";
            "apply it to groups of them first");
        Ok(())
    }
}
