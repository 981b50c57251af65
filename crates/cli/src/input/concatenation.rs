//! Detecting Parquet or Arrow files that were concatenated, as by `cat`.
//!
//! A reader applies the last file's footer to the first file's bytes. If their layouts agree, it
//! returns the rows of the first file alone, with no error.

use anyhow::{Result, bail};
use memchr::memmem;
use parquet::file::{
    metadata::ParquetMetaData,
    reader::{ChunkReader, Length},
};

use super::raw_input::SharedFile;

/// How many bytes between a file's data and its footer may be absent from its index.
const MAX_UNINDEXED_LEN: u64 = 64 << 10;

pub fn check_parquet_file(file: &SharedFile, metadata: &ParquetMetaData) -> Result<()> {
    let columns = metadata.row_groups().iter().flat_map(|group| group.columns());
    let ranges = columns.flat_map(|column| {
        let start = column.dictionary_page_offset().filter(|&offset| offset > 0);
        [
            Some((start.unwrap_or(column.data_page_offset()), column.compressed_size())),
            column.column_index_offset().zip(column.column_index_length().map(i64::from)),
            column.offset_index_offset().zip(column.offset_index_length().map(i64::from)),
            column.bloom_filter_offset().zip(column.bloom_filter_length().map(i64::from)),
        ]
    });
    let data_end = ranges.flatten().map(|(offset, len)| offset.saturating_add(len)).max();
    let (footer_offset, _) = locate_footer(file, b"PAR1")?;
    check_gap(file, footer_offset, data_end, b"PAR1")
}

pub fn check_arrow_file(file: &SharedFile) -> Result<()> {
    let (footer_offset, footer_len) = locate_footer(file, b"ARROW1")?;
    let footer = file.get_bytes(footer_offset, footer_len)?;
    // The reader has accepted the footer. This parser rejects only one with a million fields.
    let Ok(footer) = arrow_ipc::root_as_footer(&footer) else { return Ok(()) };
    let blocks = [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
    let ends = blocks.map(|block| {
        let len = block.bodyLength().saturating_add(block.metaDataLength().into());
        block.offset().saturating_add(len)
    });
    check_gap(file, footer_offset, ends.max(), b"ARROW1")
}

/// The offset and length of the footer. Both formats end with its length and their `signature`.
fn locate_footer(file: &SharedFile, signature: &[u8]) -> Result<(u64, usize)> {
    let footer_end = file.len().saturating_sub(4 + signature.len() as u64);
    let len = u32::from_le_bytes(file.get_bytes(footer_end, 4)?[..].try_into()?);
    Ok((footer_end.saturating_sub(len.into()), len as usize))
}

/// The gap between `data_end` and the footer is the length of any files before the last one. So
/// at about that offset, one file's closing `signature` meets the next one's opening `signature`.
fn check_gap(
    file: &SharedFile,
    footer_offset: u64,
    data_end: Option<i64>,
    signature: &[u8],
) -> Result<()> {
    let gap = footer_offset.saturating_sub(data_end.unwrap_or(0).max(0).cast_unsigned());
    let start = gap.saturating_sub(MAX_UNINDEXED_LEN);
    let window = file.get_bytes(start, (gap - start) as usize + signature.len())?;
    if let Some(index) = memmem::rfind(&window, &signature.repeat(2)) {
        let offset = start + (index + signature.len()) as u64;
        bail!("another file starts at byte {offset}; pass the files separately, not concatenated");
    }
    Ok(())
}
