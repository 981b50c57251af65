//! A batch of keys, with their location in the input.

use std::{slice, sync::Arc};

use anyhow::{Result, anyhow};
use arrow_buffer::BooleanBuffer;
use cuckoo_simd::FrozenFilter;
use cuckoo_simd_arrow::{Digests, Error, KeyType, Keys, TypedFilter};

use super::InputDescriptor;
use crate::runs::KeyRuns;

pub struct KeyBatch {
    pub(super) keys: Keys<'static>,
    pub(super) descriptor: Arc<InputDescriptor>,
    /// Formats a row's location in its input, and an excerpt of it.
    pub(super) describe_row: Box<dyn Fn(usize) -> String + Send>,
}

impl KeyBatch {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn keys(&self) -> Keys<'_> {
        (&self.keys).into()
    }

    /// Runs `operation` on the keys. An error gets the name of the input.
    pub fn with_keys<T>(&self, operation: impl FnOnce(Keys) -> Result<T, Error>) -> Result<T> {
        operation(self.keys())
            .map_err(|error| add_hint(&error).context(self.descriptor.name.clone()))
    }

    /// Whether each row's key may be in `filter`.
    pub fn probe_filter(&self, filter: &TypedFilter<FrozenFilter>) -> Result<BooleanBuffer> {
        if let Some(([column], fields)) = self.keys.as_columns()
            && let Some(runs) = KeyRuns::detect(column)
        {
            let keys = Keys::with_fields(slice::from_ref(&runs.keys), fields);
            let hits = self.with_keys(|_| filter.contains_keys(keys))?;
            return Ok(runs.expand_to_rows(hits.values()));
        }
        Ok(self.with_keys(|keys| filter.contains_keys(keys))?.into_parts().0)
    }

    /// The same keys, hashed now for a filter of `key_type`, so that the receiving thread need not.
    pub fn into_digested(mut self, key_type: &KeyType) -> Result<Self> {
        if self.keys.as_columns().is_some() {
            let mut digests = Digests::new(key_type.clone());
            self.with_keys(|keys| digests.extend(keys))?;
            self.keys = digests.into();
        }
        Ok(self)
    }

    /// Formats a row's location for a message.
    pub fn locate_row(&self, row: usize) -> String {
        format!("{}, {}", self.descriptor.name, (self.describe_row)(row))
    }
}

/// Adds the flag that resolves `error`, if there is one.
pub(super) fn add_hint(error: &Error) -> anyhow::Error {
    let hint = match error {
        Error::Type(_) => " (see --type)",
        Error::Filter(cuckoo_simd::Error::Io(_)) => "; set TMPDIR, or build with a --capacity",
        _ => "",
    };
    anyhow!("{error}{hint}")
}
