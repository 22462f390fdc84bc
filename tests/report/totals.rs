//! Totals by scope, and the critical path.

use tilery::prelude::*;

use crate::{busy, device, rotate, zeros};

/// Tile 0 is busy for 1,000 cycles and the rest for 900. Then all exchange for 300, `trips` times.
fn lopsided(trips: i32) -> Result<Profile> {
    let device = device(4);
    let trip = |_, x: TileShardedArray| {
        let first = scope("layer", || scope("slow", || busy(&x.slice(s![..1])?, 1000)))?;
        let rest = scope("layer", || scope("quick", || busy(&x.slice(s![1..])?, 900)))?;
        rotate(&TileShardedArray::concatenate([&first, &rest])?)
    };
    let function =
        |device: &Device, x: &TileShardedArray| device.fori_loop(0, trips, trip, x.clone());
    device.compile(function, zeros(&device, 47))?.estimate()
}

#[test]
fn scopes_add_up_to_their_parent() -> Result<()> {
    let profile = lopsided(2)?;
    let cycles = |depth, name: &str| {
        profile.by_scope(depth).into_iter().find(|it| it.0 == name).map(|it| it.1.cycles)
    };
    assert_eq!(cycles(None, "layer/slow"), Some(2000));
    assert_eq!(cycles(Some(1), "layer"), Some(3800));
    Ok(())
}

#[test]
fn the_critical_path_of_a_long_loop_skips_the_quick_tiles_and_is_saved() -> Result<()> {
    let profile = lopsided(1_000_000)?;
    let path = profile.critical_path();
    let cycles_and_tiles =
        |scope| path.iter().find(|it| it.op.scope() == Some(scope)).map(|it| (it.cycles, it.tiles));
    assert_eq!(cycles_and_tiles("layer/slow"), Some((1_000_000_000, 1)));
    assert_eq!(cycles_and_tiles("layer/quick"), None);
    assert_eq!(path.iter().map(|it| it.cycles).sum::<u64>(), profile.cycles());
    assert_eq!(Profile::from_json(&profile.to_json())?.critical_path(), path);
    Ok(())
}
