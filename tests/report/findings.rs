//! Findings, the summary's chip map, and differences.

use tilery::prelude::*;

use crate::{busy, device, rotate, zeros};

fn finding(profile: &Profile, topic: &str) -> String {
    profile
        .findings()
        .into_iter()
        .find(|it| it.topic == topic)
        .map(|it| it.text)
        .unwrap_or_default()
}

#[test]
fn even_work_on_every_tile_has_no_findings() -> Result<()> {
    let x = zeros(&device(4), 8);
    assert_eq!(x.device().profile(|| busy(&x, 100))?.1.findings(), []);
    assert_eq!(x.device().profile(|| Ok(()))?.1.findings(), []);
    Ok(())
}

#[test]
fn imbalance_idle_tiles_and_the_costliest_exchange_are_named() -> Result<()> {
    let device = device(6);
    let [small, large] =
        [1, 1000].map(|len| device.tile_put_replicated(vec![0; len], 0..4).unwrap());
    let (_, profile) = device.profile(|| {
        busy(&small, 1000)?;
        busy(&device.tile_gather(&small, [2], [2])?, 4000)?;
        rotate(&small)?;
        scope("large", || rotate(&large))
    })?;
    assert!(finding(&profile, "imbalance").contains("Tile 2 computes for 5,000 cycles, 2.5 times"));
    assert_eq!(finding(&profile, "idle"), "2 of 6 tiles are idle throughout.");
    let exchange = finding(&profile, "exchange");
    assert!(
        exchange.contains("large/tile_gather at ") && exchange.contains("16,000 bytes"),
        "{exchange}"
    );

    let map = profile.summary().lines().find(|line| line.contains('█')).unwrap().to_owned();
    assert_eq!(map.split_whitespace().collect::<Vec<_>>(), ["0", "████··", "░░█░··"]);
    Ok(())
}

#[test]
fn only_a_copy_that_sharing_forces_is_a_finding() -> Result<()> {
    let device = device(4);
    let x = zeros(&device, 10);
    let bump = vertex("bump", |mut x: InPlace<i32>| x[0] += 1);
    let (_, shared) = device.profile(|| device.tile_map(&bump, &x))?;
    assert!(
        finding(&shared, "copy").starts_with("bump at ")
            && finding(&shared, "copy").contains("160 bytes")
    );
    assert!(finding(&shared, "guess").contains("bump at "));

    let (_, gathered) = device.profile(|| device.tile_put_replicated(&x, 0..4))?;
    assert_eq!((gathered.copied_bytes(), finding(&gathered, "copy")), (160, String::new()));
    Ok(())
}

#[test]
fn a_difference_follows_a_call_to_its_new_line() -> Result<()> {
    let x = zeros(&device(4), 8);
    let (_, before) = x.device().profile(|| {
        busy(&x, 1000)?;
        x.device().tile_map(Op::Abs, &x)?;
        rotate(&x)
    })?;
    let (_, after) = x.device().profile(|| {
        x.device().tile_map(Op::Abs, &x)?;
        busy(&x, 250)
    })?;
    let diff = after.diff(&before);
    let cycles = diff.ops().into_iter().map(|pair| pair.map(|op| op.map(|op| op.cycles)));
    let abs = Some(after.ops()[0].cycles);
    assert_eq!(
        cycles.collect::<Vec<_>>(),
        [[Some(1000), Some(250)], [Some(253 + 8), None], [abs, abs]]
    );
    assert!(diff.totals().contains(&("exchange_bytes", [4 * 32, 0])));
    assert!(diff.to_string().contains("-75.0%  busy at "), "{diff}");
    Ok(())
}
