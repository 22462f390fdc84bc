//! Global arrays. Each function translates its arguments, and calls one method of the Rust API.

mod given;
mod numeric;

use pyo3::prelude::*;
use tilery_global::nn::{self, Gelu};
use tilery_global::{AnyTerm, GlobalArray, Side, einsum, shard, visualize};
use tilery_runtime::{Purpose, Sendable};
use tilery_tensor::{DType, Result};

use self::given::{Array, Axes, Given, Index, Mode, Named, Promoted, Sliding, Term};
pub use self::numeric::Numeric;
use crate::boundary::library_call;
use crate::device::Device;
use crate::mesh::{GivenLayout, Mesh};
use crate::tensor::Tensor;
use crate::value::{Plain, Type, Value};

/// The functions on global arrays. A value of any kind counts as one.
#[pyclass(frozen, module = "tilery._native")]
pub struct Global;

#[derive(IntoPyObject)]
enum Outcome {
    One(Value),
    Several(Vec<Value>),
    /// Arrays that may be complex, each as the list of its parts.
    Parts(Vec<Vec<Value>>),
    Data(Tensor),
    Layout(Option<(Mesh, Vec<Vec<String>>)>),
    Texts((String, String)),
}

impl From<GlobalArray> for Outcome {
    fn from(array: GlobalArray) -> Self {
        array.into_value().into()
    }
}

impl From<tilery_runtime::Value> for Outcome {
    fn from(value: tilery_runtime::Value) -> Self {
        Self::One(value.into())
    }
}

impl From<Vec<GlobalArray>> for Outcome {
    fn from(arrays: Vec<GlobalArray>) -> Self {
        Self::Several(arrays.into_iter().map(|array| array.into_value().into()).collect())
    }
}

// Not generic, so that it is compiled once for all the functions.
fn run(
    py: Python<'_>,
    name: &str,
    work: &(dyn Fn() -> Result<Outcome> + Sync),
) -> PyResult<Outcome> {
    library_call(py, name, work)
}

/// A row is the function's name and parameters, the name in errors if that differs, and its body.
macro_rules! functions {
    ($Class:ident: $($name:ident($($parameter:ident: $Given:ty),*) $(as $label:literal)? => $body:expr;)*) => {
        #[pymethods]
        impl $Class {
            $(
                #[staticmethod]
                fn $name(py: Python<'_>, $($parameter: $Given),*) -> PyResult<Outcome> {
                    run(py, [$($label,)? stringify!($name)][0], &|| {
                        $(let $parameter = $parameter.open()?;)*
                        $body.map(Outcome::from)
                    })
                }
            )*
        }
    };
}

use functions;

functions! { Global:
    array(x: Array) => Result::Ok(x);
    to_value(x: Array) as "reshard" => x.to_value();
    to_host(x: Array) as "read" => x.into_leaf(Purpose::Read);
    made_like(x: Array, model: Py<Type>) as "reshard" => x.into_leaf(Purpose::Like(&model));
    read(x: Array) => x.to_tensor().map(|data| Outcome::Data(Tensor(data)));
    peek(x: Array) as "read" => x.preview().map(|data| Outcome::Data(Tensor(data)));
    layout(x: Array) => Result::Ok(Outcome::Layout(x.layout().map(described)));
    picture(x: Array) as "visualize" => Result::Ok(visualize(&x)).map(|it| Outcome::Texts((it.to_string(), it.to_html())));
    shards(x: Array) => x.shards().map(|blocks| blocks.as_value().clone());
    from_shards(blocks: Py<Value>, layout: GivenLayout, shape: Vec<usize>) =>
        GlobalArray::from_shards(&blocks, &layout, shape);
    shard(x: Array, layout: Option<GivenLayout>) => shard(x.device(), &x, layout.as_ref());
    reshard(x: Array, layout: GivenLayout) => x.reshard(&layout);
    full(device: Py<Device>, shape: Vec<usize>, value: Plain, dtype: Named) =>
        GlobalArray::full(&device, shape, value, dtype);
    arange(device: Py<Device>, len: usize, dtype: Named) => GlobalArray::arange(&device, len, dtype);
    eye(device: Py<Device>, rows: usize, columns: usize, k: isize, dtype: Named) => GlobalArray::eye(&device, [rows, columns], k, dtype);
    linspace(device: Py<Device>, start: f64, stop: f64, count: usize, reaches_stop: bool) =>
        GlobalArray::linspace(&device, [start, stop], count, reaches_stop);
    settled(x: Array) as "shard" => x.settled();

    astype(x: Array, dtype: Named) => x.astype(dtype);
    clip(x: Array, min: Option<Term>, max: Option<Term>) => x.clip::<AnyTerm>(min, max);
    round(x: Array, decimals: isize) => x.round(decimals.clamp(-999, 999) as i32);
    isclose(x: Array, y: Term, rtol: f64, atol: f64, equal_nan: bool) => x.isclose(y, rtol, atol, equal_nan);

    sum(x: Array, axes: Axes, dtype: Option<Named>) => x.sum_as(axes, dtype.unwrap_or(x.summing_dtype()));
    prod(x: Array, axes: Axes, dtype: Option<Named>) => x.prod_as(axes, dtype.unwrap_or(x.summing_dtype()));
    mean(x: Array, axes: Axes, dtype: Option<Named>) => or_as(or_as(x, dtype)?.mean(axes)?, dtype);
    var(x: Array, axes: Axes, ddof: usize) => x.var(axes, ddof);
    std(x: Array, axes: Axes, ddof: usize) => x.std(axes, ddof);
    min(x: Array, axes: Axes) => x.min(axes);
    max(x: Array, axes: Axes) => x.max(axes);
    all(x: Array, axes: Axes) => x.all(axes);
    any(x: Array, axes: Axes) => x.any(axes);
    argmax(x: Array, axes: Axes) => x.argmax(axes);
    argmin(x: Array, axes: Axes) => x.argmin(axes);
    norm(x: Array, order: f64, axes: Axes) => x.norm(order, axes);
    matrix_norm(x: Array, order: f64, axes: Axes) as "norm" => x.matrix_norm(order, axes);
    cumsum(x: Array, axis: isize, dtype: Option<Named>) => or_as(x.astype(dtype.unwrap_or(x.summing_dtype()))?.cumsum(axis)?, dtype);
    cumprod(x: Array, axis: isize, dtype: Option<Named>) => or_as(x.astype(dtype.unwrap_or(x.summing_dtype()))?.cumprod(axis)?, dtype);
    diff(x: Array, times: usize, axis: isize) => x.diff(times, axis);
    sort(x: Array, axis: isize) => x.sort(axis);
    argsort(x: Array, axis: isize) => x.argsort(axis);

    nanmax(x: Array, axes: Axes) => x.nanmax(axes);
    nanmin(x: Array, axes: Axes) => x.nanmin(axes);
    nanmean(x: Array, axes: Axes) => x.nanmean(axes);
    nanvar(x: Array, axes: Axes, ddof: f64) => x.nanvar(axes, ddof);
    without_nans(x: Array, value: Term) => x.without_nans(value);
    quantile(x: Array, fractions: Array, axes: Axes, skips_nans: bool) => x.quantile(&fractions, axes, skips_nans);
    cov(x: Array, ddof: f64) => x.cov(ddof);
    searchsorted(x: Array, values: Array, is_right: bool) => x.searchsorted(&values, if is_right { Side::Right } else { Side::Left });
    isin(x: Array, others: Array) => x.isin(&others);
    nonzero(x: Array) => x.nonzero();
    unravel_index(x: Array, shape: Vec<usize>) => x.unravel_index(shape);
    unique(keys: Vec<Array>) => GlobalArray::unique_by(&keys).map(|it| vec![it.values, it.first, it.inverse, it.counts]);
    bincount(x: Array, weights: Option<Array>, least_len: usize) => x.bincount(weights.as_ref(), least_len);
    histogram(x: Array, edges: Array, weights: Option<Array>) => x.histogram(&edges, weights.as_ref());
    interp(x: Array, xs: Array, ys: Array) => x.interp(&xs, &ys);
    convolve(pair: Promoted) => pair[0].convolve(&pair[1]);
    gradient(x: Array, axis: isize) => x.gradient(axis);

    transpose(x: Array, axes: Vec<isize>) => x.transpose(axes);
    reshape(x: Array, shape: Vec<isize>) => x.reshape(shape);
    broadcast_to(x: Array, shape: Vec<usize>) => x.broadcast_to(shape);
    swapaxes(x: Array, first: isize, second: isize) => x.swapaxes(first, second);
    moveaxis(x: Array, source: Vec<isize>, destination: Vec<isize>) => x.moveaxis(source, destination);
    expand_dims(x: Array, axes: Vec<isize>) => x.expand_dims(axes);
    squeeze(x: Array, axes: Vec<isize>) => x.squeeze(axes);
    flip(x: Array, axes: Axes) => x.flip(axes);
    diag(x: Array, k: isize) => x.diag(k);
    diagonal(x: Array, offset: isize, first: isize, second: isize) => x.diagonal(offset, [first, second]);
    tril(x: Array, k: isize) => x.tril(k);
    triu(x: Array, k: isize) => x.triu(k);
    concatenate(arrays: Promoted, axis: isize) => GlobalArray::concatenate(&arrays, axis);
    stack(arrays: Promoted, axis: isize) => GlobalArray::stack(&arrays, axis);
    split(x: Array, sections: usize, axis: isize) => x.split(sections, axis);
    split_at(x: Array, cuts: Vec<isize>, axis: isize) as "split" => x.split_at(cuts, axis);
    roll(x: Array, shift: isize, axis: isize) => x.roll(shift, axis);
    tile(x: Array, counts: Vec<usize>) => x.tile(counts);
    repeat(x: Array, count: usize, axis: isize) => x.repeat(count, axis);
    repeat_each(x: Array, counts: Vec<usize>, axis: isize) as "repeat" => x.repeat_each(counts, axis);
    pad(x: Array, widths: Vec<(usize, usize)>, value: Plain) => x.pad(widths, value);
    pad_with(x: Array, widths: Vec<(usize, usize)>, mode: Mode) as "pad" => x.pad_with(widths, mode);

    index(x: Array, keys: Index) as "indexing" => x.index(keys);
    at_set(x: Array, keys: Index, value: Term) as "at.set" => x.at(keys).set(value);
    at_add(x: Array, keys: Index, value: Term) as "at.add" => x.at(keys).add(value);
    at_multiply(x: Array, keys: Index, value: Term) as "at.multiply" => x.at(keys).multiply(value);
    at_min(x: Array, keys: Index, value: Term) as "at.min" => x.at(keys).min(value);
    at_max(x: Array, keys: Index, value: Term) as "at.max" => x.at(keys).max(value);
    take(x: Array, indices: Array, axis: isize) => x.take(&indices, axis);
    take_along_axis(x: Array, indices: Array, axis: isize) => x.take_along_axis(&indices, axis);
    flatnonzero(x: Array) => x.flatnonzero();
    dynamic_slice(x: Array, starts: Vec<Term>, sizes: Vec<usize>) => x.dynamic_slice(starts, sizes);
    dynamic_update_slice(x: Array, update: Array, starts: Vec<Term>) => x.dynamic_update_slice(&update, starts);

    matmul(pair: Promoted) => pair[0].matmul(&pair[1]);
    dot(pair: Promoted) => pair[0].dot(&pair[1]);
    outer(pair: Promoted) => pair[0].outer(&pair[1]);
    tensordot(pair: Promoted, own: Vec<isize>, others: Vec<isize>) => pair[0].tensordot(&pair[1], own, others);
    einsum(arrays: Promoted, subscripts: String) => einsum(&subscripts, &arrays);

    conv(pair: Promoted, sliding: Sliding, groups: usize) => nn::conv(&pair[0], &pair[1], &sliding, groups);
    conv_transpose(pair: Promoted, sliding: Sliding, groups: usize, output_padding: Vec<usize>) =>
        nn::conv_transpose(&pair[0], &pair[1], &sliding, groups, output_padding);
    max_pool(x: Array, window: Vec<usize>, sliding: Sliding) => nn::max_pool(&x, window, &sliding);
    avg_pool(x: Array, window: Vec<usize>, sliding: Sliding, count_padding: bool) =>
        nn::avg_pool(&x, window, &sliding, count_padding);
    softmax(x: Array, axes: Axes) => nn::softmax(&x, axes);
    log_softmax(x: Array, axes: Axes) => nn::log_softmax(&x, axes);
    logsumexp(x: Array, axes: Axes) => nn::logsumexp(&x, axes);
    gelu(x: Array, approximate: bool) => nn::gelu(&x, if approximate { Gelu::Tanh } else { Gelu::Exact });
    layer_norm(x: Array, scale: Option<Array>, bias: Option<Array>, axes: Axes, epsilon: f64) =>
        nn::layer_norm(&x, scale.as_ref(), bias.as_ref(), axes, epsilon);
    top_k(x: Array, k: usize, axis: isize) => nn::top_k(&x, k, axis).map(Vec::from);
}

fn or_as(x: GlobalArray, dtype: Option<DType>) -> Result<GlobalArray> {
    x.astype(dtype.unwrap_or(x.dtype()))
}

fn described(layout: tilery_global::Layout) -> (Mesh, Vec<Vec<String>>) {
    let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
    (Mesh(layout.mesh().clone()), layout.spec().into_iter().map(owned).collect())
}

/// One of NumPy's ufuncs.
#[pyclass(frozen, module = "tilery._native")]
pub struct Ufunc(tilery_global::Ufunc);

#[pymethods]
impl Ufunc {
    #[staticmethod]
    fn all() -> Vec<Self> {
        tilery_global::Ufunc::ALL.iter().copied().map(Self).collect()
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn apply(&self, py: Python<'_>, terms: Vec<Term>) -> PyResult<Outcome> {
        run(py, self.0.name(), &|| self.0.apply(&terms.open()?).map(Outcome::from))
    }

    fn apply_complex(&self, py: Python<'_>, terms: Vec<(Term, Option<Term>)>) -> PyResult<Outcome> {
        run(py, self.0.name(), &|| {
            let terms = terms.iter().map(|(re, im)| Ok((re.open()?, im.open()?)));
            self.0.apply_complex(&terms.collect::<Result<Vec<_>>>()?).map(Outcome::from)
        })
    }
}

/// `x[keys] = value`, which uses `x` up unless it fails.
#[pyfunction]
pub fn assign(py: Python<'_>, x: &Value, keys: Index, value: Term) -> PyResult<Value> {
    library_call(py, "assign", || {
        let (keys, value) = (keys.open()?, value.open()?);
        x.change("assign", |array| array.assign(keys, value))
    })
}
