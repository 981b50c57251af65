//! Reading a table from a stream or in place. Nothing in the input is trusted, even when its
//! checksums match.

use std::{
    io::{self, Read},
    ops::Range,
};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::{
    CHECKSUM_LEN, CHUNK_BYTES, FilterKind, ensure_valid,
    header::{HEADER_LEN, Header, verify_checksum},
    metadata::{self, CountPolicy},
};
use crate::{
    Backend, Error, batch,
    error::{try_reserve, try_to_vec},
    table::{Memory, Table, TableSettings},
};

/// Rejects the kinds that the requested type cannot represent, before their tables are read.
pub(crate) type KindCheck = fn(FilterKind) -> Result<CountPolicy, Error>;

/// A stream of unknown length must deliver `table_len / PREFIX_DIVISOR` bytes of its table before
/// the whole table is allocated.
const PREFIX_DIVISOR: usize = 16;

/// The buckets of a table, inside bytes that may hold a whole file.
#[derive(Clone)]
pub(crate) struct BucketSlice<B> {
    bytes: B,
    range: Range<usize>,
}

impl<B: AsRef<[u8]>> BucketSlice<B> {
    pub fn from_bytes(bytes: B) -> Self {
        Self { range: 0..bytes.as_ref().len(), bytes }
    }
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for BucketSlice<B> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes.as_ref()[self.range.clone()]
    }
}

/// Reads one filter, and no byte past it. `len` is the length of the input, where that is known.
pub(crate) fn read_from(
    input: &mut dyn Read,
    len: Option<u64>,
    check_kind: KindCheck,
) -> Result<(FilterKind, Table), Error> {
    let header_bytes = read_at_most(input, HEADER_LEN as u64)?;
    let header = Header::decode(&header_bytes)?;
    let count_policy = check_kind(header.kind)?;
    len.map_or(Ok(()), |len| check_len(&header, len))?;

    let table_len = header.geometry.table_bytes();
    let table_prefix = read_section(
        input,
        "table prefix",
        if len.is_some() { 0 } else { (table_len / PREFIX_DIVISOR) as u64 },
    )?;
    let mut buckets = Memory::zeroed(table_len)?;
    let mut checksum = Xxh3Default::new();
    checksum.update(&header_bytes);
    let mut table_input = io::Cursor::new(table_prefix).chain(&mut *input);
    for chunk in buckets.chunks_mut(CHUNK_BYTES) {
        table_input.read_exact(chunk).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::Corrupt(format!("truncated table: expected table_len={table_len} bytes"))
            }
            _ => error.into(),
        })?;
        checksum.update(chunk);
    }
    drop(table_input);

    let trailer = read_section(input, "tag and metadata", header.trailer_len())?;
    checksum.update(&trailer);
    verify_file_checksum(
        checksum.digest(),
        &read_section(input, "checksum", CHECKSUM_LEN as u64)?,
    )?;
    Ok((header.kind, assemble_table(&header, buckets, &trailer, count_policy)?))
}

pub(crate) fn from_bytes(
    mut bytes: &[u8],
    check_kind: KindCheck,
) -> Result<(FilterKind, Table), Error> {
    let len = bytes.len() as u64;
    read_from(&mut bytes, Some(len), check_kind)
}

/// Validates a file of any kind. The buckets are not copied, and the copy counts are discarded.
pub(crate) fn view_table<B: AsRef<[u8]>>(bytes: B) -> Result<Table<BucketSlice<B>>, Error> {
    let file = bytes.as_ref();
    let header = Header::decode(file)?;
    check_len(&header, file.len() as u64)?;
    let (body, stored) = file.split_at(file.len() - CHECKSUM_LEN);
    verify_file_checksum(xxh3_64(body), stored)?;
    let range = HEADER_LEN..HEADER_LEN + header.geometry.table_bytes();
    let Table { settings, metadata, counters, .. } =
        assemble_table(&header, &body[range.clone()], &body[range.end..], CountPolicy::Skip)?;
    Ok(Table { settings, buckets: BucketSlice { bytes, range }, metadata, counters })
}

/// Reads `len` bytes, or up to the end of `input`. It allocates only as the bytes arrive.
fn read_at_most(input: &mut dyn Read, len: u64) -> Result<Vec<u8>, Error> {
    let (mut bytes, mut filled_len) = (Vec::new(), 0);
    while (filled_len as u64) < len {
        if filled_len == bytes.len() {
            let additional =
                (len - filled_len as u64).min(filled_len.clamp(HEADER_LEN, CHUNK_BYTES) as u64);
            try_reserve(&mut bytes, additional as usize)?;
            bytes.resize(filled_len + additional as usize, 0);
        }
        match input.read(&mut bytes[filled_len..]) {
            Ok(0) => break,
            Ok(count) => filled_len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    bytes.truncate(filled_len);
    Ok(bytes)
}

fn read_section(input: &mut dyn Read, section: &str, len: u64) -> Result<Vec<u8>, Error> {
    let bytes = read_at_most(input, len)?;
    ensure_valid!(
        bytes.len() as u64 == len,
        "truncated {section}: found {} bytes, expected {len}",
        bytes.len()
    );
    Ok(bytes)
}

fn check_len(header: &Header, len: u64) -> Result<(), Error> {
    let expected = header.file_len();
    if len == expected {
        return Ok(());
    }
    let cause = if len < expected { "truncated file" } else { "trailing data" };
    Err(Error::Corrupt(format!("{cause}: found {len} bytes, expected {expected}")))
}

fn verify_file_checksum(computed: u64, stored: &[u8]) -> Result<(), Error> {
    verify_checksum("file", computed, u64::from_le_bytes(bytemuck::pod_read_unaligned(stored)))
}

fn assemble_table<B: AsRef<[u8]>>(
    header: &Header,
    buckets: B,
    trailer: &[u8],
    count_policy: CountPolicy,
) -> Result<Table<B>, Error> {
    let Header { kind, geometry, capacity, tag_len, .. } = *header;
    let (tag, metadata_bytes) = trailer.split_at(tag_len);
    let settings =
        TableSettings { geometry, capacity, backend: Backend::best(), tag: try_to_vec(tag)? };
    let mut table = Table::with_buckets(buckets, settings)?;
    table.counters.entry_count = batch::count_entries(table.view());
    let extra_copy_count = metadata::decode_metadata(metadata_bytes, &mut table, count_policy)?;
    let entry_count = table.counters.entry_count;
    ensure_valid!(entry_count <= capacity, "entry_count={entry_count} exceeds capacity={capacity}");
    ensure_valid!(
        kind != FilterKind::Frozen || extra_copy_count == 0,
        "a frozen filter has extra_copy_count={extra_copy_count}, expected 0"
    );
    Ok(table)
}
