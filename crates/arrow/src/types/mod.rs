//! The rules that say which keys can be compared, and their record in a filter's tag.

mod extension;
mod field;
mod forms;
mod key_type;
mod kind;
mod large;
mod tag;

pub(crate) use self::{field::FieldType, forms::Forms, large::Large};
pub use self::{key_type::KeyType, kind::Kind};
