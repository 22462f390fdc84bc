//! Matches arrays and sizes with a model's inputs.

use std::collections::BTreeMap;

use tilery_tensor::{Result, Tensor, TensorType, ensure, error};

use crate::graph::{Dim, Graph, Input};

/// The sizes of named dimensions.
pub(crate) type Sizes = BTreeMap<String, usize>;

/// What a program is compiled for, of one input.
#[derive(Clone, PartialEq)]
pub(crate) enum Argument {
    Type(TensorType),
    /// It decides a shape, so it is part of the program.
    Value(Tensor),
}

impl Graph {
    /// The names of the dimensions that the model leaves open, in order of appearance.
    pub fn dim_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for dim in self.inputs.iter().flat_map(|input| input.dims.iter().flatten()) {
            match dim {
                Dim::Named(name) if !names.contains(&name.as_str()) => names.push(name.as_str()),
                _ => {}
            }
        }
        names
    }

    /// The arrays, in the order of the inputs.
    pub fn in_order(&self, named: Vec<(String, Tensor)>) -> Result<Vec<Tensor>> {
        let mut arrays = vec![None; self.inputs.len()];
        for (name, array) in named {
            ensure!(!self.body.weights.contains_key(&name), Argument,
                "{name:?} has an initializer, so it is a weight and not an input";
                "feed only {}", self.listed());
            let position = self.inputs.iter().position(|input| input.name == name).ok_or_else(|| {
                error!(Argument, "the model has no input {name:?}"; "it takes {}", self.listed())
            })?;
            ensure!(arrays[position].replace(array).is_none(), Argument,
                "input {name:?} is given twice"; "give each input once");
        }
        let given = arrays.into_iter().zip(&self.inputs);
        given.map(|(array, input)| array.ok_or_else(|| self.missing(input))).collect()
    }

    /// Checks one array for each input.
    pub fn arguments_for(&self, arrays: &[Tensor], sizes: &Sizes) -> Result<Vec<Argument>> {
        if let Some(input) = self.inputs.get(arrays.len()) {
            return Err(self.missing(input));
        }
        ensure!(arrays.len() == self.inputs.len(), Argument,
            "got {} arrays, but the model has {} inputs", arrays.len(), self.inputs.len();
            "it takes {}", self.listed());
        let fixed = sizes.iter().map(|(name, &size)| (name, (size, "dims".to_owned())));
        let mut seen: BTreeMap<_, _> = fixed.collect();
        for (input @ Input { name, dtype, dims, .. }, array) in self.inputs.iter().zip(arrays) {
            let ty = array.ty();
            ensure!(ty.dtype() == *dtype, Type,
                "input {name:?} is {ty}, but the model takes {input}";
                "convert it to {}", dtype.numpy_name());
            let Some(dims) = dims else { continue };
            let suits =
                |(dim, len): (&Dim, &usize)| !matches!(dim, Dim::Fixed(size) if size != len);
            ensure!(ty.ndim() == dims.len() && dims.iter().zip(ty.shape()).all(suits), Shape,
                "input {name:?} is {ty}, but the model takes {input}"; "give it that shape");
            for (dim, &len) in dims.iter().zip(ty.shape()) {
                let Dim::Named(dim) = dim else { continue };
                let (size, source) =
                    seen.entry(dim).or_insert_with(|| (len, format!("input {name:?}")));
                ensure!(*size == len, Shape,
                    "input {name:?} makes the dimension {dim:?} {len}, \
                     but {source} makes it {size}";
                    "a named dimension has one size");
            }
        }
        let argument = |(input, array): (&Input, &Tensor)| match input.decides_shape {
            true => Argument::Value(array.clone()),
            false => Argument::Type(array.ty().clone()),
        };
        Ok(self.inputs.iter().zip(arrays).map(argument).collect())
    }

    /// The types that the inputs have with these sizes.
    pub fn arguments_of(&self, sizes: &Sizes) -> Result<Vec<Argument>> {
        let argument = |input: &Input| {
            let name = &input.name;
            ensure!(!input.decides_shape, Argument,
                "the values of input {name:?} decide a shape, so a program needs them";
                "compile the model for example inputs");
            let dims = input.dims.as_ref().ok_or_else(|| {
                error!(Argument, "the model doesn't say what shape input {name:?} has";
                    "compile the model for example inputs")
            })?;
            let shape = dims.iter().map(|dim| match dim {
                Dim::Fixed(size) => Ok(*size),
                Dim::Named(dim) => sizes.get(dim).copied().ok_or_else(|| {
                    error!(Argument, "the dimension {dim:?} of input {name:?} has no size";
                        "give one in dims, or with --dim {dim}=SIZE")
                }),
            });
            TensorType::new(input.dtype, shape.collect::<Result<Vec<_>>>()?).map(Argument::Type)
        };
        self.inputs.iter().map(argument).collect()
    }

    fn missing(&self, input: &Input) -> tilery_tensor::Error {
        error!(Argument, "input {:?} is missing", input.name; "the model takes {}", self.listed())
    }

    fn listed(&self) -> String {
        let inputs: Vec<_> = self.inputs.iter().map(Input::to_string).collect();
        if inputs.is_empty() { "no inputs".into() } else { inputs.join("; ") }
    }
}
