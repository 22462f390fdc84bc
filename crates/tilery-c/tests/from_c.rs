//! Emits C, compiles it beside `caller.c`, and runs that under a leak checker.

use std::path::Path;
use std::process::Command;

use tilery::prelude::*;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Saves a program of one input, with these names for it and its result.
fn save(path: &Path, name: &str, work: fn(&Device, &TileShardedArray) -> Result<TileShardedArray>) {
    let device = Device::new(Spec::mk2().with_tiles(4).unwrap());
    let x = device.tile_put_sharded(Array2::<f32>::zeros((2, 3)), [0, 3]).unwrap();
    device.compile(work, &x).unwrap().with_names([name], [name]).unwrap().save(path).unwrap();
}

fn emit(program: &Path, function: &str, folder: &Path) -> u8 {
    let paths = [program, folder].map(|it| it.to_str().unwrap());
    let line = ["compile", paths[0], "--emit", "c", "--function", function, "--output", paths[1]];
    tilery_cli::run(line)
}

fn affine(_: &Device, x: &TileShardedArray) -> Result<TileShardedArray> {
    (x * x)? + x
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn emitted_code_links_and_runs_with_no_leak() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name);
    save(&at("affine.tilery"), "*/ \"é\\\n#error ??/", affine);
    save(&at("scale.tilery"), "x", |device, x| {
        device.tile_map(vertex("scale", |x: &[f32], y: &mut [f32]| y.copy_from_slice(x)), x)
    });
    assert_eq!(emit(&at("affine.tilery"), "affine", &at("emitted")), 0);

    let libraries = std::env::current_exe().unwrap().with_file_name("");
    let mut cc = Command::new("cc");
    cc.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsanitize=address"]);
    cc.arg(format!("-I{CRATE}/include")).arg("-I").arg(at("emitted"));
    cc.arg(format!("{CRATE}/tests/caller.c")).arg(at("emitted/affine.c"));
    cc.arg("-L")
        .arg(&libraries)
        .arg("-ltilery_c")
        .arg(format!("-Wl,-rpath,{}", libraries.display()));
    succeed(cc.arg("-o").arg(at("caller")));
    succeed(Command::new(at("caller")).arg(at("scale.tilery")));
}

#[test]
fn a_name_that_c_would_not_take_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let (program, folder) = (scratch.path().join("affine.tilery"), scratch.path().join("emitted"));
    save(&program, "x", affine);
    for name in ["", "2nd", "a-b", "../up", "int", "main", "tilery_run", "é"] {
        assert_eq!(emit(&program, name, &folder), 2, "{name}");
    }
    assert!(!folder.exists());
}
