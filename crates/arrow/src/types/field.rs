//! The type of one key column.

use super::{Forms, Kind, Large};
use crate::Error;

/// What is known about one column of a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FieldType {
    pub(crate) kind: Kind,
    pub(crate) large: Large,
    pub(crate) forms: Forms,
    /// Identifies the struct field that the column came from, and is 0 for any other column.
    pub(crate) name_hash: u32,
}

impl FieldType {
    /// The type that holds the values of both, if they can be compared.
    #[inline]
    pub(crate) fn union(self, other: Self) -> Result<Self, Error> {
        match self.kind.union(other.kind) {
            Some(kind) if !self.clashes_with(other) => Ok(Self {
                kind,
                large: self.large | other.large,
                forms: self.forms.union(other.forms, kind),
                name_hash: if self.name_hash == 0 { other.name_hash } else { self.name_hash },
            }),
            _ => Err(self.make_type_error(other)),
        }
    }

    /// Whether `other` has this kind, and adds nothing to this type. It is cheaper than a union.
    #[inline]
    pub(crate) fn covers(self, other: Self) -> bool {
        self.kind == other.kind
            && self.large | other.large == self.large
            && self.forms.union(other.forms, self.kind) == self.forms
            && (other.name_hash == 0 || other.name_hash == self.name_hash)
    }

    /// Whether every value of `kind` compares with this column under its own digest.
    #[inline(always)]
    pub(crate) fn always_matches(self, kind: Kind) -> bool {
        match kind {
            Kind::Int | Kind::UInt => matches!(self.kind, Kind::Int | Kind::UInt),
            Kind::Text | Kind::Uuid => self.kind == kind,
            Kind::Binary => self.kind == kind && !self.forms.has_spellings(),
            _ => false,
        }
    }

    /// Whether the two hold values that SQL may find equal, and whose digests differ.
    #[inline]
    fn clashes_with(self, other: Self) -> bool {
        let hides_uuids =
            |text: Self, uuid: Self| text.forms == Forms::ARBITRARY_TEXT && uuid.kind == Kind::Uuid;
        self.large.clash(other.large).is_some()
            || hides_uuids(self, other)
            || (self.has_infinity() && other.has_infinity() && self.forms != other.forms)
    }

    #[inline]
    pub(crate) fn has_infinity(self) -> bool {
        self.kind.is_instant() && self.forms != Forms::NONE
    }

    /// The type of a column of this kind whose values are not known.
    pub(crate) fn with_unknown_values(self) -> Self {
        let forms = if self.kind == Kind::Text { Forms::ARBITRARY_TEXT } else { self.forms };
        Self { large: Large::worst(self.kind), forms, ..self }
    }

    #[cold]
    pub(crate) fn make_type_error(self, other: Self) -> Error {
        let (held, offered) = (self.kind, other.kind);
        let either = |kind| held == kind || offered == kind;
        let cause = if let Some((float, bits)) = self.large.clash(other.large) {
            format!(": both reach 2^{bits}, from where {float} rounds integers")
        } else if either(Kind::Decimal) && (held.is_float() || offered.is_float()) {
            ": a float only approximates a decimal".into()
        } else if either(Kind::TimestampTz) && (either(Kind::Timestamp) || either(Kind::Date)) {
            ": only one of them has a time zone".into()
        } else if self.has_infinity() && other.has_infinity() {
            ": both hold infinity, in different units".into()
        } else if either(Kind::Uuid) && (either(Kind::Text) || either(Kind::Binary)) {
            ": the spelling of UUIDs in the text is not known".into()
        } else {
            String::new()
        };
        Error::Type(format!(
            "cannot compare {offered} keys with the filter's {held} keys{cause}; \
             cast both sides to one type"
        ))
    }
}

impl From<Kind> for FieldType {
    #[inline]
    fn from(kind: Kind) -> Self {
        Self { kind, forms: Forms::from_kind(kind), ..Self::default() }
    }
}
