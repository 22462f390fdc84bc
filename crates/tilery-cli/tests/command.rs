//! The binary's output and exit statuses.

use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use tilery::{IntoTensor, save_tensors};

/// A folder of small tensor files to run the command in.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let (good, bad) = ([1f32, 2., 0.], [1f32, 2.5, 0.125]);
        good.into_tensor().unwrap().save(path("good.npy")).unwrap();
        bad.into_tensor().unwrap().save(path("bad.npy")).unwrap();
        [1u8].into_tensor().unwrap().save(path("short.npy")).unwrap();
        save_tensors(path("y.safetensors"), [("y", good)]).unwrap();
        save_tensors(path("good.npz"), [("x", good), ("y=z", good)]).unwrap();
        save_tensors(path("bad.npz"), [("x", good), ("y=z", bad)]).unwrap();
        Self(folder)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilery"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_slice(&self.run(&format!("{line} --json")).stdout).unwrap()
    }
}

#[test]
fn the_status_is_the_verdict() {
    let files = Files::new();
    for (line, status) in [
        ("compare good.npy good.npy", 0),
        ("compare good.npy y.safetensors", 0),
        ("compare bad.npy good.npy", 1),
        ("compare bad.npy good.npy --atol 0.5", 0),
        ("compare bad.npy good.npy --atol 0.125 --statistic median", 0),
        ("compare bad.npy good.npy --statistic quantile --quantile 0", 0),
        ("compare short.npy good.npy --heatmaps maps", 1),
        ("compare good.npz y.safetensors", 1),
        ("compare bad.npz good.npz --atol x=1", 1),
        ("compare bad.npz good.npz --atol y=z=1 --atol 0", 0),
        ("stats good.npz --range -1 1", 0),
        ("devices", 0),
        ("--version", 0),
    ] {
        let output = files.run(line);
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
        assert!(!output.stdout.is_empty() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
fn errors_have_status_two_and_say_why() {
    let files = Files::new();
    for (line, cause) in [
        ("", "Usage"),
        ("compare good.npy", "<REFERENCE>"),
        ("compare good.npy lost.npy --json", "can't read lost.npy"),
        ("compare good.npy good.npy --atol -1e-3", "atol is -0.001"),
        ("compare good.npy good.npy --statistic mode", "choose one of elemwise"),
        ("compare good.npz good.npz --rtol w=1", "no such output"),
        ("compare good.npy good.npy --error-plot plot.gif", ".png or .svg"),
        ("compare good.npy good.npy --heatmaps good.npy", "can't create the folder"),
        ("stats good.npy --range 2 1", "lower one first"),
    ] {
        let output = files.run(line);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{line}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{line}: {output:?}");
    }
}

#[test]
fn json_has_the_figures() {
    let files = Files::new();
    let compared = files.json("compare bad.npz good.npz --heatmaps maps --error-plot plot.svg");
    let output = &compared["outputs"][1];
    assert_eq!((&compared["passed"], &output["name"]), (&json!(false), &json!("y=z")));
    assert_eq!((&output["max_abs"], &output["max_rel"]), (&json!(0.5), &json!("Infinity")));
    let worst = json!({ "index": [1], "actual": 2.5, "reference": 2.0, "abs": 0.5, "rel": 0.25 });
    assert_eq!((&output["worst"][0], &output["reference"]["mean"]), (&worst, &json!(1.0)));
    let pictures = compared["pictures"].as_array().unwrap().iter();
    assert_eq!(pictures.filter(|p| files.0.path().join(p.as_str().unwrap()).is_file()).count(), 5);

    let tensor = &files.json("stats good.npy --range 0 10")["tensors"][0];
    assert_eq!((&tensor["dtype"], &tensor["argmax"]), (&json!("float32"), &json!([1])));
    assert_eq!(tensor["histogram"]["counts"], json!([1, 1, 1, 0, 0, 0, 0, 0, 0, 0]));
    assert_eq!(files.json("devices")["devices"][1]["tiles"], 1472);
}

#[test]
fn a_closed_pipe_leaves_the_verdict() {
    let files = Files::new();
    for (line, status) in [("compare bad.npy good.npy", 1), ("--help", 0), ("stats lost.npy", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = files.command(line);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}

#[test]
fn report_draws_a_profile_and_a_difference() {
    use tilery::{Device, Report, Spec};
    let files = Files::new();
    for (name, len) in [("old.json", 100), ("new.json", 50)] {
        let device = Device::new(Spec::mk2());
        let put = || device.tile_put_replicated(vec![0i32; len], 0..4);
        device.profile(put).unwrap().1.save(files.0.path().join(name)).unwrap();
    }
    let read = |name| std::fs::read_to_string(files.0.path().join(name)).unwrap();

    let drawn = files.json("report new.json --output run.html --trace trace.json");
    assert_eq!(drawn["totals"]["host_bytes"], 200);
    assert_eq!(drawn["written"], json!(["run.html", "trace.json"]));
    assert!(read("run.html").contains(r#""diff":null"#) && read("trace.json").contains("tile 3"));

    let line = "report new.json --against old.json --output diff.html";
    assert_eq!(files.json(line)["baseline"]["host_bytes"], 400);
    assert!(read("diff.html").contains(r#"["host_bytes",[400,200]]"#));
    assert!(String::from_utf8(files.run(line).stdout).unwrap().contains("-50.0%  host bytes"));

    let saved = read("new.json");
    for (line, reason) in [
        ("report run.html", "isn't a profile"),
        ("report trace.json", "`format`"),
        ("report new.json --against none.json", "none.json"),
        ("report new.json --output run.png", ".html or .json"),
        ("report new.json --trace ./new.json", "that this command reads"),
    ] {
        let output = files.run(line);
        assert_eq!(output.status.code(), Some(2), "{line}");
        assert!(String::from_utf8(output.stderr).unwrap().contains(reason), "{line}");
    }
    assert_eq!(read("new.json"), saved);
}
