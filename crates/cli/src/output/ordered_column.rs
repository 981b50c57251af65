//! A Parquet column chunk whose dictionary keeps its order.
//!
//! PyArrow takes the order of an ordered categorical from the dictionary page. The `parquet` crate
//! fills that page in order of first appearance, and has no setting for it.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::{
    basic::Encoding,
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    file::{
        metadata::ColumnChunkMetaData,
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};

use crate::data_types::cast_strictly;

/// A top-level column of one row group.
#[derive(Default)]
pub struct OrderedColumn {
    /// The dictionary page: each value after its length.
    dictionary: Vec<u8>,
    index_by_value: HashMap<Vec<u8>, u32>,
    /// The dictionary of the latest array, which the next may share, with the index of each value.
    latest_values: Option<(ArrayRef, Vec<u32>)>,
    /// The index of each row that is not null.
    indices: Vec<u32>,
    validity: Vec<bool>,
}

impl OrderedColumn {
    /// Appends the rows of a dictionary array of text or binary.
    pub fn append(&mut self, column: &ArrayRef) -> Result<()> {
        let (nulls, column) = (column.logical_nulls(), column.as_any_dictionary());
        let values = column.values();
        let indices: Vec<u32> = match self.latest_values.take() {
            Some((latest, indices)) if latest.to_data().ptr_eq(&values.to_data()) => indices,
            _ => {
                let bytes = cast_strictly(values, &DataType::LargeBinary)?;
                let get_index =
                    |value: Option<&[u8]>| value.map_or(0, |value| self.intern_value(value));
                bytes.as_binary::<i64>().iter().map(get_index).collect()
            }
        };
        let keys =
            if indices.is_empty() { vec![0; column.len()] } else { column.normalized_keys() };
        for (row, key) in keys.into_iter().enumerate() {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            self.validity.push(is_valid);
            self.indices.extend(is_valid.then(|| indices[key]));
        }
        self.latest_values = Some((Arc::clone(values), indices));
        Ok(())
    }

    fn intern_value(&mut self, value: &[u8]) -> u32 {
        let next_index = self.index_by_value.len() as u32;
        *self.index_by_value.entry(value.to_vec()).or_insert_with(|| {
            self.dictionary.extend((value.len() as u32).to_le_bytes());
            self.dictionary.extend(value);
            next_index
        })
    }

    /// Encodes a dictionary page and one data page, uncompressed.
    pub fn encode(self, leaf: &ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        let (row_count, value_count) = (self.validity.len(), self.index_by_value.len() as u32);
        let mut data = Vec::new();
        if leaf.max_def_level() > 0 {
            let validity = BooleanBuffer::from(self.validity);
            let levels = encode_bit_packed_run(validity.values().iter().copied(), row_count, 1);
            data.extend((levels.len() as u32).to_le_bytes());
            data.extend(levels);
        }
        let index_len = value_count.max(1).ilog2() as usize / 8 + 1;
        let indices =
            self.indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(index_len));
        data.push(8 * index_len as u8);
        data.extend(encode_bit_packed_run(indices, self.indices.len(), 8 * index_len));

        let mut buffer = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut buffer);
        let mut write_page = |page: Page| {
            let len = page.buffer().len();
            writer.write_page(CompressedPage::new(page, len))
        };
        write_page(Page::DictionaryPage {
            buf: self.dictionary.into(),
            num_values: value_count,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        let data_page = write_page(Page::DataPage {
            buf: data.into(),
            num_values: row_count.try_into()?,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let bytes = Bytes::from(buffer.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(Arc::clone(leaf))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(row_count as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(bytes.len() as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(data_page.offset as i64)
            .build()?;
        let result = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: row_count as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes, result))
    }
}

/// One run of Parquet's RLE and bit-packing hybrid: a varint header, then groups of eight values.
fn encode_bit_packed_run(
    packed: impl Iterator<Item = u8>,
    value_count: usize,
    bit_width: usize,
) -> Vec<u8> {
    let (mut run, group_count) = (Vec::new(), value_count.div_ceil(8).max(1));
    let mut header = group_count << 1 | 1;
    while header >= 0x80 {
        run.push(header as u8 | 0x80);
        header >>= 7;
    }
    run.push(header as u8);
    run.extend(packed.chain(std::iter::repeat(0)).take(group_count * bit_width));
    run
}
