//! Uses the core crate as any Rust program would, so that Python has something to compare with.
//!
//! `KEYS` is a file of little-endian `i64`, or of lines if its name ends in `.txt`.
//!
//! ```text
//! rust-peer build FILTER KEYS fixed|growing|frozen
//! rust-peer probe FILTER KEYS     prints the position of each hit
//! rust-peer time FILTER KEYS      prints the seconds of the fastest batch probe
//! ```

use std::{env, error::Error, fs, hint::black_box, time::Instant};

use cuckoo_simd::{Bitmap, Builder, FrozenFilter, Key};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [command, filter, keys, rest @ ..] = &arguments[..] else {
        return Err("usage: rust-peer build|probe|time FILTER KEYS [KIND]".into());
    };
    let kind = rest.first().map(String::as_str);
    if keys.ends_with(".txt") {
        return run(command, kind, filter, &fs::read_to_string(keys)?.lines().collect::<Vec<_>>());
    }
    let bytes = fs::read(keys)?;
    let keys: Vec<i64> = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
    run(command, kind, filter, &keys)
}

fn run<K: Key>(command: &str, kind: Option<&str>, path: &str, keys: &[K]) -> Outcome {
    match (command, kind) {
        ("build", Some("fixed")) => {
            let mut filter = Builder::new(keys.len()).build()?;
            filter.insert_batch(keys)?;
            filter.save(path)?;
        }
        ("build", Some("growing")) => {
            let mut filter = Builder::new(100).build_growing()?;
            filter.insert_batch(keys)?;
            filter.save(path)?;
        }
        ("build", Some("frozen")) => FrozenFilter::from_keys(keys)?.save(path)?,
        ("probe", None) => {
            let hits = FrozenFilter::load(path)?.contains_batch(keys);
            hits.iter_ones().for_each(|position| println!("{position}"));
        }
        ("time", None) => {
            let (filter, mut hits) = (FrozenFilter::load(path)?, Bitmap::new());
            let (begun, mut fastest) = (Instant::now(), f64::INFINITY);
            while begun.elapsed().as_millis() < 200 {
                let start = Instant::now();
                filter.contains_batch_into(black_box(keys), black_box(&mut hits));
                fastest = fastest.min(start.elapsed().as_secs_f64());
            }
            println!("{fastest}");
        }
        _ => return Err(format!("unknown command or kind: {command} {kind:?}").into()),
    }
    Ok(())
}
