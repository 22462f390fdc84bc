//! Loops and branches nest 64 deep: eagerly, compiled, and through a file.

use super::*;

const LIMIT: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Level {
    Fori,
    While,
    Cond,
}

/// Adds 1 to a zero, within `depth` levels that each run once.
fn nest(
    device: &Device,
    level: Level,
    depth: usize,
    x: TileShardedArray,
) -> Result<TileShardedArray> {
    let inner = |x| nest(device, level, depth - 1, x);
    let is_zero = |x: &TileShardedArray| device.tile_map(Op::Eq, (x, 0));
    match level {
        _ if depth == 0 => x + 1,
        Level::Fori => device.fori_loop(0, 1, |_, x| inner(x), x),
        Level::While => device.while_loop(is_zero, inner, x),
        Level::Cond => device.cond(is_zero(&x)?, || inner(x.clone()), || Ok(x.clone())),
    }
}

#[test]
fn the_stated_depth_works_and_one_more_is_refused() -> Result<()> {
    let (one, folder) = ([1].into_tensor()?, tempfile::tempdir().unwrap());
    let path = folder.path().join("nested.tilery");
    for level in [Level::Fori, Level::While, Level::Cond] {
        for device in [device(), Device::host(device().spec().clone())] {
            let zero = device.tile_put_sharded([0], [3])?;
            let eagerly = |depth| nest(&device, level, depth, zero.clone());
            let compile = |depth| device.compile(|it, x| nest(it, level, depth, x.clone()), &zero);
            assert_eq!(eagerly(LIMIT)?.to_tensor()?, one, "{level:?}");

            let program = compile(LIMIT)?;
            assert_eq!(program.run(&zero)?.to_tensor()?, one, "{level:?}");
            program.save(&path)?;
            let loaded: Loaded = Program::load(&path)?;
            assert_eq!(read(loaded.run([[0].into_tensor()?])?)[0], one, "{level:?}");

            assert_error(compile(LIMIT + 1), ErrorKind::Limit, "more than 64 deep");
            // An eager `fori_loop` is the host's own loop, and traces nothing.
            if !matches!(level, Level::Fori) {
                assert_error(eagerly(LIMIT + 1), ErrorKind::Limit, "more than 64 deep");
            }
        }
    }
    Ok(())
}
