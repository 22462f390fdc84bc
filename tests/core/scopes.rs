//! The limits on scopes.

use tilery::prelude::*;

use crate::ways::{assert_error, device};

fn within<T>(depth: usize, name: &str, work: &dyn Fn() -> T) -> T {
    if depth == 0 { work() } else { tilery::scope(name, || within(depth - 1, name, work)) }
}

#[test]
fn a_thousand_scopes_nest_and_no_more() -> Result<()> {
    let device = device();
    // A global op opens scopes of its own, which don't count.
    let total = || shard(&device, [1, 2, 3], None)?.sum(..)?.to_tensor();
    assert_eq!(within(1000, "s", &total)?, 6.into_tensor()?);
    let put = || device.tile_put_replicated(1, [0]).map(drop);
    for depth in [1001, 2000] {
        assert_error(&within(depth, "s", &put).unwrap_err(), ErrorKind::Limit, &["1000 deep"]);
        assert_error(&within(depth, "s", &total).unwrap_err(), ErrorKind::Limit, &["1000 deep"]);
    }
    let long = "s".repeat(1 << 19);
    assert_error(&within(3, &long, &put).unwrap_err(), ErrorKind::Limit, &["1048577 bytes"]);
    put()
}
