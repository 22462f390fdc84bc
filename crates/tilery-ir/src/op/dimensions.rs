//! The ops' parameters that are more than numbers: modes, padding and the roles of axes.

/// Where `round` sends a number that is halfway between two whole ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RoundingMethod {
    /// 2.5 goes to 3.
    AwayFromZero,
    /// 2.5 goes to 2.
    ToNearestEven,
}

/// What is added to the ends of each axis before windows slide over it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Nothing.
    Valid,
    /// The least that gives `ceil(length / stride)` windows. An odd element goes at the high end.
    Same,
    /// As `Same`, with an odd element at the low end.
    SameLower,
    /// `(low, high)` for each axis. A negative amount crops.
    Explicit(Vec<(isize, isize)>),
}

/// The roles of the axes in `dot_general`. The two sides' lists pair up in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotDimensions {
    /// The axes of `lhs` that are summed over.
    pub lhs_contracting: Vec<isize>,
    /// The axes of `rhs` that are summed over.
    pub rhs_contracting: Vec<isize>,
    /// The axes of `lhs` along which there are separate products.
    pub lhs_batch: Vec<isize>,
    /// The axes of `rhs` along which there are separate products.
    pub rhs_batch: Vec<isize>,
}

/// The roles of the axes in `conv_general_dilated`, as in `jax.lax.ConvDimensionNumbers`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvDimensions {
    /// The axes of `lhs`: batch, feature, then the spatial ones.
    pub lhs_spec: Vec<usize>,
    /// The axes of `rhs`: output feature, input feature, then the spatial ones.
    pub rhs_spec: Vec<usize>,
    /// The axes of the result: batch, feature, then the spatial ones.
    pub out_spec: Vec<usize>,
}

impl ConvDimensions {
    /// The layouts `NC...`, `OI...` and `NC...` for arrays of `rank` axes.
    pub fn channels_first(rank: usize) -> Self {
        let spec = || (0..rank).collect();
        Self { lhs_spec: spec(), rhs_spec: spec(), out_spec: spec() }
    }

    /// Reads layouts such as `"NHWC"`, `"HWIO"` and `"NHWC"`, if their letters agree.
    ///
    /// The spatial axes are numbered in the order that `rhs` has them.
    pub fn from_layouts(lhs: &str, rhs: &str, out: &str) -> Option<Self> {
        let spatial = rhs.chars().filter(|letter| !matches!(letter, 'O' | 'I'));
        let spec = |layout: &str, leading: &str| {
            let spec: Option<Vec<_>> = (leading.chars().chain(spatial.clone()))
                .map(|letter| layout.chars().position(|other| other == letter))
                .collect();
            spec.filter(|spec| spec.len() == layout.chars().count())
        };
        Some(Self {
            lhs_spec: spec(lhs, "NC")?,
            rhs_spec: spec(rhs, "OI")?,
            out_spec: spec(out, "NC")?,
        })
    }
}
