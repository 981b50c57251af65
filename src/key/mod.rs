//! Keys, and the 64-bit digests that represent them inside the engine.

mod bytes;
mod column;
mod distinct;
mod number;
mod rows;

use std::{borrow::Cow, rc::Rc, sync::Arc};

pub use self::{
    bytes::ByteColumn,
    column::{Column, Masked, Selected},
    distinct::estimate_distinct,
};
pub(crate) use column::{
    CHUNK_LEN, check_cancelled, for_each_chunk, for_each_valid_chunk, with_stack_buffer,
};

use self::rows::digest_rows;
use crate::Backend;

/// A value that a filter can hold, under a hash that is the same on every platform.
///
/// A key is its value, not its type:
///
/// - Every integer type, and a float that holds an integer, hash alike. `bool` is 0 or 1.
/// - `-0.0` is `0.0`, and all NaNs are one key.
/// - `str`, `String`, `char` and their UTF-8 bytes are one key.
/// - A reference or smart pointer is the key that it points to.
/// - A tuple is a composite key, and `(a, b, c)` is `((a, b), c)`.
///
/// To make a key of your own type, return the digest of a tuple of its fields:
///
/// ```
/// use cuckoo_simd::Key;
///
/// struct Seat { flight: String, row: u8 }
///
/// impl Key for Seat {
///     fn digest(&self) -> u64 {
///         (&self.flight, self.row).digest()
///     }
/// }
/// assert_eq!(Seat { flight: "LH400".into(), row: 7 }.digest(), ("LH400", 7.0).digest());
/// ```
pub trait Key {
    /// The `u64` key that every filter takes for this key. A `u64` is its own digest.
    ///
    /// Digests do not depend on a filter's seed, and they are not well mixed.
    fn digest(&self) -> u64;

    /// Digests `keys` into `out`, which has the same length.
    #[doc(hidden)]
    #[inline]
    fn digest_all(keys: &[Self], out: &mut [u64], _backend: Backend)
    where
        Self: Sized,
    {
        digest_rows(
            out,
            |row| keys[row].string_bytes(),
            #[inline(always)]
            |row| keys[row].digest(),
        );
    }

    /// The bytes of a string key.
    #[doc(hidden)]
    #[inline]
    fn string_bytes(&self) -> Option<&[u8]> {
        None
    }

    /// The keys themselves, where they are their own digests.
    #[doc(hidden)]
    #[inline]
    fn as_digests(_keys: &[Self]) -> Option<&[u64]>
    where
        Self: Sized,
    {
        None
    }
}

/// The SplitMix64 step: a bijection in which every input bit affects every output bit.
#[inline]
pub(crate) const fn split_mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// Appends a field to a composite key. The multiplier keeps nested tuples from commuting.
#[inline]
fn append_field(head: u64, field: u64) -> u64 {
    split_mix(head).wrapping_add(field.wrapping_mul(0xD6E8_FEB8_6659_FD93))
}

macro_rules! impl_pointer_keys {
    ($($pointer:ty),*) => {$(
        impl<K: Key + ?Sized> Key for $pointer {
            #[inline(always)]
            fn digest(&self) -> u64 {
                (**self).digest()
            }

            #[inline]
            fn string_bytes(&self) -> Option<&[u8]> {
                (**self).string_bytes()
            }
        }
    )*};
}
impl_pointer_keys!(&K, &mut K, Box<K>, Rc<K>, Arc<K>);

impl<K: Key + ToOwned + ?Sized> Key for Cow<'_, K> {
    #[inline]
    fn digest(&self) -> u64 {
        (**self).digest()
    }

    #[inline]
    fn string_bytes(&self) -> Option<&[u8]> {
        (**self).string_bytes()
    }
}

macro_rules! impl_tuple_keys {
    ($(($($field:ident $index:tt),*))*) => {$(
        impl<A: Key, $($field: Key),*> Key for (A, $($field),*) {
            #[inline]
            fn digest(&self) -> u64 {
                let digest = self.0.digest();
                $(let digest = append_field(digest, self.$index.digest());)*
                digest
            }
        }
    )*};
}
impl_tuple_keys! {
    ()
    (B 1)
    (B 1, C 2)
    (B 1, C 2, D 3)
    (B 1, C 2, D 3, E 4)
    (B 1, C 2, D 3, E 4, F 5)
    (B 1, C 2, D 3, E 4, F 5, G 6)
    (B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
