//! Values as the Rust that makes them, for printed programs.

use tilery_ir::Spec;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Number, Tensor};

use crate::elements::numbers;

/// The spec is its preset, with the keys that differ from that.
pub(crate) fn spec_function(spec: &Spec) -> String {
    let preset = Spec::preset(spec.name()).map_or(String::new(), |it| it.to_toml());
    let keys = spec.to_toml();
    let changed = keys.lines().filter(|line| !preset.lines().any(|usual| usual == *line));
    let changed: String =
        changed.map(|line| format!("        {}\n", line.replace('"', "'"))).collect();
    format!(
        "fn spec() -> Result<Spec> {{\n    Spec::from_toml(\"\n        preset = '{}'\n{changed}    \")\n}}",
        spec.name()
    )
}

/// An op's `Debug` form is Rust, once its lists are vectors and its names have their paths.
pub(crate) fn op(op: &Op) -> String {
    let debug = format!("{op:?}").replace('[', "vec![");
    let mut words =
        debug.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let variant = words.next().unwrap_or_default();
    let with_path = |word: &str| {
        let path = match word.trim_end_matches(|letter: char| !letter.is_alphanumeric()) {
            "Int" | "Float" => "tilery::Number::",
            "Valid" | "Same" | "SameLower" | "Explicit" => "tilery::Padding::",
            "AwayFromZero" | "ToNearestEven" => "tilery::RoundingMethod::",
            "DotDimensions" | "ConvDimensions" => "tilery::",
            name if DType::ALL.iter().any(|dtype| format!("{dtype:?}") == name) => "DType::",
            _ => "",
        };
        format!("{path}{word}")
    };
    format!("Op::{variant}{}", words.map(with_path).collect::<String>())
}

pub(crate) fn tensor(data: &Tensor) -> String {
    let dtype = data.dtype();
    let literal = |number: Number| {
        let float = if dtype == DType::F32 { "f32" } else { "f64" };
        let text = match number.to_string().as_str() {
            "NaN" => format!("{float}::NAN"),
            "inf" => format!("{float}::INFINITY"),
            "-inf" => format!("{float}::NEG_INFINITY"),
            finite => finite.to_owned(),
        };
        match dtype {
            DType::F16 | DType::BF16 => format!("{dtype}::from_f64({text})"),
            _ => text,
        }
    };
    let elements = list(numbers(data).map(literal));
    format!("Vec::<{dtype}>::from([{elements}]).into_tensor()?.reshape({:?})", data.shape())
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
