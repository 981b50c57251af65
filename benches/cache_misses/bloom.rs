//! Classic and counting Bloom filters, at the default shape's false-positive rate.

/// The optimum for 0.012% false positives.
const CELLS_PER_KEY: usize = 19;
const HASH_COUNT: u64 = 13;

/// A classic filter has cells of one bit, and a counting one of four.
pub struct Bloom<const CELL_BITS: usize>(pub Vec<u8>);

impl<const CELL_BITS: usize> Bloom<CELL_BITS> {
    const CELL_MAX: u8 = (1 << CELL_BITS) - 1;

    pub fn new(capacity: usize) -> Self {
        Self(vec![0; (capacity * CELLS_PER_KEY * CELL_BITS).div_ceil(8)])
    }

    /// Yields the byte index and the shift of each cell of `key`, by double hashing.
    fn locate_cells(&self, key: u64) -> impl Iterator<Item = (usize, usize)> + use<CELL_BITS> {
        let hash = (key ^ key >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let cell_count = (self.0.len() * 8 / CELL_BITS) as u128;
        (0..HASH_COUNT).map(move |index| {
            let cell_hash = hash.wrapping_add(index.wrapping_mul(hash.rotate_left(32)));
            let bit = ((u128::from(cell_hash) * cell_count) >> 64) as usize * CELL_BITS;
            (bit / 8, bit % 8)
        })
    }

    pub fn contains(&self, key: u64) -> bool {
        self.locate_cells(key).all(|(byte, shift)| self.0[byte] >> shift & Self::CELL_MAX != 0)
    }

    pub fn insert(&mut self, key: u64) {
        for (byte, shift) in self.locate_cells(key) {
            self.0[byte] +=
                u8::from(self.0[byte] >> shift & Self::CELL_MAX != Self::CELL_MAX) << shift;
        }
    }

    /// A saturated cell is never decremented, since its true count is unknown.
    pub fn remove(&mut self, key: u64) {
        for (byte, shift) in self.locate_cells(key) {
            self.0[byte] -=
                u8::from(self.0[byte] >> shift & Self::CELL_MAX != Self::CELL_MAX) << shift;
        }
    }
}
