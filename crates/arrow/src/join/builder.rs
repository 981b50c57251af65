//! Collects a join's build side from several threads.

use std::{
    fmt::Display,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::JoinFilter;
use crate::{Digests, Error, KeyCollector, KeyType, Keys};

/// Takes the build side of a join from any number of threads, at 8 bytes a row.
///
/// It cannot be probed: only [`finish`](Self::finish) gives a [`JoinFilter`], and only if no
/// batch was lost.
#[derive(Debug, Default)]
pub struct JoinFilterBuilder {
    declared: KeyType,
    collector: Mutex<KeyCollector>,
    failure: OnceLock<String>,
    /// Calls to `add` that have not returned. Once `finish` owns the builder, they panicked.
    unfinished: AtomicUsize,
}

impl JoinFilterBuilder {
    /// Starts from a declared key type. The default takes the type of the first batch.
    pub fn new(key_type: KeyType) -> Self {
        let collector = Mutex::new(KeyCollector::new(key_type.clone()));
        Self { declared: key_type, collector, ..Self::default() }
    }

    /// Adds a batch of the build side's keys.
    ///
    /// # Errors
    /// [`Error::Type`] if they cannot be compared with earlier batches. Any error fails the build.
    pub fn add<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        self.unfinished.fetch_add(1, Relaxed);
        // Hashing happens outside the lock.
        let mut batch = Digests::new(self.declared.clone());
        let added = batch
            .extend(keys)
            .and_then(|()| self.collector.lock().map_err(|_| panicked())?.extend(&batch));
        if let Err(error) = &added {
            self.fail(error);
        }
        self.unfinished.fetch_sub(1, Relaxed);
        added
    }

    /// Fails the build because a batch could not be produced, as when a scan breaks off.
    pub fn fail(&self, cause: impl Display) {
        self.failure.get_or_init(|| cause.to_string());
    }

    /// Builds the filter, sized for the distinct keys that were added.
    ///
    /// # Errors
    /// [`Error::Incomplete`] if the build failed at any point.
    pub fn finish(self) -> Result<JoinFilter, Error> {
        if let Some(cause) = self.failure.into_inner() {
            return Err(Error::Incomplete(cause));
        }
        match (self.unfinished.into_inner(), self.collector.into_inner()) {
            (0, Ok(collector)) => Ok(collector.freeze()?.into_inner().into()),
            _ => Err(panicked()),
        }
    }
}

fn panicked() -> Error {
    Error::Incomplete("a thread panicked while adding a batch".into())
}
