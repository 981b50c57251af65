//! The 128-byte file header, which determines the length of every other section.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use super::{CHECKSUM_LEN, MAX_TAG_LEN, ensure_valid};
use crate::{
    Error,
    geometry::{Dimensions, Geometry, GrowthPolicy, Shape, check_rate},
};

/// Two cache lines, so that the table after it is aligned in a mapped file.
pub(super) const HEADER_LEN: usize = 128;
/// The high bit and the line feed detect a transfer in text mode.
const MAGIC: [u8; 8] = *b"\x89CUCKOO\n";
const VERSION: u32 = 1;
const HASH: u8 = 1;
const LAYOUT: u8 = 1;

/// The offset of each field.
mod offsets {
    pub const VERSION: usize = 8;
    pub const KIND: usize = 12;
    pub const HASH: usize = 13;
    pub const LAYOUT: usize = 14;
    pub const BITS: usize = 15;
    pub const SLOTS: usize = 16;
    pub const HASH_SEGMENT_BITS: usize = 17;
    pub const FINGERPRINT_SEGMENT_BITS: usize = 18;
    pub const FIRST_FINGERPRINT_BIT: usize = 19;
    pub const SEGMENT_BUCKETS: usize = 20;
    pub const SEED: usize = 24;
    pub const CAPACITY: usize = 32;
    pub const TAG_LEN: usize = 40;
    pub const METADATA_LEN: usize = 48;
    pub const RATE: usize = 56;
    pub const MAX_BYTES: usize = 64;
    pub const RESERVED: usize = 72;
    pub const CHECKSUM: usize = 120;
}

/// The type of filter that saved a table, which determines the operations that it supports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FilterKind {
    Fixed,
    Growing(GrowthPolicy),
    /// Has no copy counts, so it does not support removal.
    Frozen,
}

impl FilterKind {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Fixed => "CuckooFilter",
            Self::Growing(_) => "GrowingFilter",
            Self::Frozen => "FrozenFilter",
        }
    }
}

pub(super) struct Header {
    pub kind: FilterKind,
    pub geometry: Geometry,
    pub capacity: usize,
    pub tag_len: usize,
    pub metadata_len: u64,
}

impl Header {
    /// The bytes between the table and the checksum.
    pub fn trailer_len(&self) -> u64 {
        self.metadata_len.saturating_add(self.tag_len as u64)
    }

    pub fn file_len(&self) -> u64 {
        let fixed_len = HEADER_LEN + self.geometry.table_bytes() + CHECKSUM_LEN;
        self.trailer_len().saturating_add(fixed_len as u64)
    }

    pub fn encode(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        let mut write_field = |offset: usize, value: &[u8]| {
            bytes[offset..offset + value.len()].copy_from_slice(value)
        };
        let dimensions = self.geometry.dimensions();
        write_field(0, &MAGIC);
        write_field(offsets::VERSION, &VERSION.to_le_bytes());
        write_field(offsets::HASH, &[HASH]);
        write_field(offsets::LAYOUT, &[LAYOUT]);
        write_field(offsets::BITS, &[dimensions.shape.bits() as u8]);
        write_field(offsets::SLOTS, &[dimensions.shape.slots() as u8]);
        write_field(offsets::HASH_SEGMENT_BITS, &[dimensions.hash_segment_bits as u8]);
        write_field(
            offsets::FINGERPRINT_SEGMENT_BITS,
            &[dimensions.fingerprint_segment_bits as u8],
        );
        write_field(offsets::FIRST_FINGERPRINT_BIT, &[dimensions.first_fingerprint_bit as u8]);
        write_field(offsets::SEGMENT_BUCKETS, &dimensions.segment_buckets.to_le_bytes());
        write_field(offsets::SEED, &dimensions.seed.to_le_bytes());
        write_field(offsets::CAPACITY, &(self.capacity as u64).to_le_bytes());
        write_field(offsets::TAG_LEN, &(self.tag_len as u64).to_le_bytes());
        write_field(offsets::METADATA_LEN, &self.metadata_len.to_le_bytes());
        match self.kind {
            FilterKind::Fixed => write_field(offsets::KIND, &[1]),
            FilterKind::Growing(GrowthPolicy { rate, max_bytes }) => {
                write_field(offsets::KIND, &[2]);
                write_field(offsets::RATE, &rate.to_le_bytes());
                let max_bytes = if max_bytes == usize::MAX { u64::MAX } else { max_bytes as u64 };
                write_field(offsets::MAX_BYTES, &max_bytes.to_le_bytes());
            }
            FilterKind::Frozen => write_field(offsets::KIND, &[3]),
        }
        let checksum = xxh3_64(&bytes[..offsets::CHECKSUM]);
        bytes[offsets::CHECKSUM..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// Decodes the header at the start of `bytes`, which may be truncated.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        ensure_valid!(!bytes.is_empty(), "the input is empty");
        let magic = &MAGIC[..bytes.len().min(MAGIC.len())];
        ensure_valid!(
            bytes.starts_with(magic),
            "wrong magic number: found \"{}\", expected \"{}\"",
            bytes[..magic.len()].escape_ascii(),
            MAGIC.escape_ascii()
        );
        let read_field = |offset: usize, len: usize| {
            let little_endian = bytes.iter().skip(offset).take(len);
            little_endian.rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        // A later version may lay out the rest differently.
        let version = read_field(offsets::VERSION, 4) as u32;
        if version > VERSION {
            return Err(Error::NewerVersion { found: version, supported: VERSION });
        }
        ensure_valid!(
            bytes.len() >= HEADER_LEN,
            "truncated header: found {} bytes, expected {HEADER_LEN}",
            bytes.len()
        );
        verify_checksum(
            "header",
            xxh3_64(&bytes[..offsets::CHECKSUM]),
            read_field(offsets::CHECKSUM, 8),
        )?;
        ensure_valid!(version == VERSION, "version={version}, expected {VERSION}");

        // The checksum rules out corruption, so an unknown value is one that a later release
        // defines.
        if bytes[offsets::HASH] != HASH {
            return Err(make_unknown_error(format_args!("hash {}", bytes[offsets::HASH])));
        }
        if bytes[offsets::LAYOUT] != LAYOUT {
            return Err(make_unknown_error(format_args!(
                "table layout {}",
                bytes[offsets::LAYOUT]
            )));
        }
        let (bits, slots) = (bytes[offsets::BITS], bytes[offsets::SLOTS]);
        let shape = Shape::new(bits.into(), slots.into()).map_err(|_| {
            make_unknown_error(format_args!("the bucket shape of {bits} bits in {slots} slots"))
        })?;
        let read_usize = |offset| usize::try_from(read_field(offset, 8)).unwrap_or(usize::MAX);
        let geometry = Geometry::new(Dimensions {
            shape,
            seed: read_field(offsets::SEED, 8),
            segment_buckets: read_field(offsets::SEGMENT_BUCKETS, 4) as u32,
            hash_segment_bits: bytes[offsets::HASH_SEGMENT_BITS].into(),
            fingerprint_segment_bits: bytes[offsets::FINGERPRINT_SEGMENT_BITS].into(),
            first_fingerprint_bit: bytes[offsets::FIRST_FINGERPRINT_BIT].into(),
        })
        .map_err(|error| match error {
            Error::InvalidSetting(cause) => Error::Unsupported(cause),
            other => other,
        })?;

        let (capacity, tag_len) = (read_usize(offsets::CAPACITY), read_usize(offsets::TAG_LEN));
        let slot_count = geometry.slot_count();
        let (kind, reserved_start) = match bytes[offsets::KIND] {
            1 => (FilterKind::Fixed, offsets::RATE),
            2 => {
                let rate = f64::from_bits(read_field(offsets::RATE, 8));
                check_rate(rate).map_err(convert_to_corrupt)?;
                ensure_valid!(
                    [Shape::DEFAULT, Shape::WIDEST].contains(&shape),
                    "a growing filter has {shape}, expected 16 or 32 bits in 4 slots"
                );
                ensure_valid!(
                    capacity >= slot_count / 2,
                    "a growing filter has capacity={capacity}, expected at least half of \
                     slot_count={slot_count}"
                );
                (
                    FilterKind::Growing(GrowthPolicy {
                        rate,
                        max_bytes: read_usize(offsets::MAX_BYTES),
                    }),
                    offsets::RESERVED,
                )
            }
            3 => (FilterKind::Frozen, offsets::RATE),
            kind => return Err(make_unknown_error(format_args!("filter kind {kind}"))),
        };
        if let Some(offset) = (reserved_start..offsets::CHECKSUM).find(|&offset| bytes[offset] != 0)
        {
            return Err(make_unknown_error(format_args!(
                "the value {} at header offset {offset}",
                bytes[offset]
            )));
        }
        ensure_valid!(
            capacity <= slot_count,
            "capacity={capacity} exceeds slot_count={slot_count}"
        );
        ensure_valid!(tag_len <= MAX_TAG_LEN, "tag_len={tag_len}, expected at most {MAX_TAG_LEN}");
        Ok(Self {
            kind,
            geometry,
            capacity,
            tag_len,
            metadata_len: read_field(offsets::METADATA_LEN, 8),
        })
    }
}

pub(super) fn verify_checksum(section: &str, computed: u64, stored: u64) -> Result<(), Error> {
    ensure_valid!(
        computed == stored,
        "{section} checksum mismatch: stored={stored:#018x}, computed={computed:#018x}"
    );
    Ok(())
}

fn make_unknown_error(feature: fmt::Arguments) -> Error {
    Error::Unsupported(format!("{feature} is unknown; a later release may have written it"))
}

/// Converts an invalid setting that was read from a file to [`Error::Corrupt`].
fn convert_to_corrupt(error: Error) -> Error {
    match error {
        Error::InvalidSetting(cause) => Error::Corrupt(cause),
        other => other,
    }
}
