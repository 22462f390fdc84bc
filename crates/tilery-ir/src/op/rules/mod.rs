//! The shape rules: every check of an op against its operands, and the types of its results.
//!
//! Once they pass, neither the mirror nor a kernel may panic on those operands.

mod axes;
mod generated;
mod indexing;
mod layout;
mod order;
mod product;
mod window;

pub use axes::resolve_axis;
pub use indexing::index_out_of_range;
pub use window::WindowAxis;

use tilery_tensor::{DType, Result, TensorType, ensure};

use super::Op;

impl Op {
    /// The types of one shard's results, given those of one shard's operands.
    ///
    /// Fails if the number of operands, their dtypes or their shapes don't suit the op and its
    /// parameters, or if a result or the work is beyond the limits.
    #[doc(hidden)]
    pub fn result_types(&self, operands: &[TensorType]) -> Result<Vec<TensorType>> {
        let results = self.result_shapes(operands)?;
        self.check_host_work(operands, &results).map(|()| results)
    }

    /// Fails if the host would take hours over one shard. An estimate doesn't ask.
    pub(crate) fn check_host_work(
        &self,
        operands: &[TensorType],
        results: &[TensorType],
    ) -> Result<()> {
        match self {
            Self::DotGeneral { .. } | Self::ConvGeneralDilated { .. } => {
                product::check_work(&results[0], self.terms(operands))
            }
            Self::ReduceWindowSum { .. }
            | Self::ReduceWindowMax { .. }
            | Self::ReduceWindowMin { .. } => {
                window::check_work(&operands[0], &results[0], self.terms(operands))
            }
            _ if self.is_scatter() => indexing::check_work(&operands[2], self.scattered(operands)),
            _ => Ok(()),
        }
    }

    /// [`result_types`](Self::result_types), however much work the op is.
    pub(crate) fn result_shapes(&self, operands: &[TensorType]) -> Result<Vec<TensorType>> {
        let data = self.check_operands(operands)?;
        let result = match (self, operands) {
            (_, []) => generated::result(self)?,
            (Self::SetSeeds, [seeds]) => return generated::check_seeds(seeds).map(|()| vec![]),
            (Self::StochasticRound, [x]) => x.with_dtype(DType::F16),
            (Self::BitcastConvertType { new_dtype }, [x]) => layout::bitcast(x, *new_dtype)?,
            (Self::Rotation2d, [cs, x, y]) => return product::rotation(cs, x, y),

            (
                Self::ReduceSum { axes }
                | Self::ReduceProd { axes }
                | Self::ReduceMax { axes }
                | Self::ReduceMin { axes }
                | Self::ReduceAnd { axes }
                | Self::ReduceOr { axes },
                [x],
            ) => axes::without(x, axes)?,
            (Self::Argmax { axis, index_dtype } | Self::Argmin { axis, index_dtype }, [x]) => {
                order::extreme_position(x, *axis, *index_dtype)?
            }
            (
                Self::Cumsum { axis, .. }
                | Self::Cumprod { axis, .. }
                | Self::Cummax { axis, .. }
                | Self::Cummin { axis, .. },
                [x],
            ) => axes::one(*axis, x).map(|_| x.clone())?,
            (
                Self::ReduceWindowSum { .. }
                | Self::ReduceWindowMax { .. }
                | Self::ReduceWindowMin { .. },
                [x],
            ) => window::pool(x, &self.window(operands)?)?,

            (Self::Reshape { new_sizes, dimensions }, [x]) => {
                layout::reshape(x, new_sizes, dimensions.as_deref())?
            }
            (Self::Transpose { permutation }, [x]) => layout::transpose(x, permutation)?,
            (Self::BroadcastInDim { shape, broadcast_dimensions }, [x]) => {
                layout::broadcast_in_dim(x, shape, broadcast_dimensions)?
            }
            (Self::Rev { dimensions }, [x]) => axes::distinct(dimensions, x).map(|_| x.clone())?,
            (Self::Pad { padding_config }, [x, value]) => layout::pad(x, value, padding_config)?,
            (Self::Slice { start_indices, limit_indices, strides }, [x]) => {
                layout::slice(x, start_indices, limit_indices, strides.as_deref())?
            }
            (Self::DynamicSlice { slice_sizes }, [x, starts @ ..]) => {
                indexing::block(x, slice_sizes, starts)?
            }
            (Self::DynamicUpdateSlice, [x, update, starts @ ..]) => {
                indexing::block(x, update.shape(), starts).map(|_| x.clone())?
            }
            (Self::Concatenate { dimension }, _) => layout::concatenate(operands, *dimension)?,

            (Self::Take { axis }, [x, indices]) => indexing::take(x, indices, *axis)?,
            (Self::TakeAlongAxis { axis }, [x, indices]) => {
                indexing::take_along_axis(x, indices, *axis)?
            }
            (
                Self::Scatter { axis }
                | Self::ScatterAdd { axis }
                | Self::ScatterMul { axis }
                | Self::ScatterMin { axis }
                | Self::ScatterMax { axis },
                [x, indices, updates],
            ) => indexing::scatter(x, indices, updates, *axis)?,

            (Self::DotGeneral { dimension_numbers, preferred_element_type }, [lhs, rhs]) => {
                product::dot(lhs, rhs, dimension_numbers, *preferred_element_type)?
            }
            (Self::ConvGeneralDilated { .. }, [lhs, rhs]) => product::convolve(self, lhs, rhs)?,
            (Self::Sort { dimension, num_keys }, _) => {
                return order::sort(operands, *dimension, *num_keys);
            }
            (Self::SortKeyVal { dimension }, _) => return order::sort(operands, *dimension, 1),
            (Self::TopK { k, axis }, [x]) => return order::top_k(x, *k, *axis),

            _ => {
                assert!(self.is_elementwise(), "{self} has no shape rule");
                self.elementwise_result(operands, data.expect("an element-wise op has data"))?
            }
        };
        Ok(vec![result])
    }

    fn elementwise_result(&self, operands: &[TensorType], data: DType) -> Result<TensorType> {
        let dtype = match *self {
            Self::ConvertElementType { new_dtype } => new_dtype,
            Self::IntegerPow { y } => {
                ensure!(y >= 0 || data.is_float(), Type,
                    "{} can't be raised to the negative power {y}", operands[0];
                    "convert it to a float first");
                data
            }
            Self::SelectN => {
                let cases = operands.len() - 1;
                ensure!(cases <= 2 || operands[0].dtype() != DType::Bool, Type,
                    "a bool can't choose among {cases} cases"; "make `which` an integer");
                data
            }
            _ => self.info().expression.as_ref().and_then(|row| row.result).unwrap_or(data),
        };
        TensorType::new(dtype, axes::broadcast(operands)?)
    }
}
