//! The crate's one error type.

use std::{fmt, io};

use crate::Backend;

/// Why an operation was refused. No error loses a key.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The filter holds as many distinct keys as it may, or has reached its memory ceiling.
    Full {
        /// How many leading keys of the batch went in.
        inserted: usize,
        /// The filter's capacity in distinct keys.
        capacity: usize,
    },
    /// A key of a batch to remove probes absent, so nothing was removed.
    Absent {
        /// The position of the first such key in the batch.
        position: usize,
    },
    /// The system refused an allocation.
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
        /// How many leading keys of the batch went in, if the operation was an insert.
        inserted: usize,
    },
    /// The column of keys [asked to stop](crate::Column::is_cancelled).
    Cancelled {
        /// How many leading keys of the batch went in, if the operation was an insert. A remove
        /// has removed nothing.
        inserted: usize,
    },
    /// A setting is out of range, or the settings contradict each other.
    InvalidSetting(String),
    /// Offsets, a mask or a selection do not fit the data that they describe.
    InvalidInput(String),
    /// This CPU cannot run the requested back end.
    BackendUnavailable(Backend),
    /// Two filters differ in a property that a merge needs them to share.
    Mismatch(String),
    /// The bytes are not a filter, or are truncated or damaged.
    Corrupt(String),
    /// The filter was saved in a later format than this release reads.
    NewerVersion {
        /// The version of the file.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },
    /// The header is intact, but names a hash, layout, shape or size that this build cannot read.
    Unsupported(String),
    /// The bytes hold a kind of filter that the requested type cannot stand in for.
    WrongKind(String),
    /// An [`AnyFilter`](crate::AnyFilter) that is frozen cannot change or merge.
    Frozen,
    /// Reading or writing failed.
    Io(io::Error),
}

impl Error {
    pub(crate) fn out_of_memory(bytes: usize) -> Self {
        Self::OutOfMemory { bytes, inserted: 0 }
    }

    /// The position in the batch at which the operation stopped, for errors that have one.
    pub(crate) fn position(&self) -> Option<usize> {
        match *self {
            Self::Full { inserted: at, .. }
            | Self::OutOfMemory { inserted: at, .. }
            | Self::Cancelled { inserted: at }
            | Self::Absent { position: at } => Some(at),
            _ => None,
        }
    }

    /// Translates a position in part of a batch into a position in the whole.
    pub(crate) fn map_position(mut self, translate: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Full { inserted: at, .. }
        | Self::OutOfMemory { inserted: at, .. }
        | Self::Cancelled { inserted: at }
        | Self::Absent { position: at } = &mut self
        {
            *at = translate(*at);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { inserted, capacity } => write!(
                f,
                "the filter is full at a capacity of {capacity} distinct keys; \
                 {inserted} leading keys went in"
            ),
            Self::Absent { position } => write!(
                f,
                "the key at position {position} is absent, or is removed more often than it \
                 was inserted; nothing was removed"
            ),
            Self::OutOfMemory { bytes, inserted: 0 } => {
                write!(f, "cannot allocate {bytes} bytes of memory")
            }
            Self::OutOfMemory { bytes, inserted } => write!(
                f,
                "cannot allocate {bytes} bytes of memory; {inserted} leading keys went in"
            ),
            Self::Cancelled { inserted: 0 } => f.write_str("the operation was cancelled"),
            Self::Cancelled { inserted } => {
                write!(f, "the operation was cancelled; {inserted} leading keys went in")
            }
            Self::InvalidSetting(cause) => write!(f, "invalid setting: {cause}"),
            Self::InvalidInput(cause) => write!(f, "invalid input: {cause}"),
            Self::BackendUnavailable(backend) => {
                write!(f, "this CPU cannot run the {backend} back end")
            }
            Self::Mismatch(cause) => write!(f, "the filters cannot be merged: {cause}"),
            Self::Corrupt(cause) => write!(f, "not a valid filter: {cause}"),
            Self::NewerVersion { found, supported } => write!(
                f,
                "the filter has format version {found}, and this release reads up to version \
                 {supported}"
            ),
            Self::Unsupported(cause) => {
                write!(f, "this build of cuckoo-simd cannot read the filter: {cause}")
            }
            Self::WrongKind(cause) => f.write_str(cause),
            Self::Frozen => f.write_str("the filter is frozen, so it can only be probed"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            // `Display` prints `error` itself, so the chain continues at its cause.
            Self::Io(error) => error.source(),
            _ => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A failed allocation of about `bytes` bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AllocationError {
    pub bytes: usize,
}

impl From<AllocationError> for Error {
    fn from(AllocationError { bytes }: AllocationError) -> Self {
        Self::out_of_memory(bytes)
    }
}

/// Makes room for `additional` more items.
pub(crate) fn try_reserve<T>(items: &mut Vec<T>, additional: usize) -> Result<(), AllocationError> {
    let bytes = items.len().saturating_add(additional).saturating_mul(size_of::<T>());
    items.try_reserve(additional).map_err(|_| AllocationError { bytes })
}

pub(crate) fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>, AllocationError> {
    let (mut items, bytes) = (Vec::new(), capacity.saturating_mul(size_of::<T>()));
    items.try_reserve_exact(capacity).map_err(|_| AllocationError { bytes })?;
    Ok(items)
}

pub(crate) fn try_to_vec<T: Copy>(items: &[T]) -> Result<Vec<T>, AllocationError> {
    let mut copy = try_with_capacity(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}
