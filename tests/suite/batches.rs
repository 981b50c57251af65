//! Batch lengths, output forms, masks and selections.

use cuckoo_simd::{Bitmap, ByteColumn, CuckooFilter, Error, Masked, Probe, Selected, Update};

use crate::common::{build_with_keys, generate_keys, iter_shapes_and_backends};

fn iter_boundary_lengths() -> impl Iterator<Item = usize> {
    (0..=130).chain(
        [384, 2048, 4096, 16_384].into_iter().flat_map(|boundary| boundary - 1..=boundary + 1),
    )
}

#[test]
fn every_output_form_agrees_with_a_loop_at_every_boundary() {
    let keys: Vec<i64> = generate_keys(1, 16_400).into_iter().map(|key| key as i64 >> 50).collect();
    let unsigned: Vec<u64> = keys.iter().map(cuckoo_simd::Key::digest).collect();
    for builder in iter_shapes_and_backends(4000) {
        let filter = build_with_keys(builder, &unsigned[..4000]);
        let expected: Vec<bool> = keys.iter().map(|key| filter.contains(key)).collect();
        let (mut hits, mut rows) = (Bitmap::new(), vec![9; 5]);
        for len in iter_boundary_lengths() {
            let start = keys.len() - len;
            let expected_rows: Vec<usize> = (0..len).filter(|row| expected[start + row]).collect();
            filter.contains_batch_into(&keys[start..], &mut hits);
            assert_eq!((hits.len(), hits.as_words().len()), (len, len.div_ceil(64)));
            assert_eq!(hits.iter_ones().collect::<Vec<_>>(), expected_rows, "{filter:?} at {len}");
            assert_eq!(filter.contains_batch(&unsigned[start..]), hits);
            filter.select_batch_into(&unsigned[start..], &mut rows).unwrap();
            assert!(rows.iter().map(|&row| row as usize).eq(expected_rows.iter().copied()));
            assert_eq!(filter.count_batch(&keys[start..]), expected_rows.len());
        }
    }
}

/// The probe has a loop for tables of one segment, one for several, and one that prefetches.
#[test]
fn every_size_of_table_agrees_with_a_loop() {
    let keys = generate_keys(5, 6000);
    for capacity in [3000, 130_000, 4_000_000] {
        for builder in iter_shapes_and_backends(capacity) {
            let mut filter = build_with_keys(builder, &keys[..3000]);
            filter.remove_batch(&keys[..1000]).unwrap();
            assert_eq!(filter.count_batch(&keys[1000..3000]), 2000);
            let expected = keys.iter().map(|key| filter.contains(key));
            assert!(filter.contains_batch(&keys).iter().eq(expected), "{filter:?}");
        }
    }
}

#[test]
fn updates_accept_every_boundary_length() {
    let keys = generate_keys(2, 4097);
    for builder in iter_shapes_and_backends(keys.len()) {
        let mut filter = builder.build().unwrap();
        for len in iter_boundary_lengths().filter(|&len| len <= keys.len()) {
            filter.insert_batch(&keys[..len]).unwrap();
            assert_eq!((filter.len(), filter.count_batch(&keys[..len])), (len, len));
            filter.remove_batch(&keys[..len]).unwrap();
            assert_eq!((filter.len(), filter.count_batch(&keys[..len])), (0, 0));
        }
    }
}

#[test]
fn mask_applies_at_every_bit_offset() {
    let keys = generate_keys(3, 5000);
    let mask: Vec<u8> = generate_keys(4, 640).into_iter().map(|byte| byte as u8).collect();
    let full_filter = build_with_keys(CuckooFilter::builder(5000), &keys);
    for first_bit in 0..=65 {
        let is_valid =
            |row: &usize| mask[(first_bit + row) / 8] >> ((first_bit + row) % 8) & 1 == 1;
        let valid: Vec<u32> = (0..5000).filter(is_valid).map(|row| row as u32).collect();
        let masked =
            Masked::new(&keys, &mask[..(first_bit + 5000).div_ceil(8)], first_bit).unwrap();
        let mut rows = Vec::new();
        full_filter.select_column_into(&masked, &mut rows).unwrap();
        assert_eq!(rows, valid);

        let mut masked_filter = CuckooFilter::builder(5000).fingerprint_bits(32).build().unwrap();
        masked_filter.insert_column(&masked).unwrap();
        masked_filter.select_batch_into(&keys, &mut rows).unwrap();
        assert_eq!(rows, valid);
        masked_filter.remove_column(&masked).unwrap();
        assert!(masked_filter.is_empty());
    }
}

#[test]
fn errors_under_a_mask_report_the_row() {
    let keys: Vec<u32> = (0..6000).collect();
    let odd_rows = Masked::new(&keys, &[0xAA; 750], 0).unwrap();
    let mut filter = CuckooFilter::builder(2000).fingerprint_bits(32).build().unwrap();
    assert!(matches!(filter.insert_column(&odd_rows), Err(Error::Full { inserted: 4001, .. })));
    assert!(matches!(filter.remove_column(&odd_rows), Err(Error::Absent { position: 4001 })));
    assert_eq!((filter.len(), filter.count_batch(&keys)), (2000, 2000));
}

#[test]
fn selection_reports_the_original_rows() {
    let keys: Vec<u64> = (0..9000).collect();
    let filter = build_with_keys(CuckooFilter::builder(6000).fingerprint_bits(32), &keys[..6000]);
    let selection: Vec<u32> = (0..9000).rev().step_by(3).collect();
    let odd_rows = Masked::new(&keys, &[0xAA; 1125], 0).unwrap();
    let mut rows = Vec::new();
    filter.select_column_into(&Selected::new(&odd_rows, &selection).unwrap(), &mut rows).unwrap();
    assert!(rows.iter().eq(selection.iter().filter(|&&row| row < 6000 && row % 2 == 1)));
}

#[test]
fn byte_column_matches_its_strings() {
    let strings: Vec<String> = (0..3000).map(|n| format!("{n}").repeat(n % 70)).collect();
    let mut offsets = vec![0i32];
    offsets.extend(strings.iter().scan(0, |end, word| {
        *end += word.len() as i32;
        Some(*end)
    }));
    let bytes = strings.concat();
    let mut filter = CuckooFilter::with_capacity(1500).unwrap();
    filter.insert_batch(&strings[..1500]).unwrap();
    let mut hits = Bitmap::new();
    filter.contains_column_into(
        &ByteColumn::new(&offsets[7..], bytes.as_bytes()).unwrap(),
        &mut hits,
    );
    assert_eq!(hits, filter.contains_batch(&strings[7..]));
}

#[test]
fn out_of_bounds_columns_are_rejected() {
    let keys = vec![1, 2, 3];
    assert!(Masked::new(&keys, &[0xFF], 6).is_err());
    assert!(Masked::new(&keys, &[0xFF], usize::MAX).is_err());
    assert!(Selected::new(&keys, &[3]).is_err());
    for offsets in [[0, 2, 1], [0, 1, 4], [-1, 0, 1]] {
        assert!(matches!(ByteColumn::new(&offsets, b"abc"), Err(Error::InvalidInput(_))));
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn batch_too_long_for_a_selection_vector_is_rejected() {
    let keys = [[0u8; 0]; (1 << 32) + 1];
    let result = CuckooFilter::with_capacity(1).unwrap().select_batch_into(&keys, &mut Vec::new());
    assert!(matches!(result, Err(Error::InvalidInput(_))));
}

#[test]
#[cfg(unix)]
#[allow(unsafe_code)]
fn no_key_is_read_past_the_end_of_a_page() {
    const REGION_BYTES: usize = 1 << 16;
    let mut pages = memmap2::MmapMut::map_anon(2 * REGION_BYTES).unwrap();
    // SAFETY: the second half is part of the mapping, and nothing below accesses it.
    let status = unsafe {
        libc::mprotect(pages.as_mut_ptr().add(REGION_BYTES).cast(), REGION_BYTES, libc::PROT_NONE)
    };
    assert_eq!(status, 0);
    for builder in iter_shapes_and_backends(100) {
        let mut filter = builder.build().unwrap();
        for len in 0..=70 {
            let numbers: &[u64] =
                bytemuck::cast_slice(&pages[REGION_BYTES - 8 * len..REGION_BYTES]);
            let narrow: &[i16] = bytemuck::cast_slice(&pages[REGION_BYTES - 2 * len..REGION_BYTES]);
            filter.insert_batch(numbers).unwrap();
            filter.insert(&pages[REGION_BYTES - len..REGION_BYTES]).unwrap();
            assert_eq!(filter.count_batch(narrow), len);
            filter.remove_batch(numbers).unwrap();
        }
    }
}
