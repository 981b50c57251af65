//! Loads arbitrary bytes unchanged, and again with valid checksums.
#![no_main]

#[path = "../../../tests/suite/load_check.rs"]
mod load_check;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    load_check::check_load(file);
    let mut with_checksums = file.to_vec();
    load_check::update_checksums(&mut with_checksums);
    load_check::check_load(&with_checksums);
});
