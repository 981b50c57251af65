//! UUIDs as text: parsing every spelling that SQL casts, and reproducing the regular ones.

use cuckoo_simd::Key;
use uuid::Uuid;

/// Parses 32 hexadecimal digits in any letter case, with optional braces and hyphens.
pub(crate) fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let text = strip_braces(text).unwrap_or(text);
    if text.len() < 32 {
        return None;
    }
    let parse_irregular = || {
        let mut digits = text.iter().copied().filter(|&byte| byte != b'-');
        let plain: [u8; 32] = std::array::from_fn(|_| digits.next().unwrap_or(0));
        Uuid::try_parse_ascii(&plain).ok().filter(|_| digits.next().is_none())
    };
    Uuid::try_parse_ascii(text).ok().or_else(parse_irregular).map(Uuid::into_bytes)
}

fn strip_braces(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"{")?.strip_suffix(b"}")
}

/// One of the eight regular text formats of a UUID. The value is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spelling(pub(crate) u8);

impl Spelling {
    pub(crate) const COUNT: u8 = 8;
    /// Lower case, with hyphens and without braces.
    pub(crate) const CANONICAL: Self = Self(0);
    const UPPER_CASE: u8 = 1;
    const NO_HYPHENS: u8 = 2;
    const BRACES: u8 = 4;

    /// The spelling that `text` has if it is a UUID, or `None` if it cannot be a regular one.
    ///
    /// Digits are not validated: a spelling recorded for other text only costs a probe.
    #[inline]
    pub(crate) fn detect(text: &[u8]) -> Option<Self> {
        if !(32..=38).contains(&text.len()) {
            return None;
        }
        let (text, braces) = strip_braces(text).map_or((text, 0), |inner| (inner, Self::BRACES));
        let hyphens = match text.len() {
            32 => Self::NO_HYPHENS,
            36 if (text[8], text[13], text[18], text[23]) == (b'-', b'-', b'-', b'-') => 0,
            _ => return None,
        };
        // Letters have bit 6 set, and bit 5 gives their case. Digits and hyphens have only bit 5.
        let (mut upper, mut lower) = (0, 0);
        for start in [0, 8, 16, 24, text.len() - 8] {
            let word = u64::from_ne_bytes(*text[start..].first_chunk()?);
            upper |= word >> 1 & !word;
            lower |= word >> 1 & word;
        }
        let [upper, lower] = [upper, lower].map(|bits| bits & 0x2020_2020_2020_2020);
        let case = u8::from(upper != 0) * Self::UPPER_CASE;
        (upper == 0 || lower == 0).then_some(Self(braces | hyphens | case))
    }

    /// The digest of `uuid` as text in this spelling.
    pub(crate) fn digest_uuid(self, uuid: [u8; 16]) -> u64 {
        let (uuid, mut buffer) = (Uuid::from_bytes(uuid), [b'{'; 38]);
        let digits = match self.0 & Self::NO_HYPHENS {
            0 => uuid.hyphenated().encode_lower(&mut buffer[1..]),
            _ => uuid.simple().encode_lower(&mut buffer[1..]),
        };
        if self.0 & Self::UPPER_CASE != 0 {
            digits.make_ascii_uppercase();
        }
        let end = 1 + digits.len();
        buffer[end] = b'}';
        if self.0 & Self::BRACES == 0 { &buffer[1..end] } else { &buffer[..=end] }.digest()
    }
}
