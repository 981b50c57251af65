//! Files that are corrupt, of another format, of a newer version, or crafted.

use std::{io, iter::successors};

use cuckoo_simd::{AnyFilter, Builder, CuckooFilter, Error};

use crate::{
    common::build_with_keys,
    golden,
    load_check::{check_load, update_checksums},
};

fn make_sample_file() -> Vec<u8> {
    build_with_keys(Builder::new(20).tag(b"tag"), &[1, 2, 2, 3]).to_bytes()
}

fn get_load_error(file: &[u8]) -> String {
    assert!(!check_load(file));
    AnyFilter::from_bytes(file).unwrap_err().to_string()
}

#[test]
fn every_truncation_and_every_flipped_bit_is_rejected() {
    let file = make_sample_file();
    for len in 1..file.len() {
        assert!(get_load_error(&file[..len]).contains("truncated"));
    }
    for bit in 0..file.len() * 8 {
        let mut corrupted = file.clone();
        corrupted[bit / 8] ^= 1 << (bit % 8);
        assert!(!check_load(&corrupted), "bit {bit}");
    }
}

#[test]
fn other_formats_and_newer_versions_report_the_cause() {
    assert!(get_load_error(b"").contains("empty"));
    assert!(get_load_error(b"id,name\n1,fig\n").contains("wrong magic number"));
    assert!(get_load_error(&make_sample_file().repeat(2)).contains("trailing data"));
    let mut newer = make_sample_file();
    newer[8] = 7;
    assert!(matches!(
        CuckooFilter::from_bytes(&newer),
        Err(Error::NewerVersion { found: 7, supported: 1 })
    ));
    assert!(
        get_load_error(&newer).contains("version 7")
            && get_load_error(&newer).contains("version 1")
    );
}

#[test]
fn valid_header_with_unknown_value_is_unsupported() {
    let cases = [
        (12, 9, "filter kind 9"),
        (13, 2, "hash 2"),
        (14, 2, "table layout 2"),
        (15, 20, "20 bits in 4 slots"),
        (16, 2, "16 bits in 2 slots"),
        (17, 30, "hash_segment_bits=30"),
        (80, 1, "offset 80"),
    ];
    for (offset, value, cause) in cases {
        let mut file = make_sample_file();
        file[offset] = value;
        assert!(matches!(CuckooFilter::from_bytes(&file), Err(Error::Corrupt(_))));
        update_checksums(&mut file);
        assert!(matches!(CuckooFilter::from_bytes(&file), Err(Error::Unsupported(_))));
        assert_eq!(get_load_error(&file).matches(cause).count(), 1, "{}", get_load_error(&file));
    }
}

#[test]
fn error_chain_has_each_cause_once() {
    let mut unknown_layout = make_sample_file();
    unknown_layout[14] = 2;
    update_checksums(&mut unknown_layout);
    let errors = [
        (Error::from(io::Error::other("disk offline")), "disk offline"),
        (io::Error::other(Error::from(io::Error::other("disk offline"))).into(), "disk offline"),
        #[cfg(feature = "fs")]
        (CuckooFilter::load("").unwrap_err(), "os error"),
        (CuckooFilter::from_bytes(&unknown_layout).unwrap_err(), "layout 2"),
    ];
    for (error, cause) in errors {
        let chain = successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let report: String = chain.map(|error| format!("{error}\n")).collect();
        assert_eq!(report.matches(cause).count(), 1, "{report}");
    }
}

#[test]
fn mutations_with_valid_checksums_are_rejected_or_usable() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut result_counts = [0; 2];
    for file in golden::read_files().into_iter().filter(|file| file.len() < 40_000) {
        for _ in 0..250 {
            let mut edited = file.clone();
            for _ in 0..rng.usize(1..4) {
                let regions = [8..72, 128..file.len(), file.len().saturating_sub(200)..file.len()];
                let region = regions[rng.usize(..3)].clone();
                edited[rng.usize(region)] = [0, 1, 255, rng.u8(..)][rng.usize(..4)];
            }
            update_checksums(&mut edited);
            result_counts[usize::from(check_load(&edited))] += 1;
        }
    }
    assert!(result_counts.iter().all(|&count| count > 300), "{result_counts:?}");
}

#[test]
fn duplicate_entry_evicted_to_overflow_still_saves() {
    let mut file = include_bytes!("../crafted/repeated-entry.cf").to_vec();
    update_checksums(&mut file);
    assert!(check_load(&file));
}
