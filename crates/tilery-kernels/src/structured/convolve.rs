//! Convolution as a matrix product for each group: the filters times a matrix of patches.
//!
//! The patches have a row for each tap and input feature, and a column for each image and place of
//! the window. They are gathered a few taps at a time, which bounds the scratch.

use tilery_ir::op::{ConvDimensions, Op};
use tilery_tensor::{Shape, TensorType, row_major_strides};

use super::layout::Rearrangement;
use super::matrix::{Entry, Product, entry_dtype, panel_bytes, with_entry};
use super::plan::carve;
use super::window::Window;
use super::{Plan, Types, product};
use crate::SimdLevel;
use crate::strided::{Axes, CopyAxis, copy_strided};
use crate::value::{cast, cast_mut};

/// The bytes of patches to gather at once, unless one tap's are more.
const PATCH_BYTES: usize = 256 << 10;

struct Convolution {
    window: Window,
    /// One group's input features and images, from the operand to one tap's rows of the patches.
    features: CopyAxis,
    images: CopyAxis,
    /// The elements in the operand from one group to the next.
    group_stride: usize,
    /// One group's output features.
    filters: usize,
}

pub fn plan(types: Types<'_>, op: &Op) -> Plan {
    let Op::ConvGeneralDilated {
        dimension_numbers, feature_group_count, batch_group_count, ..
    } = op
    else {
        unreachable!("{op} is no convolution")
    };
    let dtype = entry_dtype(types.working());
    let [lhs, rhs] = [0, 1].map(|position| types.operands[position].with_dtype(dtype));
    if rhs.size() == 0 {
        return product::zeros();
    }
    let ConvDimensions { lhs_spec, rhs_spec, out_spec } =
        dimension_numbers.clone().unwrap_or_else(|| ConvDimensions::channels_first(lhs.ndim()));
    let strides = row_major_strides(lhs.shape());
    let window = Window::new(
        op.window(types.operands).expect("the shape rule has passed"),
        lhs_spec[2..].iter().map(|&axis| strides[axis]).collect(),
    );
    let (images, features) = (types.result.shape()[out_spec[0]], rhs.shape()[rhs_spec[1]]);
    let (image_stride, feature_stride) = (strides[lhs_spec[0]], strides[lhs_spec[1]]);
    let convolution = Convolution {
        features: CopyAxis::new(features, feature_stride, images * window.places()),
        images: CopyAxis::new(images, image_stride, window.places()),
        group_stride: match batch_group_count {
            1 => features * feature_stride,
            _ => images * image_stride,
        },
        filters: rhs.shape()[rhs_spec[0]] / (feature_group_count * batch_group_count),
        window,
    };
    let filter_order = [&rhs_spec[..1], &rhs_spec[2..], &rhs_spec[1..2]].concat();
    let plan = with_entry!(dtype, T => convolution.into_plan::<T>(types.level))
        .reading_rearranged(1, Rearrangement::transpose(&rhs, &filter_order));

    // The products give the result's axes in the order feature, batch, spatial.
    let mut computed = out_spec;
    computed.swap(0, 1);
    let shape: Shape = computed.iter().map(|&axis| types.result.shape()[axis]).collect();
    let mut order: Shape = (0..shape.len()).collect();
    order.sort_by_key(|&position| computed[position]);
    let computed = TensorType::new(dtype, shape).expect("it has the result's size");
    let layout = Rearrangement::transpose(&computed, &order);
    let plan = match layout.is_identity() {
        true => plan,
        false => plan.with_finished(0, layout.bytes(), move |from, to| layout.apply(from, to)),
    };
    types.computing_in(dtype, &[0, 1], plan)
}

impl Convolution {
    fn into_plan<T: Entry>(self, level: SimdLevel) -> Plan {
        let (taps, features) = (self.window.taps(), self.features.len);
        let (rows, columns) = (self.filters, self.images.len * self.window.places());
        let tap_bytes = features * columns * size_of::<T>();
        let at_once = (PATCH_BYTES / tap_bytes).clamp(1, taps);
        let (patch_bytes, panel_bytes) = (at_once * tap_bytes, panel_bytes(at_once * features));
        let plan = Plan::new(move |mut call| {
            let patches = carve(&mut call.scratch, patch_bytes);
            let panel = cast_mut::<T>(carve(&mut call.scratch, panel_bytes));
            let left_stride = taps * features;
            let filters = cast::<T>(call.inputs[1]).chunks_exact(rows * left_stride);
            let results = cast_mut::<T>(call.outputs[0]).chunks_exact_mut(rows * columns);
            for (group, (filters, result)) in filters.zip(results).enumerate() {
                for first in (0..taps).step_by(at_once) {
                    let count = at_once.min(taps - first);
                    for (tap, rows) in (first..first + count).zip(patches.chunks_mut(tap_bytes)) {
                        self.gather(size_of::<T>(), call.inputs[0], group, tap, rows);
                    }
                    let (left, right) = (&filters[first * features..], cast(patches));
                    let (depth, accumulate) = (count * features, first > 0);
                    Product {
                        left,
                        left_stride,
                        right,
                        result,
                        rows,
                        depth,
                        columns,
                        accumulate,
                        panel,
                        upcoming: [&[]; 2],
                    }
                    .run(level);
                }
            }
        });
        plan.with_scratch(patch_bytes).with_scratch(panel_bytes)
    }

    /// Fills one tap's rows of the patches.
    fn gather(&self, width: usize, x: &[u8], group: usize, tap: usize, rows: &mut [u8]) {
        rows.fill(0);
        let mut axes = Axes::from_slice(&[self.features, self.images]);
        if let Some(corner) = self.window.tap(tap, &mut axes) {
            copy_strided(width, &axes, x, group * self.group_stride + corner.from, rows, corner.to);
        }
    }
}
