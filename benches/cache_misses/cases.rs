//! Which operations run on which filters, and in what simulated cache.
#![allow(missing_docs, reason = "the harness's macros make public items")]

use iai_callgrind::{
    Callgrind, LibraryBenchmarkConfig, library_benchmark, library_benchmark_group,
};

use crate::{
    common::{generate_key, generate_probes},
    filters::{
        MeasuredFilter,
        Size::{self, Large, Small, Tiny},
        build_verified, load_avx2, load_bloom, load_concurrent, load_frozen, load_growing,
        load_scalar, load_single,
    },
};

/// The key count of each operation. `items` in `.ci/limits.toml` must equal it.
const KEY_COUNT: usize = 20_000;

/// A filter and its keys. Each case returns its input, so that dropping it is not counted.
type Input = (Box<dyn MeasuredFilter>, Vec<u64>);
type Loader = fn(Size) -> Box<dyn MeasuredFilter>;

fn prepare_probe(load: Loader, size: Size) -> Input {
    (load(size), generate_probes(size.get_member_count(), KEY_COUNT, 10))
}

fn prepare_insert(load: Loader, size: Size) -> Input {
    (load(size), (size.get_member_count()..).take(KEY_COUNT).map(generate_key).collect())
}

fn prepare_remove(load: Loader, size: Size) -> Input {
    let member_count = size.get_member_count();
    (load(size), (0..member_count).step_by(member_count / KEY_COUNT).map(generate_key).collect())
}

/// Declares a case for each filter that supports every operation. A function can list more.
macro_rules! bench_each_filter {
    ($setup:ident; $($function:tt)*) => {
        #[library_benchmark(setup = $setup)]
        #[bench::scalar_small(load_scalar, Small)]
        #[bench::scalar_large(load_scalar, Large)]
        #[bench::avx2_small(load_avx2, Small)]
        #[bench::avx2_large(load_avx2, Large)]
        #[bench::single_small(load_single, Small)]
        #[bench::growing_large(load_growing, Large)]
        #[bench::concurrent_large(load_concurrent, Large)]
        #[bench::verified_small(build_verified, Small)]
        #[bench::counting_bloom_small(load_bloom::<4>, Small)]
        #[bench::counting_bloom_large(load_bloom::<4>, Large)]
        $($function)*
    };
}

bench_each_filter! {
    prepare_probe;
    #[bench::avx2_tiny(load_avx2, Tiny)]
    #[bench::classic_bloom_small(load_bloom::<1>, Small)]
    #[bench::classic_bloom_large(load_bloom::<1>, Large)]
    #[bench::frozen_large(load_frozen, Large)]
    fn probe(input: Input) -> Input {
        let hit_count = input.0.count_hits(&input.1);
        let expected = KEY_COUNT / 11..KEY_COUNT / 9;
        assert!(expected.contains(&hit_count), "hit_count={hit_count}, expected {expected:?}");
        input
    }
}

bench_each_filter! {
    prepare_insert;
    #[bench::classic_bloom_small(load_bloom::<1>, Small)]
    #[bench::classic_bloom_large(load_bloom::<1>, Large)]
    fn insert(mut input: Input) -> Input {
        input.0.insert_keys(&input.1);
        input
    }
}

bench_each_filter! {
    prepare_remove;
    fn remove(mut input: Input) -> Input {
        input.0.remove_keys(&input.1);
        input
    }
}

library_benchmark_group!(name = operations; benchmarks = probe, insert, remove);

/// The cache sizes that the gate uses, so that `cargo bench` alone reports the same misses.
pub fn create_config() -> LibraryBenchmarkConfig {
    let callgrind =
        Callgrind::with_args(["--I1=32768,8,64", "--D1=32768,8,64", "--LL=1048576,16,64"]);
    LibraryBenchmarkConfig::default().tool(callgrind).clone()
}
