//! The batch operations on rayon's current thread pool. A short batch stays on its own thread.

use super::{
    Builder, Filter, FrozenFilter,
    store::{Exclusive, Store},
};
use crate::{Bitmap, Error, Key, batch};

impl<S: Store + Sync> Filter<S> {
    /// [`contains_batch`](Self::contains_batch) on all threads.
    pub fn par_contains_batch<K: Key + Sync>(&self, keys: &[K]) -> Bitmap {
        let mut hits = Bitmap::new();
        self.par_contains_batch_into(keys, &mut hits);
        hits
    }

    /// [`contains_batch_into`](Self::contains_batch_into) on all threads.
    pub fn par_contains_batch_into<K: Key + Sync>(&self, keys: &[K], hits: &mut Bitmap) {
        batch::parallel::probe(keys, hits.reset(keys.len()), |keys, words| {
            self.0.with_prober(|prober| batch::write_bitmap(prober, &keys, 0..keys.len(), words));
        });
    }
}

impl<S: Exclusive> Filter<S> {
    /// [`insert_batch`](Self::insert_batch) on all threads, without locks.
    ///
    /// The answers are those of `insert_batch`, and the bytes do not depend on the thread count.
    /// A growing filter with a memory ceiling inserts on one thread.
    ///
    /// # Errors
    /// As for `insert_batch`.
    pub fn par_insert_batch<K: Key + Sync>(&mut self, keys: &[K]) -> Result<(), Error> {
        self.0.insert_rows(|table, row| {
            let inserted = batch::parallel::insert(table, &keys[row..]);
            inserted.map_err(|error| error.map_position(|at| row + at))
        })
    }
}

impl<F> Builder<F> {
    /// [`build_frozen`](Self::build_frozen) on all threads.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn par_build_frozen<K: Key + Sync>(self, keys: &[K]) -> Result<FrozenFilter, Error> {
        self.freeze_with(&keys, |table| batch::parallel::insert(table, keys))
    }
}
