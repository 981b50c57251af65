//! A key type as the bytes of a filter's tag. `docs/arrow.md` specifies them.

use super::{FieldType, Forms, KeyType, Kind, MagnitudeFlags};
use crate::{Error, PerColumn};

const MAGIC: &[u8; 4] = b"\0key";
const LATEST_VERSION: u8 = 2;
/// The bytes of each column in versions 1 and 2. Those that version 1 lacks are zero.
const SHORT_COLUMN_LEN: usize = 3;
const COLUMN_LEN: usize = 8;

impl KeyType {
    /// The bytes that record this type in a filter, to pass to a builder's `tag`.
    ///
    /// ```
    /// # use cuckoo_simd_arrow::*;
    /// let key_type = KeyType::new([Kind::Date]);
    /// assert_eq!(KeyType::from_tag(&key_type.to_tag())?, Some(key_type));
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    pub fn to_tag(&self) -> Vec<u8> {
        // `merge` needs equal tags, so one type has one encoding: the shortest that represents it.
        let is_short = |field: &FieldType| encode_field(field)[SHORT_COLUMN_LEN..] == [0; 5];
        let (version, column_len) =
            if self.fields.iter().all(is_short) { (1, SHORT_COLUMN_LEN) } else { (2, COLUMN_LEN) };
        let mut tag = Vec::with_capacity(MAGIC.len() + 2 + column_len * self.fields.len());
        tag.extend(MAGIC);
        tag.extend([version, u8::from(self.nulls_equal)]);
        for field in &self.fields {
            tag.extend(&encode_field(field)[..column_len]);
        }
        tag
    }

    /// Reads a filter's tag. An empty tag, or one that another program wrote, gives `None`.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a key type that this release cannot read.
    #[inline(always)]
    pub fn from_tag(tag: &[u8]) -> Result<Option<Self>, Error> {
        let Some(body) = tag.strip_prefix(MAGIC) else { return Ok(None) };
        let decode = || {
            let (nulls_equal, column_len, columns) = split_header(body)?;
            // Calls on a bare filter parse its tag each time, and this avoids a loop for most.
            if columns.len() == column_len {
                let fields = PerColumn::inline([decode_field(columns)?]);
                return Some(Self { fields, nulls_equal });
            }
            let fields = columns.chunks(column_len).map(decode_field).collect::<Option<_>>()?;
            columns.len().is_multiple_of(column_len).then_some(Self { fields, nulls_equal })
        };
        decode().map(Some).ok_or_else(|| {
            Error::Invalid(match body.first() {
                Some(&found) if found > LATEST_VERSION => format!(
                    "the filter's key type has version {found}, and this release reads \
                     version 1 to {LATEST_VERSION}"
                ),
                _ => format!(
                    "the filter's key type is corrupt or from a later release: tag={tag:02x?}"
                ),
            })
        })
    }
}

/// Returns whether nulls are equal, the length of each column, and the columns.
#[inline]
fn split_header(body: &[u8]) -> Option<(bool, usize, &[u8])> {
    let [version @ (1 | 2), nulls_equal @ (0 | 1), columns @ ..] = body else { return None };
    Some((*nulls_equal == 1, if *version == 1 { SHORT_COLUMN_LEN } else { COLUMN_LEN }, columns))
}

fn encode_field(&FieldType { kind, magnitude, forms, name_hash }: &FieldType) -> [u8; COLUMN_LEN] {
    let [a, b, c, d] = name_hash.to_le_bytes();
    [kind as u8, magnitude.integers, magnitude.floats, forms.encode(kind), a, b, c, d]
}

#[inline]
fn decode_field(column: &[u8]) -> Option<FieldType> {
    let (kind, integers, floats, forms, name_hash) = match *column {
        [kind, integers, floats] => (kind, integers, floats, 0, 0),
        [kind, integers, floats, forms, a, b, c, d] => {
            (kind, integers, floats, forms, u32::from_le_bytes([a, b, c, d]))
        }
        _ => return None,
    };
    let (kind, magnitude) = (Kind::from_code(kind)?, MagnitudeFlags { integers, floats });
    Some(FieldType { kind, magnitude, forms: Forms::decode(kind, forms), name_hash })
}
