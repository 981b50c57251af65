//! Parquet schemas with their logical types removed.
//!
//! Arrow has no type for some of Parquet's, and the `parquet` crate reads others with loss. Rows
//! that go from Parquet to Parquet are therefore decoded as their physical types, and encoded
//! under the input's own schema.

use std::sync::Arc;

use anyhow::Result;
use parquet::{
    basic::Type as PhysicalType,
    schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr},
};

/// An `INT96` is encoded exactly as a fixed-length byte array of this length.
const INT96_LEN: i32 = 12;

/// Removes the logical type of each node that `is_selected`. An `INT96` becomes its bytes.
pub fn strip_logical_types(
    schema: &SchemaDescriptor,
    is_selected: impl Fn(&Type) -> bool,
) -> Result<SchemaDescPtr> {
    let root = strip_node(&schema.root_schema_ptr(), &is_selected)?;
    Ok(Arc::new(SchemaDescriptor::new(root)))
}

pub fn is_int96(node: &Type) -> bool {
    node.is_primitive() && node.get_physical_type() == PhysicalType::INT96
}

fn strip_node(node: &TypePtr, is_selected: &dyn Fn(&Type) -> bool) -> Result<TypePtr> {
    let info = node.get_basic_info();
    let id = info.has_id().then(|| info.id());
    Ok(Arc::new(match &**node {
        Type::PrimitiveType { .. } if !is_selected(node) => return Ok(Arc::clone(node)),
        &Type::PrimitiveType { physical_type, type_length, .. } => {
            let (physical_type, len) = match physical_type {
                PhysicalType::INT96 => (PhysicalType::FIXED_LEN_BYTE_ARRAY, INT96_LEN),
                other => (other, type_length),
            };
            let builder = Type::primitive_type_builder(info.name(), physical_type);
            builder.with_repetition(info.repetition()).with_length(len).with_id(id).build()?
        }
        Type::GroupType { fields, .. } => {
            let fields = fields.iter().map(|field| strip_node(field, is_selected));
            let fields = fields.collect::<Result<_>>()?;
            if !is_selected(node) {
                return Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }));
            }
            let mut builder = Type::group_type_builder(info.name()).with_fields(fields).with_id(id);
            if info.has_repetition() {
                builder = builder.with_repetition(info.repetition());
            }
            builder.build()?
        }
    }))
}
