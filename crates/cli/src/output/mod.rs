//! Row output. An [`RowEncoder`] encodes the kept rows on any thread, and a [`RowWriter`] writes
//! them in input order.

mod encoder;
mod interrupt;
mod metadata;
mod ordered_column;
mod parquet;
mod schema;
mod stream;
mod target;
mod text;

use std::io::{BufWriter, Write};

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};

use self::parquet::ParquetWriter;
pub use self::{
    encoder::RowEncoder,
    interrupt::replace_file,
    stream::{ClosedPipe, OutputStream, print_stdout},
    target::OutputTarget,
};

/// Rows after the part of their encoding that can run in parallel.
pub enum EncodedRows {
    Text(Vec<u8>),
    Batch(RecordBatch),
    RowGroupEnd,
}

pub enum RowWriter<W: Write + Send> {
    Text(W),
    Parquet(Box<ParquetWriter<W>>),
    ArrowFile(FileWriter<BufWriter<W>>),
    ArrowStream(StreamWriter<BufWriter<W>>),
}

impl<W: Write + Send> RowWriter<W> {
    pub fn write(&mut self, rows: EncodedRows) -> Result<()> {
        match (self, rows) {
            (Self::Text(sink), EncodedRows::Text(text)) => sink.write_all(&text)?,
            (Self::Parquet(file), EncodedRows::Batch(batch)) => file.write(batch)?,
            (Self::Parquet(file), EncodedRows::RowGroupEnd) => file.flush_row_group()?,
            (Self::ArrowFile(file), EncodedRows::Batch(batch)) => file.write(&batch)?,
            (Self::ArrowStream(stream), EncodedRows::Batch(batch)) => {
                stream.write(&batch)?;
                stream.flush()?;
            }
            _ => unreachable!("an encoder and its writer have one format"),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Text(mut sink) => sink.flush()?,
            Self::Parquet(file) => file.finish()?,
            Self::ArrowFile(file) => file.into_inner()?.flush()?,
            Self::ArrowStream(stream) => stream.into_inner()?.flush()?,
        }
        Ok(())
    }
}
