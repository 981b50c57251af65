//! The aggregate `cuckoo_agg`.
//!
//! No partition knows the row count, so each passes on its keys' digests at 8 bytes a row, and
//! the final step builds one filter of the right size.

use std::sync::Arc;

use cuckoo_simd::FrozenFilter;
use cuckoo_simd_arrow::{KeyCollector, KeyType};
use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, UInt64Array},
        datatypes::{DataType, Field, FieldRef, UInt64Type},
    },
    common::{ScalarValue, internal_err, utils::SingleRowListArrayBuilder},
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDFImpl, Signature, Volatility,
        function::{AccumulatorArgs, StateFieldsArgs},
        utils::{AggregateOrderSensitivity, format_state_name},
    },
};

use crate::{check_key_types, external, make_keys, resolve_key_type, value};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct CuckooAgg {
    signature: Signature,
    nulls_equal: bool,
}

impl CuckooAgg {
    pub(crate) fn new(nulls_equal: bool) -> Self {
        Self { signature: Signature::variadic_any(Volatility::Immutable), nulls_equal }
    }
}

impl AggregateUDFImpl for CuckooAgg {
    fn name(&self) -> &str {
        if self.nulls_equal { "cuckoo_agg_nulls_equal" } else { "cuckoo_agg" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        check_key_types(arguments).map(|()| value::data_type())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let key_type = resolve_key_type(call.expr_fields)?.with_nulls_equal(self.nulls_equal);
        Ok(Box::new(FilterAccumulator {
            fields: call.expr_fields.into(),
            keys: KeyCollector::new(key_type),
        }))
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field =
            |name, data_type| Field::new(format_state_name(call.name, name), data_type, true);
        let digests = DataType::new_large_list(DataType::UInt64, true);
        Ok(vec![field("key_type", DataType::Binary).into(), field("digests", digests).into()])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

#[derive(Debug)]
struct FilterAccumulator {
    fields: Box<[FieldRef]>,
    keys: KeyCollector,
}

impl Accumulator for FilterAccumulator {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.keys.extend(make_keys(columns, &self.fields)).map_err(external)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let digests = Arc::new(UInt64Array::from(self.keys.take_digests().map_err(external)?));
        let digests = SingleRowListArrayBuilder::new(digests).build_large_list_scalar();
        Ok(vec![ScalarValue::Binary(Some(self.keys.key_type().to_tag())), digests])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let (tags, lists) = (states[0].as_binary::<i32>(), states[1].as_list::<i64>());
        for (tag, digests) in tags.iter().zip(lists.iter()) {
            let key_type = KeyType::from_tag(tag.unwrap_or_default()).map_err(external)?;
            // Skipping a partition would give a filter that drops rows.
            let Some((key_type, digests)) = key_type.zip(digests) else {
                return internal_err!("a partial result of cuckoo_agg is missing");
            };
            let digests = digests.as_primitive::<UInt64Type>().values();
            self.keys.extend_digests(&key_type, digests).map_err(external)?;
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // A window function calls this repeatedly, so the digests stay.
        let filter = self.keys.build_frozen(FrozenFilter::builder()).map_err(external)?;
        value::to_scalar(filter.to_bytes())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.fields) + self.keys.size_in_bytes()
    }
}
