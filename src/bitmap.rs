//! The result of a batch probe, one bit a key.

use std::{borrow::Borrow, iter::FusedIterator, ops::Range};

use crate::{Error, error::try_reserve};

/// One bit for each key of a batch, in Arrow's order: key `i` is bit `i % 64` of word `i / 64`.
///
/// Bits past [`len`](Self::len) in the last word are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bitmap {
    words: Vec<u64>,
    len: usize,
}

impl Bitmap {
    /// An empty bitmap, to pass to an `_into` method. It does not allocate.
    pub const fn new() -> Self {
        Self { words: Vec::new(), len: 0 }
    }

    /// Makes room for `len` bits in all, so that a probe of that many keys allocates nothing.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn try_reserve(&mut self, len: usize) -> Result<(), Error> {
        let additional = len.div_ceil(64).saturating_sub(self.words.len());
        Ok(try_reserve(&mut self.words, additional)?)
    }

    /// The number of bits, set or not.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the bitmap has no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether bit `index` is set. Bits past the end are unset.
    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// The number of set bits.
    pub fn count_ones(&self) -> usize {
        count_ones(&self.words)
    }

    /// Every bit, in order.
    pub fn iter(&self) -> Bits<&Self> {
        Bits { indices: 0..self.len, bitmap: self }
    }

    /// The positions of the set bits, ascending.
    pub fn iter_ones(&self) -> impl Iterator<Item = usize> + '_ {
        iter_ones(&self.words)
    }

    /// The bits as words. Their bytes are an Arrow boolean buffer.
    pub fn as_words(&self) -> &[u64] {
        &self.words
    }

    /// The words, without a copy.
    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    /// Appends `other` to a bitmap whose length is a multiple of 64.
    pub(crate) fn append_aligned(&mut self, other: &Self) {
        debug_assert!(self.len.is_multiple_of(64));
        self.words.extend_from_slice(&other.words);
        self.len += other.len;
    }

    /// Sets the length. The caller overwrites every returned word.
    #[inline]
    pub(crate) fn reset(&mut self, len: usize) -> &mut [u64] {
        self.len = len;
        self.words.resize(len.div_ceil(64), 0);
        &mut self.words
    }
}

/// The bits of a [`Bitmap`] that is owned or borrowed, in order.
///
/// ```
/// let hits = cuckoo_simd::FrozenFilter::from_keys(&[2])?.contains_batch(&[1, 2]);
/// for (key, is_hit) in [1, 2].into_iter().zip(&hits) {
///     assert_eq!(is_hit, key == 2);
/// }
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bits<B> {
    bitmap: B,
    indices: Range<usize>,
}

impl<B: Borrow<Bitmap>> Iterator for Bits<B> {
    type Item = bool;

    #[inline]
    fn next(&mut self) -> Option<bool> {
        self.indices.next().map(|index| self.bitmap.borrow().get(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<B: Borrow<Bitmap>> DoubleEndedIterator for Bits<B> {
    fn next_back(&mut self) -> Option<bool> {
        self.indices.next_back().map(|index| self.bitmap.borrow().get(index))
    }
}

impl<B: Borrow<Bitmap>> ExactSizeIterator for Bits<B> {}

impl<B: Borrow<Bitmap>> FusedIterator for Bits<B> {}

impl IntoIterator for Bitmap {
    type Item = bool;
    type IntoIter = Bits<Self>;

    fn into_iter(self) -> Bits<Self> {
        Bits { indices: 0..self.len, bitmap: self }
    }
}

impl<'a> IntoIterator for &'a Bitmap {
    type Item = bool;
    type IntoIter = Bits<&'a Bitmap>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The positions of the set bits of `word`, ascending.
#[inline]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// The positions of the set bits of `words`, ascending.
#[inline]
pub(crate) fn iter_ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
}

#[inline(always)]
pub(crate) fn count_ones(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// The bits of its last word that a bitmap of `len > 0` bits uses.
#[inline]
pub(crate) fn last_word(len: usize) -> u64 {
    u64::MAX >> (len.wrapping_neg() % 64)
}

/// A bit for each of at most 64 `items`.
#[inline(always)]
pub(crate) fn word_of<T>(items: &[T], is_set: impl Fn(&T) -> bool) -> u64 {
    items.iter().rfold(0, |word, item| word << 1 | u64::from(is_set(item)))
}

/// Clears each set bit whose position `keep` rejects.
#[inline]
pub(crate) fn retain(words: &mut [u64], mut keep: impl FnMut(usize) -> bool) {
    for (index, word) in words.iter_mut().enumerate() {
        for bit in ones(*word) {
            *word &= !(u64::from(!keep(index * 64 + bit)) << bit);
        }
    }
}
