//! Decodes each filter once, however many batches it meets.

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, PoisonError},
};

use cuckoo_simd::{Error, FrozenFilter};
use datafusion::arrow::buffer::Buffer;

use crate::filters::SharedFilter;

/// A query that meets ever more filters starts afresh once it holds this many bytes of them.
const BUDGET: usize = 256 << 20;

/// The bytes of a saved filter. Hashing them, and comparing them with themselves, is O(1).
#[derive(Clone, Debug)]
pub(crate) struct Encoded(pub(crate) Buffer);

impl Hash for Encoded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The ends include the checksum, so they tell filters apart.
        let end = self.0.len().min(128);
        (self.0.len(), &self.0[..end], &self.0[self.0.len() - end..]).hash(state);
    }
}

impl PartialEq for Encoded {
    fn eq(&self, other: &Self) -> bool {
        // Both buffers are alive and immutable, so one address means one content.
        self.0.ptr_eq(&other.0) || self.0 == other.0
    }
}

impl Eq for Encoded {}

#[derive(Debug, Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Debug, Default)]
struct Entries {
    filters: HashMap<Encoded, SharedFilter>,
    bytes: usize,
}

impl Cache {
    pub(crate) fn decode(&self, encoded: &Encoded) -> Result<SharedFilter, Error> {
        // Decoding holds the lock, since the other partitions are after the same filter.
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(filter) = entries.filters.get(encoded) {
            return Ok(filter.clone());
        }
        if entries.bytes > BUDGET {
            *entries = Entries::default();
        }
        // A copy, not a view: the core aligns its own tables and asks for huge pages.
        let filter = SharedFilter::new(Arc::new(FrozenFilter::from_bytes(&encoded.0)?));
        entries.bytes += encoded.0.len();
        entries.filters.insert(encoded.clone(), filter.clone());
        Ok(filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_decoded_once_and_damage_is_not_mistaken_for_it() {
        let keys: Vec<u64> = (0..10_000).collect();
        let mut bytes = FrozenFilter::from_keys(&keys).unwrap().to_bytes();
        let (cache, encoded) = (Cache::default(), Encoded(bytes.clone().into()));
        let first = cache.decode(&encoded).unwrap();
        assert!(Arc::ptr_eq(&first, &cache.decode(&encoded).unwrap()));
        assert!(Arc::ptr_eq(&first, &cache.decode(&Encoded(bytes.clone().into())).unwrap()));

        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        assert!(matches!(cache.decode(&Encoded(bytes.into())), Err(Error::Corrupt(_))));
    }
}
