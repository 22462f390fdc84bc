//! The JSON form and the trace.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tilery::prelude::*;

use crate::saved::{Saved, list, number};
use crate::{busy, device, rotate, zeros};

/// Every later Tilery must load this file, so it never changes.
const VERSION_1: &str = include_str!("profile-v1.json");

#[test]
fn a_version_1_file_loads() -> Result<()> {
    let profile = Profile::load(concat!(env!("CARGO_MANIFEST_DIR"), "/report/profile-v1.json"))?;
    assert_eq!(
        (profile.cycles(), profile.device_cycles(), profile.supersteps()),
        (15_205, 3532, 11)
    );
    assert_eq!(
        (profile.exchange_bytes(), profile.host_bytes(), profile.copied_bytes()),
        (144, 16, 16)
    );
    assert_eq!(profile.peak_bytes(), [24, 24, 0]);
    let op = &profile.ops()[3];
    assert_eq!((op.scope(), op.operation()), (Some("ring"), "tile_gather"));
    assert_eq!(op.source_line().to_string(), "ring.py:9");

    let (file, saved) = (serde_json::from_str::<Value>(VERSION_1).unwrap(), Saved::of(&profile));
    assert_eq!(saved.0, file, "loading loses nothing");
    saved.check_timeline();
    saved.check_memory();
    Ok(())
}

fn changed(pointer: &str, value: Value) -> Result<Profile> {
    let mut document: Value = serde_json::from_str(VERSION_1).unwrap();
    *document.pointer_mut(pointer).unwrap() = value;
    Profile::from_json(&document.to_string())
}

#[test]
fn a_damaged_or_later_file_is_refused_with_the_reason() {
    for (pointer, value, reason) in [
        ("/version", json!(2), "upgrade Tilery"),
        ("/format", json!("other"), "`format`"),
        ("/device/tiles", json!(1u64 << 40), "`device.tiles`"),
        ("/device/chips", json!(2), "2 chips"),
        ("/tiles/cycles", json!([[1, u64::MAX], 5]), "`tiles.cycles` covers"),
        ("/timeline/0/parts/0/op", json!(99), "`timeline[0]`: there is no op 99"),
        ("/timeline/0/spans/0/1", json!(4), "0..4 is no range"),
        ("/timeline/0/kind", json!("dance"), "unknown variant"),
        ("/timeline/5/repeats/0", json!(6), "can't repeat"),
        ("/routes/0/links/0/4", json!(7), "leave the device"),
        ("/memory/layouts/0/0/0", json!(50), "no array 50"),
        ("/memory/stride", json!(0), "`stride`"),
        ("/values/steps/0/results/0", json!(50), "no array 50"),
    ] {
        let error = changed(pointer, value).unwrap_err();
        assert!(error.kind() == ErrorKind::File && error.to_string().contains(reason), "{error}");
    }
    for text in ["", "[]", "{}", &VERSION_1[..VERSION_1.len() / 2], &"[".repeat(10_000)] {
        assert_eq!(Profile::from_json(text).unwrap_err().kind(), ErrorKind::File);
    }
}

#[test]
fn no_number_in_a_file_can_cause_a_panic() {
    fn pointers(value: &Value, at: String) -> Vec<String> {
        match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .flat_map(|(key, it)| pointers(it, format!("{at}/{key}")))
                .collect(),
            Value::Object(items) => {
                items.iter().flat_map(|(key, it)| pointers(it, format!("{at}/{key}"))).collect()
            }
            _ => value.is_number().then_some(at).into_iter().collect(),
        }
    }
    let (mut loaded, original) = (0, Profile::from_json(VERSION_1).unwrap());
    let folder = tempfile::tempdir().unwrap();
    for pointer in pointers(&Saved::of(&original).0, String::new()) {
        for profile in [0, u64::MAX].into_iter().flat_map(|it| changed(&pointer, json!(it))) {
            let diff = profile.diff(&original);
            assert!(!(profile.summary() + &diff.to_string() + &diff.to_html()).is_empty());
            if pointer.starts_with("/ti") || pointer.starts_with("/device") {
                profile.save_trace(folder.path().join("trace.json")).unwrap();
            }
            loaded += 1;
        }
    }
    assert!(loaded > 100, "only {loaded} loaded");
}

#[test]
fn a_failed_save_says_why_and_writes_nothing() {
    let (profile, folder) = (Profile::from_json(VERSION_1).unwrap(), tempfile::tempdir().unwrap());
    for (name, reason) in [("run.txt", ".html or .json"), ("missing/run.html", "create its folder")]
    {
        let error = profile.save(folder.path().join(name)).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    assert!(profile.diff(&profile).save(folder.path().join("diff.json")).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

/// Each thread's name, and the names of its slices, which must follow each other up to the end.
fn traced(profile: &Profile) -> BTreeMap<String, Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    profile.save_trace(file.path()).unwrap();
    let trace: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let (events, text) =
        (list(&trace["traceEvents"]), |it: &Value| it.as_str().unwrap().to_owned());
    let threads = events.iter().filter(|it| it["name"] == "thread_name").map(|thread| {
        let slices = events.iter().filter(|it| it["ph"] == "X" && it["tid"] == thread["tid"]);
        let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1e3).round();
        let end = slices.clone().fold(0.0, |end, slice| {
            assert_eq!(nanoseconds(&slice["ts"]), end);
            end + nanoseconds(&slice["dur"])
        });
        assert_eq!(end, (profile.seconds() * 1e9).round());
        assert_eq!(
            slices.clone().map(|it| number(&it["args"]["cycles"])).sum::<u64>(),
            profile.cycles()
        );
        (text(&thread["args"]["name"]), slices.map(|slice| text(&slice["name"])).collect())
    });
    threads.collect()
}

#[test]
fn a_trace_has_a_thread_for_each_tile_or_for_neighbours_that_are_alike() -> Result<()> {
    let trace = |tiles| {
        let x = zeros(&device(tiles), 4);
        let first = x.device().tile_gather(&x, [0], [0])?;
        let work = || busy(&first, 500).and_then(|_| scope("ring", || rotate(&x)));
        Ok::<_, Error>(json!(traced(&x.device().profile(work)?.1)))
    };
    let (works, waits) = (["busy", "ring/tile_gather"], ["wait", "ring/tile_gather"]);
    assert_eq!(trace(3)?, json!({ "tile 0": works, "tile 1": waits, "tile 2": waits }));
    assert_eq!(trace(1472)?, json!({ "tile 0": works, "tiles 1 to 1471": waits }));
    Ok(())
}
