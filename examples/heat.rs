//! Diffuses a grid across the tiles of a simulated Mk2, and checks it against the host mirror.
//!
//! The tile program itself is in `src/heat.rs`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tilery::prelude::*;
use tilery_examples::heat::{Blocks, chequerboard};

/// Diffuses a 2-D grid across the 1,472 tiles of a simulated Mk2
#[derive(Parser)]
#[command(name = "heat")]
struct Options {
    /// A 2-D array of any dtype, which is computed in f32 [default: 2944 x 2048, built in]
    grid: Option<PathBuf>,
    /// The number of steps
    #[arg(long, default_value_t = 100)]
    steps: u32,
    /// Where to save the result: .npy, .npz or .safetensors
    #[arg(long)]
    output: Option<PathBuf>,
    /// Where to write the report: .html, or .json for `tilery report`
    #[arg(long, default_value_os_t = std::env::temp_dir().join("tilery-heat.html"))]
    report: PathBuf,
}

fn main() -> ExitCode {
    run(&Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn run(options: &Options) -> Result<ExitCode> {
    let grid = match &options.grid {
        Some(path) => Tensor::load(path)?,
        None => chequerboard(2944, 2048).into_tensor()?,
    };
    let &[height @ (1..), width @ (1..)] = grid.shape() else {
        let message = format!("the grid must be 2-D and not empty, but it is {}", grid.ty());
        return Err(Error::new(ErrorKind::Shape, message));
    };

    let device = Device::new(Spec::mk2());
    let blocks = Blocks::fitting([height, width], device.num_tiles());
    let simulate = |device: &Device, grid: &HostArray| {
        let mut start = blocks.scatter(device, grid)?;
        if start.dtype() != DType::F32 {
            start = device.tile_map(Op::convert(DType::F32), start)?;
        }
        blocks.collect(device, &blocks.diffuse(device, &start, options.steps)?)
    };
    let program = device.compile(simulate, &grid)?;

    let started = Instant::now();
    let (result, profile) = device.profile(|| program.run(&grid)?.to_tensor())?;
    let host_time = started.elapsed();

    let (tile, peak) = profile.fullest_tile();
    let (tiles, block_height, block_width) =
        (blocks.tiles().len(), blocks.rows.block, blocks.columns.block);
    println!("grid              {height} x {width}, {} steps", options.steps);
    println!("blocks            {block_height} x {block_width}, on {tiles} tiles");
    println!("fullest tile      {peak} of {} bytes, on tile {tile}", device.spec().tile_bytes());
    println!("bytes exchanged   {}", profile.exchange_bytes());
    println!("simulated cycles  {} ({:.3} ms)", profile.cycles(), profile.seconds() * 1e3);
    println!("  on the device   {}", profile.device_cycles());
    println!("host time         {host_time:.1?} on {} threads", device.threads());

    let expected = Device::host(Spec::mk2()).compile(simulate, &grid)?.run(&grid)?.to_tensor()?;
    if result != expected {
        println!("host mirror       DIFFERS");
        return Ok(ExitCode::FAILURE);
    }
    println!("host mirror       matches, bit for bit");

    if let Some(path) = &options.output {
        result.save(path)?;
        println!("saved             {}", path.display());
    }
    profile.save(&options.report)?;
    println!("report            {}", options.report.display());
    Ok(ExitCode::SUCCESS)
}
