//! The formats that rows are read from and written in.

use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Parquet,
    // The IPC file format. On input, either of the two names reads both.
    #[value(alias = "ipc", alias = "feather")]
    Arrow,
    ArrowStream,
    Csv,
    Tsv,
    Lines,
}

impl Format {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Lines)
    }

    /// The format of a file's extension. `.txt` could be any kind of text.
    pub fn from_path(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "parquet" | "parq" | "pq" => Self::Parquet,
            "arrow" | "ipc" | "feather" => Self::Arrow,
            "arrows" => Self::ArrowStream,
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            _ => return None,
        })
    }

    /// The format whose signature starts `prefix`. Each includes a byte that text does not have,
    /// since a key may start with `PAR1`.
    pub fn from_content(prefix: &[u8]) -> Option<Self> {
        let signatures: [(&[u8], Self); 3] = [
            (b"PAR1\x15", Self::Parquet),
            (b"ARROW1\0\0", Self::Arrow),
            (b"\xff\xff\xff\xff", Self::ArrowStream),
        ];
        signatures
            .into_iter()
            .find(|(signature, _)| prefix.starts_with(signature))
            .map(|(_, format)| format)
    }
}
