//! Parquet's `INT96` timestamps, which have more range than 64 bits of nanoseconds, and more
//! precision than microseconds.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::TimeUnit;
use parquet::{
    column::reader::ColumnReaderImpl,
    data_type::Int96Type,
    file::{metadata::ParquetMetaData, serialized_reader::SerializedPageReader},
};

use super::raw_input::SharedFile;

const BATCH_ROWS: usize = 8192;

/// Whether Spark wrote the file, whose timestamps are microseconds. Other writers copy its key.
pub fn is_written_by_spark(metadata: &ParquetMetaData) -> bool {
    let file = metadata.file_metadata();
    let mut key_values = file.key_value_metadata().into_iter().flatten();
    file.created_by().is_some_and(|writer| writer.starts_with("parquet-mr"))
        && key_values.any(|entry| entry.key == "org.apache.spark.sql.parquet.row.metadata")
}

/// Scans a column, and returns the unit that holds all its values or the reason that none does.
pub fn choose_unit(
    file: &SharedFile,
    metadata: &ParquetMetaData,
    leaf: usize,
) -> Result<Result<TimeUnit, &'static str>> {
    let (mut has_nanoseconds, mut overflows_nanoseconds) = (false, false);
    for group in metadata.row_groups() {
        let (column, row_count) = (group.column(leaf), group.num_rows().try_into()?);
        let pages = SerializedPageReader::new(Arc::new(file.clone()), column, row_count, None)?;
        let mut reader =
            ColumnReaderImpl::<Int96Type>::new(column.column_descr_ptr(), Box::new(pages));
        loop {
            let (mut definitions, mut repetitions, mut values) = Default::default();
            let (_, _, level_count) = reader.read_records(
                BATCH_ROWS,
                Some(&mut definitions),
                Some(&mut repetitions),
                &mut values,
            )?;
            if level_count == 0 {
                break;
            }
            for value in &values {
                // The last word is the Julian day. Readers disagree about a negative one.
                if value.data()[2].cast_signed() < 0 {
                    return Ok(Err("it has an INT96 timestamp whose Julian day has overflowed"));
                }
                let (microseconds, nanoseconds) = (value.to_micros(), value.to_nanos());
                let remainder = nanoseconds.wrapping_sub(microseconds.wrapping_mul(1000));
                has_nanoseconds |= remainder != 0;
                overflows_nanoseconds |= i128::from(microseconds) * 1000 + i128::from(remainder)
                    != i128::from(nanoseconds);
            }
        }
    }
    Ok(match (has_nanoseconds, overflows_nanoseconds) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => Err("it has both nanoseconds and years outside 1678 to 2261"),
    })
}
