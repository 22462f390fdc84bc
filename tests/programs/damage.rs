//! No file, however damaged, makes anything panic.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::saving::sampler_inputs;
use super::*;

const HEADER: usize = 28;

pub fn load(bytes: &[u8], loader: &Loader) -> Result<Loaded> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    loader.load(&file)
}

fn original() -> Vec<u8> {
    std::fs::read(committed("nodes-v1.tilery")).unwrap()
}

/// The description and the elements.
pub fn parts(file: &[u8]) -> (&[u8], &[u8]) {
    let described = u64::from_le_bytes(file[12..20].try_into().unwrap());
    file[HEADER..file.len() - 4].split_at(described as usize)
}

/// A file as the manual describes it, with a correct checksum.
pub fn assembled(description: &[u8], elements: &[u8]) -> Vec<u8> {
    let lengths = [description.len(), elements.len()].map(|len| (len as u64).to_le_bytes());
    let file = [b"\x89TILERY\n\x01\0\0\0", lengths.as_flattened(), description, elements].concat();
    [&file[..], &crc32fast::hash(&file).to_le_bytes()].concat()
}

#[test]
fn truncated_altered_and_newer_files_are_refused() {
    let (file, loader) = (original(), Loader::new());
    let (description, elements) = parts(&file);
    assert_eq!(assembled(description, elements), file);
    for len in (1..40).chain((40..file.len()).step_by(97)) {
        assert_error(load(&file[..len], &loader), ErrorKind::File, "truncated");
    }
    let with = |at: usize, byte: u8| {
        let mut file = file.clone();
        file[at] = byte;
        load(&file, &loader)
    };
    for at in (HEADER..file.len()).step_by(53) {
        assert_error(with(at, file[at] ^ 1), ErrorKind::File, "checksum");
    }
    assert_error(with(8, 3), ErrorKind::File, "version 3");
    assert_error(with(19, 0x7f), ErrorKind::File, "its header says");
    assert_error(with(0, b'P'), ErrorKind::File, "not a saved Tilery program");
    assert_error(load(&[], &loader), ErrorKind::File, "not a saved Tilery program");
    assert_error(Loaded::load("missing.tilery"), ErrorKind::File, "missing.tilery");
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), all));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), all));
        }
        _ => {}
    }
    all.push(at);
}

/// Changes one part to something of its own kind, so that most files still parse.
fn mutate(value: &mut Value, rng: &mut fastrand::Rng) {
    const EXTREMES: [i64; 8] =
        [-1, 1 << 24, 1 << 31, 1 << 40, 1 << 47, 1 << 62, i64::MAX, i64::MIN];
    const WORDS: [&str; 8] = ["int8", "bool", "float64", "uint64", "mul", "copy", "barrier", "x"];
    match value {
        Value::Number(number) => {
            *value = match rng.u8(..8) {
                0 => EXTREMES[rng.usize(..EXTREMES.len())].into(),
                1 => u64::MAX.into(),
                2..5 => rng.i64(0..12).into(),
                _ => number.as_i64().unwrap_or(0).wrapping_add(rng.i64(-2..=2)).into(),
            }
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::String(text) => *text = WORDS[rng.usize(..WORDS.len())].into(),
        Value::Array(items) if !items.is_empty() => {
            let (a, b) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match rng.u8(..3) {
                0 => drop(items.remove(a)),
                1 => items.insert(a, items[b].clone()),
                _ => items.swap(a, b),
            }
        }
        Value::Array(items) => items.push(rng.u8(..4).into()),
        Value::Null => *value = rng.u8(..4).into(),
        Value::Object(_) => *value = Value::Null,
    }
}

#[test]
fn thousands_of_mutations_with_the_checksum_repaired() {
    let file = original();
    let (text, elements) = parts(&file);
    let description: Value = serde_json::from_slice(text).unwrap();
    let mut places = Vec::new();
    pointers(&description, String::new(), &mut places);
    places.retain(|place| !place.starts_with("/origins"));

    let cases = std::env::var("TILERY_MUTATIONS").map_or(3000, |count| count.parse().unwrap());
    let (mut refused, mut ran) = (0, 0);
    for seed in 0..cases {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut text, mut elements) = (text.to_vec(), elements.to_vec());
        if seed % 10 == 0 {
            let bytes = if rng.bool() { &mut text } else { &mut elements };
            let at = rng.usize(..bytes.len());
            bytes[at] ^= 1 << rng.u8(..8);
        } else {
            let mut description = description.clone();
            for _ in 0..1 + seed % 4 / 3 {
                let place = description.pointer_mut(&places[rng.usize(..places.len())]);
                place.into_iter().for_each(|value| mutate(value, &mut rng));
            }
            text = serde_json::to_vec(&description).unwrap();
        }
        // A valid program may loop for ever.
        let loader = Loader::new().device_with(move |spec| {
            let polls = AtomicUsize::new(0);
            let patience = move || match polls.fetch_add(1, Ordering::Relaxed) {
                0..4 => Ok(()),
                _ => Err(Error::new(ErrorKind::Interrupted, "it is taking too long")),
            };
            Device::builder(spec.clone()).host(seed % 3 == 0).interrupt(patience).build()
        });
        let attempt = || {
            let program = load(&assembled(&text, &elements), &loader)?;
            drop((program.lowered(), program.schedule(), program.estimate()));
            program.run(sampler_inputs())?.iter().try_for_each(|it| it.to_tensor().map(drop))
        };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)) {
            Ok(Ok(())) => ran += 1,
            Ok(Err(_)) => refused += 1,
            Err(_) => panic!("seed {seed} panicked"),
        }
    }
    assert!(ran > cases / 20 && refused > cases / 2, "{ran} ran, and {refused} were refused");
}
