//! A program as C source: a header with one typed function, and a file that embeds the program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tilery::{DType, Error, ErrorKind, Result};
use tilery_programs::{Port, Portable};
use tilery_tensor::write_whole;

/// The words of C and C++ that can't name a function.
const RESERVED: &str = "alignas alignof and asm auto bool break case catch char class const \
    constexpr continue default delete do double else enum explicit export extern false float for \
    friend goto if inline int long main mutable namespace new not nullptr operator or private \
    protected public register restrict return short signed sizeof static static_assert struct switch \
    template this thread_local throw true try typedef typename typeof union unsigned using virtual \
    void volatile while xor";

/// A C function's name.
#[derive(Clone)]
pub(crate) struct Function(String);

impl std::str::FromStr for Function {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_identifier = name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        if !is_identifier {
            return Err("give a letter, and then letters, digits and underscores".into());
        }
        if RESERVED.split_whitespace().any(|it| it == name)
            || name.to_lowercase().split('_').next() == Some("tilery")
        {
            return Err("C or tilery.h has a use for that name".into());
        }
        Ok(Self(name.into()))
    }
}

impl Function {
    pub fn files(&self, folder: &Path) -> [PathBuf; 2] {
        ["h", "c"].map(|it| folder.join(format!("{}.{it}", self.0)))
    }

    pub fn emit(&self, program: &Portable, folder: &Path) -> Result<()> {
        let bytes = program.to_bytes()?;
        std::fs::create_dir_all(folder).map_err(|cause| {
            Error::new(ErrorKind::File, format!("can't make {}: {cause}", folder.display()))
                .with_remedy("give a folder")
        })?;
        let [header, source] = self.files(folder);
        write_whole(&source, |file| self.source(program, &bytes, file))?;
        write_whole(&header, |file| self.header(program, file))
    }

    fn header(&self, program: &Portable, file: &mut dyn Write) -> io::Result<()> {
        let listed: String = ports(program)
            .map(|(name, port)| format!(" *   {name}  {}: {}\n", as_comment(&port.name), port.ty()))
            .collect();
        write!(
            file,
            include_str!("header.h.in"),
            name = self.0,
            listed = listed,
            prototype = self.prototype(program)
        )
    }

    fn source(&self, program: &Portable, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        writeln!(file, "#include <stdatomic.h>\n\n#include \"{}.h\"\n", self.0)?;
        writeln!(file, "static const unsigned char tilery_embedded[] = {{")?;
        for row in bytes.chunks(24) {
            writeln!(file, "{}", row.iter().map(|it| format!("{it},")).collect::<String>())?;
        }
        // A last null keeps each list from being empty.
        let list = |side: &str, count| {
            (0..count).map(|it| format!("{side}{it}, ")).collect::<String>() + "NULL"
        };
        let (input_count, output_count) = (program.inputs.len(), program.outputs.len());
        write!(
            file,
            include_str!("function.c.in"),
            prototype = self.prototype(program),
            inputs = list("input", input_count),
            outputs = list("output", output_count),
            input_count = input_count,
            output_count = output_count
        )
    }

    fn prototype(&self, program: &Portable) -> String {
        let parameter = |(name, port): (String, &Port)| {
            let qualifier = if name.starts_with("input") { "const " } else { "" };
            format!("{qualifier}{} *{name}", c_type(port.ty().dtype()))
        };
        let parameters = ports(program).map(parameter).reduce(|all, it| format!("{all}, {it}"));
        format!("tilery_status {}({})", self.0, parameters.as_deref().unwrap_or("void"))
    }
}

/// Each with its parameter's name, which owes nothing to the model's text.
fn ports(program: &Portable) -> impl Iterator<Item = (String, &Port)> {
    let sides = [("input", &program.inputs), ("output", &program.outputs)];
    sides
        .into_iter()
        .flat_map(|(side, ports)| (0..).zip(ports).map(move |(at, it)| (format!("{side}{at}"), it)))
}

/// With anything that could end a comment or join lines as an escape.
fn as_comment(name: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.:/-[] ".contains(it);
    name.chars()
        .map(|it| if is_plain(it) { it.into() } else { format!("<U+{:04X}>", u32::from(it)) })
        .collect()
}

/// Halves are their bits.
fn c_type(dtype: DType) -> String {
    match dtype {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        DType::F16 | DType::BF16 => "uint16_t".into(),
        DType::Bool => "bool".into(),
        _ => format!("{}_t", dtype.numpy_name()),
    }
}
