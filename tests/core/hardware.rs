//! Published measurements of real chips, each rebuilt as a program.
//!
//! `docs/cost-model.md` has their sources, and must hold the rows that this test works out.

use tilery::prelude::*;

#[derive(Clone, Copy)]
enum Quality {
    Measured,
    Approximate,
    SecondHand,
    UpperBound,
}

impl Quality {
    fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Approximate => "approximate",
            Self::SecondHand => "second-hand",
            Self::UpperBound => "upper bound",
        }
    }

    fn accepts(self, error: f64) -> bool {
        match self {
            Self::Measured => error.abs() <= 0.10,
            Self::Approximate | Self::SecondHand => error.abs() <= 0.25,
            Self::UpperBound => error <= 0.0,
        }
    }
}

fn zeros(
    device: &Device,
    dtype: DType,
    shape: &[usize],
    tiles: impl IntoTiles,
) -> Result<TileShardedArray> {
    device.tile_constant_replicated(Tensor::zeros(TensorType::new(dtype, shape)?)?, tiles)
}

fn cycles(spec: Spec, work: impl Fn(&Device) -> Result<TileShardedArray>) -> Result<u64> {
    let device = Device::new(spec);
    let program = device.compile(|device, ()| work(device), ())?;
    Ok(device.profile(|| program.run(()))?.1.cycles())
}

/// An op between two reads of the cycle counter, as the notebooks time it.
fn counted(spec: Spec, op: Option<Op>, shapes: &[&[usize]], tiles: usize) -> Result<u64> {
    let device = Device::new(spec);
    let operands = shapes.iter().map(|shape| zeros(&device, DType::F32, shape, 0..tiles));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let start = device.cycle_count(&operands, false)?;
    let result = op.map_or(Ok(vec![start.clone()]), |op| device.tile_map_many(op, operands))?;
    Ok((device.cycle_count(&result, false)? - start)?.to_ndarray()?[0])
}

fn halves(spec: Spec, op: Op, [x, y]: [&[usize]; 2]) -> Result<u64> {
    cycles(spec, |device| {
        device.tile_map(
            op.clone(),
            [zeros(device, DType::F16, x, [0])?, zeros(device, DType::F16, y, [0])?],
        )
    })
}

/// Every tile sends `words` of four bytes to the next.
fn rotation(spec: Spec, words: usize) -> Result<u64> {
    let n = spec.num_tiles();
    cycles(spec, |device| {
        device.tile_gather(&zeros(device, DType::U32, &[words], 0..n)?, (1..n).chain([0]), 0..n)
    })
}

/// One word from tile 0 of an Mk1 to tile 1 of the chip `hops` away.
fn message(hops: usize) -> Result<u64> {
    let tile = hops * Spec::mk1().num_tiles() + 1;
    cycles(Spec::mk1().with_chips(3)?, |device| {
        device.tile_put_sharded(&zeros(device, DType::U32, &[], [0])?, [tile])
    })
}

#[test]
fn the_model_is_near_every_published_figure() -> Result<()> {
    use Quality::{Approximate, Measured, SecondHand, UpperBound};
    let add = |len, tiles| counted(Spec::bow(), Some(Op::Add), &[&[len], &[len]], tiles);
    let scaled_add = |len| counted(Spec::mk2(), Some(Op::ScaledAdd), &[&[len], &[len], &[]], 1);
    let product = |rows| halves(Spec::bow(), Op::matmul(), [&[rows, 16], &[16, 16]]);
    let from_host = cycles(Spec::mk1(), |device| device.tile_put_replicated(0u32, [0]))?;
    let rows = [
        ("Bow | add, 10 f32, with a counter read", 330, Measured, add(10, 1)?),
        (
            "Bow | add, 1,024 f32 on each of 1,024 tiles, with a counter read",
            1860,
            Measured,
            add(1024, 1024)?,
        ),
        ("Mk2 | two counter reads", 45, Measured, counted(Spec::mk2(), None, &[&[]], 1)?),
        ("Mk2 | scaled add, 64 f32, with a counter read", 375, Approximate, scaled_add(64)?),
        ("Mk2 | scaled add, 512 f32, with a counter read", 1043, Approximate, scaled_add(512)?),
        (
            "Mk2 | dot product, 512 f32, with a counter read",
            800,
            UpperBound,
            counted(Spec::mk2(), Some(Op::matmul()), &[&[512], &[512]], 1)?,
        ),
        (
            "Mk2 | Givens rotation of two rows of 512 f32, with a counter read",
            1436,
            Approximate,
            counted(Spec::mk2(), Some(Op::Rotation2d), &[&[2], &[512], &[512]], 1)?,
        ),
        ("Bow | 16x16 by 16x16 f16", 402, Measured, product(16)?),
        ("Bow | 64x16 by 16x16 f16", 584, Measured, product(64)?),
        ("Bow | 512x16 by 16x16 f16", 2381, Measured, product(512)?),
        ("Bow | 2,048x16 by 16x16 f16", 8525, Measured, product(2048)?),
        (
            "C600 | 365x80 by 80x16 f16",
            8488,
            Approximate,
            halves(Spec::c600(), Op::matmul(), [&[365, 80], &[80, 16]])?,
        ),
        ("C600 | add, 1,152 f16", 1368, Approximate, halves(Spec::c600(), Op::Add, [&[1152]; 2])?),
        (
            "C600 | whole-chip exchange of 7,573 words a tile",
            7848,
            Measured,
            rotation(Spec::c600(), 7573)?,
        ),
        (
            "C600 | whole-chip exchange of 36,105 words a tile",
            36378,
            Measured,
            rotation(Spec::c600(), 36105)?,
        ),
        ("Mk1 | one word between two tiles", 213, SecondHand, message(0)?),
        ("Mk1 | one word from every tile", 264, SecondHand, rotation(Spec::mk1(), 1)?),
        ("Mk1 | one word to the next chip", 838, SecondHand, message(1)?),
        ("Mk1 | each further hop", 256, SecondHand, message(2)? - message(1)?),
        ("Mk1 | one word from the host", 14096, SecondHand, from_host),
    ];

    let mut table = String::new();
    for (work, hardware, quality, model) in rows {
        let error = model as f64 / f64::from(hardware) - 1.0;
        assert!(quality.accepts(error), "{work}: {model} cycles, against {hardware}");
        table += &format!(
            "| {work} | {hardware} | {} | {model} | {:+.1}% |\n",
            quality.name(),
            100.0 * error
        );
    }
    assert!(
        include_str!("../../docs/cost-model.md").contains(&table),
        "the manual should have:\n{table}"
    );
    Ok(())
}
