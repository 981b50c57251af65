//! Converting keys to the form in which a filter stores them.
//!
//! Text is always stored as written, and a UUID as its 16 bytes. When they are compared, the
//! input key is converted. If the filter may store it in several forms, each is a candidate.

use cuckoo_simd::Key;
use smallvec::SmallVec;

use crate::{
    Error, Kind, Value,
    types::{FieldType, Forms},
    uuid::{Spelling, parse_uuid},
};

/// The digests under which one key may be stored. An insert stores the first.
pub(crate) type Candidates = SmallVec<u64, 4>;

/// Each candidate adds the filter's false-positive rate.
const MAX_CANDIDATES: usize = 64;

/// Whether a value of kind `input` may need [`convert_value`] for a `stored` column.
#[inline]
pub(crate) fn may_convert(stored: FieldType, input: Kind) -> bool {
    match (stored.kind, input) {
        (Kind::Uuid, Kind::Text | Kind::Binary)
        | (Kind::Text, Kind::Uuid)
        | (Kind::Binary, Kind::Text) => true,
        (Kind::Binary, Kind::Uuid) => stored.forms != Forms::NONE,
        (Kind::Text | Kind::Binary, Kind::Binary) => stored.forms.has_spellings(),
        _ => false,
    }
}

/// Appends the candidates of `value` in a `stored` column, and returns the type of the first.
#[inline]
pub(crate) fn convert_value(
    stored: FieldType,
    value: Value<'_>,
    candidates: &mut Candidates,
) -> Result<FieldType, Error> {
    match value {
        Value::Text(text) => convert_bytes(stored, Kind::Text, text.as_bytes(), candidates),
        Value::Binary(bytes) => convert_bytes(stored, Kind::Binary, bytes, candidates),
        Value::Uuid(uuid) => convert_bytes(stored, Kind::Uuid, &uuid, candidates),
        _ => {
            candidates.push(value.digest());
            Ok(value.field_type())
        }
    }
}

/// [`convert_value`] for the bytes of a key whose `kind` is text, binary or UUID.
#[inline(always)]
pub(crate) fn convert_bytes(
    stored: FieldType,
    kind: Kind,
    bytes: &[u8],
    candidates: &mut Candidates,
) -> Result<FieldType, Error> {
    let uuid = <[u8; 16]>::try_from(bytes).ok().filter(|_| kind != Kind::Text);
    let digest_spellings =
        |forms: Forms, uuid| forms.iter_spellings().map(move |spelling| spelling.digest_uuid(uuid));
    match (stored.kind, kind, uuid) {
        (Kind::Uuid, ..) => {
            let uuid = uuid.or_else(|| parse_uuid(bytes));
            candidates.push(uuid.ok_or_else(|| make_parse_error(kind, bytes))?.digest());
            return Ok(stored);
        }
        (_, Kind::Uuid, _) if stored.forms == Forms::ARBITRARY_TEXT => {
            return Err(stored.make_type_error(kind.into()));
        }
        (Kind::Text, Kind::Uuid, Some(uuid)) => {
            let forms = match stored.forms {
                Forms::NONE => Forms::from_spelling(Spelling::CANONICAL),
                spellings => spellings,
            };
            digest_spellings(forms, uuid).for_each(|digest| candidates.push(digest));
            return Ok(FieldType { forms, ..stored });
        }
        _ => candidates.push(bytes.digest()),
    }
    // Binary keys can be both the bytes of UUIDs and their text.
    match (stored.kind, kind, uuid) {
        (Kind::Binary, Kind::Text, _) => match parse_uuid(bytes) {
            Some(uuid) => candidates.push(uuid.digest()),
            None => return Ok(Kind::Binary.into()),
        },
        (Kind::Text | Kind::Binary, _, Some(uuid)) => {
            candidates.extend(digest_spellings(stored.forms, uuid))
        }
        _ => {}
    }
    let forms = if kind == Kind::Text { Forms::from_text(bytes) } else { Forms::NONE };
    Ok(FieldType { forms, ..kind.into() })
}

/// Extends the candidates of a key's leading columns, if any, with those of the next column.
#[inline]
pub(crate) fn append_column(key: &mut Candidates, column: &[u64]) -> Result<(), Error> {
    match (&mut key[..], column) {
        ([], &[digest]) => key.push(digest),
        ([], _) => key.extend(column.iter().copied()),
        (prefixes, &[digest]) => {
            prefixes.iter_mut().for_each(|prefix| *prefix = (*prefix, digest).digest())
        }
        (prefixes, _) if prefixes.len() * column.len() > MAX_CANDIDATES => {
            return Err(Error::Type(format!(
                "the filter may store a key in {} forms, above the limit of {MAX_CANDIDATES}; \
                 build it with one type for each column",
                prefixes.len() * column.len()
            )));
        }
        (prefixes, _) => {
            let combine =
                |&prefix: &u64| column.iter().map(move |&digest| (prefix, digest).digest());
            *key = prefixes.iter().flat_map(combine).collect();
        }
    }
    Ok(())
}

#[cold]
fn make_parse_error(kind: Kind, text: &[u8]) -> Error {
    let text = String::from_utf8_lossy(&text[..text.len().min(60)]);
    Error::Type(format!(
        "cannot compare the {kind} key {text:?} with the filter's uuid keys: it is not a UUID"
    ))
}
