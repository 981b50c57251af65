//! The type of a whole key: its columns, and whether nulls are equal.

use std::{fmt, str::FromStr};

use cuckoo_simd::Probe;

use super::{FieldType, Forms, Kind};
use crate::{Error, PerColumn, convert::may_convert};

/// What a filter's keys are: the [`Kind`] of each column, and whether nulls are equal.
///
/// It widens as keys go in, and notes whether they include numbers that a float would round. It
/// also records the forms in which they were stored, which `==` ignores.
/// The default has no columns yet, and takes those of the first keys.
///
/// ```
/// use cuckoo_simd_arrow::{KeyType, Kind};
///
/// let key_type: KeyType = "Int64, string".parse()?;
/// assert_eq!(key_type, KeyType::new([Kind::Int, Kind::Text]));
/// assert_eq!(key_type.to_string(), "int,text");
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Clone, Debug, Default, Eq)]
pub struct KeyType {
    pub(crate) fields: PerColumn<FieldType>,
    pub(crate) nulls_equal: bool,
}

impl KeyType {
    /// A key of these columns, whose nulls match nothing.
    pub fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { fields: kinds.into_iter().map(FieldType::from).collect(), nulls_equal: false }
    }

    /// Makes null a value that equals itself, as in `IS NOT DISTINCT FROM`.
    #[must_use]
    pub fn with_nulls_equal(self, nulls_equal: bool) -> Self {
        Self { nulls_equal, ..self }
    }

    /// The kind of each column. There are none until the first keys or a declaration.
    pub fn kinds(&self) -> impl ExactSizeIterator<Item = Kind> + '_ {
        self.fields.iter().map(|field| field.kind)
    }

    /// The kinds to parse text as, to find every key of column `index`.
    ///
    /// There are several once numbers of several kinds have gone in: `0.1` is another key as a
    /// `float32` than as a `float64`. Pass the values to [`push_candidates`].
    ///
    /// [`push_candidates`]: crate::Digests::push_candidates
    pub fn parse_kinds(&self, index: usize) -> Vec<Kind> {
        match self.fields.get(index) {
            Some(field)
                if field.kind.is_number() && field.forms != Forms::from_kind(field.kind) =>
            {
                field.forms.number_kinds().collect()
            }
            field => field.map(|field| field.kind).into_iter().collect(),
        }
    }

    /// Whether a key of `kind` may be converted to meet some column, as text is to meet a UUID. A
    /// caller that digests keys itself must leave those to [`Digests`](crate::Digests).
    pub fn may_convert(&self, kind: Kind) -> bool {
        self.fields.iter().any(|&field| may_convert(field, kind))
    }

    /// Whether null equals null. Otherwise a key with a null in any column matches nothing.
    pub fn nulls_equal(&self) -> bool {
        self.nulls_equal
    }

    /// The type of a filter that holds the keys of both.
    ///
    /// # Errors
    /// [`Error::Type`] if their keys cannot be compared, or they disagree about nulls.
    pub fn union(&self, other: &Self) -> Result<Self, Error> {
        self.check_nulls_equal(other)?;
        let mut union = self.clone();
        union.widen(other.fields.iter().copied())?;
        Ok(union)
    }

    pub(crate) fn check_nulls_equal(&self, other: &Self) -> Result<(), Error> {
        if self.nulls_equal != other.nulls_equal {
            return Err(Error::Type("nulls are declared equal on one side only".into()));
        }
        Ok(())
    }

    /// The tag that declares this type on `filter`, to pass to its `set_tag`.
    ///
    /// A filter that already has a type gets the [union](Self::union). One that was filled with
    /// no type is taken at the caller's word, and assumed to hold numbers of any size.
    ///
    /// # Errors
    /// [`Error::Type`] if the filter holds keys of a type that contradicts this one.
    pub fn tag_for(&self, filter: &(impl Probe + ?Sized)) -> Result<Vec<u8>, Error> {
        let mut declared = self.clone();
        if !filter.is_empty() {
            match Self::from_tag(filter.tag())? {
                Some(held) => declared = held.union(self)?,
                None => declared.fields.iter_mut().for_each(|f| *f = f.with_unknown_values()),
            }
        }
        Ok(declared.to_tag())
    }

    #[inline]
    pub(crate) fn has_text(&self) -> bool {
        self.fields.iter().any(|field| field.kind == Kind::Text)
    }

    /// This type as it is before any text is inserted.
    pub(crate) fn without_spellings(&self) -> Self {
        let mut key_type = self.clone();
        for field in key_type.fields.iter_mut().filter(|field| field.kind == Kind::Text) {
            field.forms = Forms::NONE;
        }
        key_type
    }

    /// Takes in keys with these columns. An error changes nothing.
    #[inline]
    pub(crate) fn widen(
        &mut self,
        offered: impl ExactSizeIterator<Item = FieldType> + Clone,
    ) -> Result<(), Error> {
        if self.fields.is_empty() {
            self.fields.extend(offered);
            return Ok(());
        }
        let mut columns = self.fields.iter().zip(offered.clone());
        if offered.len() == self.fields.len() && columns.all(|(held, field)| held.covers(field)) {
            return Ok(());
        }
        self.check(offered.clone())?;
        for (held, offered) in self.fields.iter_mut().zip(offered) {
            *held = held.union(offered)?;
        }
        Ok(())
    }

    /// Checks that keys with these columns can be compared with this type's.
    #[inline]
    pub(crate) fn check(
        &self,
        offered: impl ExactSizeIterator<Item = FieldType>,
    ) -> Result<(), Error> {
        let (held, count) = (self.fields.len(), offered.len());
        if held != count && held != 0 && count != 0 {
            let offered = Self::new(offered.map(|field| field.kind));
            return Err(Error::Type(format!(
                "cannot compare {count}-column keys ({offered}) with the filter's \
                 {held}-column keys ({self})"
            )));
        }
        for (index, (held, field)) in self.fields.iter().zip(offered).enumerate() {
            if field.name_hash != 0 && field.name_hash != held.name_hash {
                self.check_field_order(index, field.name_hash)?;
            }
            held.union(field)?;
        }
        Ok(())
    }

    /// SQL pairs the fields of two structs by name, and keys pair them by position.
    #[cold]
    fn check_field_order(&self, index: usize, name_hash: u32) -> Result<(), Error> {
        match self.fields.iter().position(|field| field.name_hash == name_hash) {
            None => Ok(()),
            Some(held_index) => Err(Error::Type(format!(
                "struct field {} of the keys has the name of field {} of the filter's keys; \
                 put the fields in one order, or pass them as separate columns",
                index + 1,
                held_index + 1
            ))),
        }
    }
}

impl PartialEq for KeyType {
    fn eq(&self, other: &Self) -> bool {
        let summarize = |field: &FieldType| (field.kind, field.large);
        self.nulls_equal == other.nulls_equal
            && self.fields.iter().map(summarize).eq(other.fields.iter().map(summarize))
    }
}

impl fmt::Display for KeyType {
    /// The names of the kinds with commas between, or `any` while there are none.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.kinds().map(Kind::name).collect();
        if names.is_empty() { f.pad("any") } else { f.pad(&names.join(",")) }
    }
}

impl FromStr for KeyType {
    type Err = Error;

    fn from_str(names: &str) -> Result<Self, Error> {
        if names.trim().eq_ignore_ascii_case("any") {
            return Ok(Self::default());
        }
        names.split(',').map(str::parse).collect::<Result<Vec<Kind>, _>>().map(Self::new)
    }
}
