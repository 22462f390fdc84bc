//! Specs from TOML.

use tilery::prelude::*;

use crate::ways::{assert_error, run_on};

#[test]
fn a_file_changes_a_preset_and_the_model_follows() -> Result<()> {
    let spec = Spec::from_toml(
        "preset = 'mk1'\nname = 'toy'\ntiles = 2\nchips = 3\nsync_cycles = 1e3\nexchange_bytes = 1",
    )?;
    assert_eq!(
        (spec.name(), spec.num_tiles(), spec.tile_bytes()),
        ("toy", 6, Spec::mk1().tile_bytes())
    );
    run_on(spec, |device| {
        device.tile_put_sharded(&device.tile_constant_replicated([0u8; 50], [0])?, [1])
    })
    .has(Profile::cycles, 1050);
    Ok(())
}

#[test]
fn every_spec_reads_back_from_its_own_text() -> Result<()> {
    for name in Spec::PRESETS {
        let spec = Spec::preset(name)?.with_chips(2)?.with_flush_denormals(true);
        assert_eq!(Spec::from_toml(&spec.to_toml())?, spec);
    }
    Ok(())
}

#[test]
fn a_preset_is_named_in_any_case() -> Result<()> {
    assert_eq!(Spec::preset("MK1")?, Spec::mk1());
    assert_eq!(Spec::from_toml("preset = \"Bow\"")?, Spec::bow());
    Ok(())
}

#[test]
fn a_file_of_version_1_opens_whole() -> Result<()> {
    let spec = Spec::load(concat!(env!("CARGO_MANIFEST_DIR"), "/core/spec-v1.toml"))?;
    assert_eq!((spec.num_tiles(), spec.rates().sync_cycles), (36, 200));
    let written = spec.to_toml();
    for line in include_str!("spec-v1.toml").lines().filter(|it| !it.starts_with("version")) {
        assert!(written.lines().any(|it| it == line), "{line} was lost");
    }
    Ok(())
}

#[test]
fn line_ends_and_a_byte_order_mark_do_not_matter() -> Result<()> {
    assert_eq!(
        Spec::from_toml("\u{feff}tiles = 1_000 # a comment\r\n")?,
        Spec::mk2().with_tiles(1000)?
    );
    Ok(())
}

#[test]
fn errors_name_the_key() {
    for (text, kind, phrases) in [
        ("tile = 4", ErrorKind::File, ["`tile`", "tiles, chips"]),
        ("[rates]\nsync_cycles = 4", ErrorKind::File, ["`rates`", "top level"]),
        ("tiles = 2.5", ErrorKind::File, ["`tiles` is 2.5", "whole number"]),
        ("tile_bytes = '624 KiB'", ErrorKind::File, ["`tile_bytes`", "whole number"]),
        ("sync_cycles = -1", ErrorKind::File, ["`sync_cycles`", "from 0"]),
        ("exchange_bytes = 0", ErrorKind::File, ["`exchange_bytes`", "from 1"]),
        ("clock_hz = nan", ErrorKind::File, ["`clock_hz`", "from 1e3"]),
        ("flush_denormals = 1", ErrorKind::File, ["`flush_denormals`", "true or false"]),
        ("version = 2", ErrorKind::File, ["`version`", "upgrade"]),
        ("tiles = ", ErrorKind::File, ["line 1", "tiles"]),
        ("preset = 'mk9'", ErrorKind::Argument, ["`preset`", "mk9"]),
        ("chips = 100000", ErrorKind::Limit, ["`chips`", "100000 x 1472"]),
    ] {
        assert_error(&Spec::from_toml(text).unwrap_err(), kind, &phrases);
    }
    assert_error(&Spec::load("no/such.toml").unwrap_err(), ErrorKind::File, &["no/such.toml"]);
    let blank = tempfile::NamedTempFile::new().unwrap();
    assert_error(&Spec::load(blank.path()).unwrap_err(), ErrorKind::File, &["empty", "preset"]);
}
