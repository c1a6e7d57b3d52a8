//! libFuzzer's way in. `fuzz/run` names the target and its corpus in the environment.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, panic, process};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::mutate::mutated;
use super::{TARGETS, Target, seeds};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().copied().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(2)
    })
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| seeds::of(TARGET.name));

fn start() {
    for (number, seed) in SEEDS.iter().enumerate() {
        let corpus = PathBuf::from(env::var_os("FUZZ_CORPUS").unwrap());
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
    // The Parquet reader turns its library's panics into refusals. One of ours is a fault even where that catches it.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        if panic.location().is_some_and(|at| at.file().starts_with("src")) {
            process::abort();
        }
    }));
}

fuzz_target!(init: start(), |input: &[u8]| {
    TARGET.check(input);
});

// libFuzzer changes bytes, and knows what the code compares them with. Changes of whole words get further into a grammar.
fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    if seed.is_multiple_of(3) {
        return fuzzer_mutate(buffer, length, most);
    }
    let mut input = mutated(&buffer[..length], &SEEDS, &mut Xoshiro256PlusPlus::seed_from_u64(seed.into()));
    input.truncate(most);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});
