//! Common mistakes don't compile, and the compiler's error says what to write instead.
//!
//! One run of `rustc` checks them all against the library that is already built. Only Tilery's own
//! words are looked for, since the compiler's change between versions.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

const ADD_QUESTION_MARK: &str = "add `?`";

/// Each is an expression, and words that its error must have.
const MISTAKES: &[(&str, &str)] = &[
    ("device.tile_map(Op::Neg, &x + &x)", ADD_QUESTION_MARK),
    ("device.tile_map(Op::Add, (&x, &x + &x))", ADD_QUESTION_MARK),
    ("device.tile_map(Op::Add, [&(&x + &x), &(&x + &x)])", ADD_QUESTION_MARK),
    ("device.tile_map(Op::Neg, 1.0)", "a mixture as `(&x, 2.0)`"),
    ("&x + x.astype(DType::F32)", ADD_QUESTION_MARK),
    ("&x + array![1.0]", "put host data on tiles first"),
    ("device.tile_put_sharded(x, 0..2)", "as in `&x`"),
    ("device.tile_put_replicated(&x + &x, 0..2)", ADD_QUESTION_MARK),
    ("device.tile_put_sharded(vec![1usize], 0..1)", "sized integers"),
    ("device.tile_put_sharded(&x, 4)", "or the `tiles()` of an array"),
    ("device.tile_gather(&x, index, 0..2)", "as in `&i`"),
    ("IntoTensor::into_tensor(&x)", "with `to_tensor()?`"),
    ("x.to_ndarray::<usize>()", "the element types are"),
    ("device.compile(|_, _| Ok(()), &x + &x)", ADD_QUESTION_MARK),
    ("device.compile(|_, x| Ok(x + x), &x)", ADD_QUESTION_MARK),
    ("device.compile(|_, _| Ok(&x), ())", "write `x.clone()`"),
    ("stats(&x + &x)", ADD_QUESTION_MARK),
    ("device.tile_map(|_: &[f32], _: &mut [f32]| {}, &x)", "`vertex(name, closure)`"),
    ("vertex(\"v\", |_: Vec<f32>, _: &mut [f32]| {})", "a vertex reads `&[T]`"),
    ("vertex(\"v\", |_: f32, _: &mut [f32]| {})", "a vertex reads `&[T]`"),
    ("vertex(\"v\", |x: &[f32]| x[0])", "returns nothing or a `Result<(), E>`"),
    ("vertex(\"v\", || {})", "write 1 to 12 parameters"),
];

/// The build of `tilery` that is the last to precede this test's own.
fn library() -> PathBuf {
    let modified = |path: &PathBuf| fs::metadata(path).unwrap().modified().unwrap();
    let test = env::current_exe().unwrap();
    let files = fs::read_dir(test.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let builds = files.filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libtilery-") && name.ends_with(".rlib")
    });
    builds.filter(|path| modified(path) <= modified(&test)).max_by_key(modified).unwrap()
}

/// What the compiler says of `source`, with the number of the line that each message is about.
fn diagnostics(source: &str) -> Vec<(u64, String)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mistakes.rs"), source).unwrap();
    let library = library();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .arg(folder.path().join("mistakes.rs"))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"])
        .arg(format!("--out-dir={}", folder.path().display()))
        .arg(format!("--extern=tilery={}", library.display()))
        .arg(format!("-Ldependency={}", library.parent().unwrap().display()))
        .output()
        .unwrap();
    let read = |line: &str| {
        let diagnostic: Value = serde_json::from_str(line).expect(line);
        let primary = diagnostic["spans"].as_array()?.iter().find(|it| it["is_primary"] == true)?;
        Some((primary["line_start"].as_u64()?, diagnostic["rendered"].as_str()?.to_owned()))
    };
    String::from_utf8_lossy(&output.stderr).lines().filter_map(read).collect()
}

#[test]
fn a_mistake_is_told_its_remedy() {
    let functions = MISTAKES.iter().enumerate().map(|(number, (mistake, _))| {
        let parameters = "device: &Device, x: TileShardedArray, index: LoopIndex";
        format!("fn mistake_{number}({parameters}) {{ let _ = {mistake}; }}\n")
    });
    let diagnostics = diagnostics(&(functions.collect::<String>() + "use tilery::prelude::*;"));
    for (line, (mistake, hint)) in (1..).zip(MISTAKES) {
        let said = diagnostics.iter().filter(|(at, _)| *at == line);
        let said: String = said.map(|(_, text)| text.as_str()).collect();
        assert!(said.contains(hint), "`{mistake}` should be told {hint:?}, and is told:\n{said}");
    }
}
