//! The Rust contenders of `benches/speed.py`, which speak the protocol of `benches/worker.py`.

mod by_hand;
mod entry;
mod on_tiles;

use std::time::{Duration, Instant};

use on_tiles::Way;
use tilery::prelude::*;

const BURST: Duration = Duration::from_millis(250);

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [way, workload, inputs, result] = &arguments[..] else {
        eprintln!("this is a part of benches/run");
        std::process::exit(2);
    };
    let inputs: Vec<_> = tilery::load_tensors(inputs)?.into_iter().map(|(_, it)| it).collect();

    let start = Instant::now();
    let mut entry = match way.as_str() {
        "rayon" => by_hand::entry(workload, inputs),
        "eager" => on_tiles::entry(workload, &inputs, Way::Eager),
        "compiled" => on_tiles::entry(workload, &inputs, Way::Compiled),
        "profiled" => on_tiles::entry(workload, &inputs, Way::Profiled),
        _ => panic!("there is no contender {way}"),
    }?;
    report(&[start.elapsed()]);
    entry.run()?;
    let first = start.elapsed();
    entry.result()?.save(result)?;
    report(&[first]);

    for _ in std::io::stdin().lines() {
        let (burst, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || burst.elapsed() < BURST {
            let start = Instant::now();
            entry.run()?;
            times.push(start.elapsed());
        }
        report(&times);
    }
    Ok(())
}

fn report(times: &[Duration]) {
    let seconds: Vec<_> = times.iter().map(|time| time.as_secs_f64().to_string()).collect();
    println!("{}", seconds.join(" "));
}
