//! The scalar function `cuckoo_contains`.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::{Hash, Hasher},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, BooleanArray, UInt64Array},
        buffer::Buffer,
        compute::take_arrays,
        datatypes::{DataType, FieldRef},
    },
    common::{exec_datafusion_err, plan_err},
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        simplify::{ExprSimplifyResult, SimplifyContext},
    },
};

use crate::{
    Filters,
    cache::{Cache, Encoded},
    check_key_types, external,
    filters::{Named, SharedFilter},
    make_keys, value,
};

#[derive(Debug)]
pub(crate) struct CuckooContains {
    signature: Signature,
    filters: Filters,
    /// The names as they were at planning, in an instance that belongs to one call in one plan.
    planned: Option<Arc<Named>>,
    cache: Cache,
}

impl CuckooContains {
    pub(crate) fn new(filters: &Filters) -> Self {
        Self {
            // Stable, not immutable: a name can mean another filter in the next query.
            signature: Signature::variadic_any(Volatility::Stable),
            filters: filters.clone(),
            planned: None,
            cache: Cache::default(),
        }
    }

    /// The filter that `bytes` stands for, in a first argument of type `data_type`.
    fn resolve(&self, data_type: &DataType, bytes: Buffer) -> Result<SharedFilter> {
        if !value::is_name(data_type) {
            return self.cache.decode(&Encoded(bytes)).map_err(external);
        }
        let named = self.planned.clone().unwrap_or_else(|| self.filters.snapshot());
        let name = String::from_utf8_lossy(&bytes);
        named.get(&*name).cloned().ok_or_else(|| {
            let names: Vec<_> = named.keys().collect();
            exec_datafusion_err!("no filter is named {name:?}; the names are {names:?}")
        })
    }

    /// Probes each row in its own filter. A `filters` of one row is that of every row.
    fn probe(
        &self,
        filters: &ArrayRef,
        keys: &[ArrayRef],
        fields: &[FieldRef],
        rows: usize,
    ) -> Result<BooleanArray> {
        let bytes = value::bytes(filters)?;
        let resolve = |row| self.resolve(filters.data_type(), value::share(&bytes, row));
        if bytes.null_count() == bytes.len() {
            return Ok(BooleanArray::new_null(rows));
        }
        // A join repeats a filter's view, not its bytes, so equal views are resolved once.
        let views = bytes.views();
        if bytes.null_count() == 0 && views.iter().all(|&view| view == views[0]) {
            return resolve(0)?.contains_keys(make_keys(keys, fields)).map_err(external);
        }
        let mut addresses = HashMap::new();
        let mut groups = HashMap::<_, (_, Vec<u64>)>::new();
        for row in (0..rows).filter(|&row| bytes.is_valid(row)) {
            let address = match addresses.entry(views[row]) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let filter = resolve(row)?;
                    let address = *new.insert(Arc::as_ptr(&*filter));
                    groups.entry(address).or_insert((filter, Vec::new()));
                    address
                }
            };
            groups.entry(address).and_modify(|(_, rows)| rows.push(row as u64));
        }
        let mut answers = vec![None; rows];
        for (filter, rows) in groups.into_values() {
            let rows = UInt64Array::from(rows);
            let keys = take_arrays(keys, &rows, None)?;
            let hits = filter.contains_keys(make_keys(&keys, fields)).map_err(external)?;
            for (&row, hit) in rows.values().iter().zip(&hits) {
                answers[row as usize] = hit;
            }
        }
        Ok(answers.into())
    }

    /// What tells two instances apart. The cache does not, since it changes no answer.
    fn identity(&self) -> impl Eq + Hash + use<> {
        (Arc::as_ptr(&self.filters.0), self.planned.as_ref().map(Arc::as_ptr))
    }
}

impl ScalarUDFImpl for CuckooContains {
    fn name(&self) -> &str {
        "cuckoo_contains"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let [filter, keys @ ..] = arguments else {
            return plan_err!("cuckoo_contains takes a filter and a key");
        };
        if !value::is_name(filter) && !value::is_encoded(filter) {
            return plan_err!(
                "the first argument of cuckoo_contains must be the result of cuckoo_agg, or a \
                 filter's name or bytes, not {filter}"
            );
        }
        check_key_types(keys).map(|()| DataType::Boolean)
    }

    /// Gives each call its own instance, so that decoded filters are freed with the plan.
    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if self.planned.is_some() {
            return Ok(ExprSimplifyResult::Original(arguments));
        }
        let call = Self { planned: Some(self.filters.snapshot()), ..Self::new(&self.filters) };
        Ok(ExprSimplifyResult::Simplified(ScalarUDF::from(call).call(arguments)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let ([filter, keys @ ..], [_, fields @ ..]) = (&call.args[..], &call.arg_fields[..]) else {
            return plan_err!("cuckoo_contains takes a filter and a key");
        };
        let keys = keys.iter().map(|key| key.to_array(call.number_rows));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let hits = self.probe(&filter.to_array(1)?, &keys, fields, call.number_rows)?;
        Ok(ColumnarValue::Array(Arc::new(hits)))
    }
}

impl PartialEq for CuckooContains {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for CuckooContains {}

impl Hash for CuckooContains {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
