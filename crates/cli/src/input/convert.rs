//! Parsing text columns as keys of given kinds.

use std::{iter, sync::Arc};

use anyhow::{Context, Result};
use arrow_array::{
    Array, ArrayRef, FixedSizeBinaryArray, Int64Array, LargeBinaryArray, LargeStringArray,
    new_empty_array,
};
use arrow_schema::Field;
use cuckoo_simd_arrow::{Digests, KeyType, Keys, Kind, Value};

use super::{ReadRequest, batch::add_hint, cell};

/// The kinds to parse one column as. A cell is a candidate as each kind that it parses as.
pub type CandidateKinds = Vec<Kind>;

/// Parses each of `columns` with its `candidate_kinds`. `locate_row` formats a row's location.
pub fn parse_keys(
    columns: &[LargeBinaryArray],
    candidate_kinds: &[CandidateKinds],
    request: &ReadRequest,
    locate_row: impl Fn(usize) -> String,
) -> Result<Keys<'static>> {
    let (options, row_count) = (&request.options, columns[0].len());
    if (row_count == 0 || !options.trim && options.nulls.is_empty())
        && let Some(parsed) = iter::zip(columns, candidate_kinds).map(parse_column).collect()
    {
        let (fields, columns): (Vec<_>, Vec<_>) = parsed;
        return Ok(Keys::from_columns(columns, fields.into()));
    }
    let make_declared_type = || KeyType::new(candidate_kinds.iter().map(|kinds| kinds[0]));
    let mut digests = Digests::new(
        request.get_filter_type(columns.len()).cloned().unwrap_or_else(make_declared_type),
    );
    let has_candidates = candidate_kinds.iter().any(|kinds| kinds.len() > 1);
    let (mut key, mut candidates) = (Vec::new(), vec![Vec::new(); columns.len()]);
    for row in 0..row_count {
        key.clear();
        for ((cells, kinds), candidates) in iter::zip(columns, candidate_kinds).zip(&mut candidates)
        {
            let parse = |kind| match cells.is_valid(row) {
                true => cell::parse_cell(cells.value(row), kind, options),
                false => Some(Value::Null),
            };
            if has_candidates {
                candidates.clear();
                candidates.extend(kinds.iter().filter_map(|&kind| parse(kind)));
            }
            if candidates.is_empty() {
                let make_error =
                    || cell::make_parse_error(cells.value(row), kinds[0]).context(locate_row(row));
                key.push(parse(kinds[0]).ok_or_else(make_error)?);
            }
        }
        let result =
            if has_candidates { digests.push_candidates(&candidates) } else { digests.push(&key) };
        result.map_err(|error| add_hint(&error)).with_context(|| locate_row(row))?;
    }
    Ok(digests.into())
}

/// The fast path for the common kinds. Returns `None` if some cell needs [`cell::parse_cell`].
fn parse_column((cells, kinds): (&LargeBinaryArray, &CandidateKinds)) -> Option<(Field, ArrayRef)> {
    let get_strings = || LargeStringArray::try_from_binary(cells.clone()).ok();
    let column: ArrayRef = match kinds[..] {
        [kind, ..] if cells.is_empty() => new_empty_array(&kind.data_type()),
        [Kind::Binary]
            if cells.iter().flatten().all(|cell| cell::get_uuid_text(cell).is_none()) =>
        {
            Arc::new(cells.clone())
        }
        [Kind::Text] => Arc::new(get_strings()?),
        [Kind::Int] => {
            let mut numbers = Vec::with_capacity(cells.len());
            for cell in &get_strings()? {
                numbers.push(cell.map_or(Some(0), |cell| cell.parse().ok())?);
            }
            Arc::new(Int64Array::new(numbers.into(), cells.nulls().cloned()))
        }
        [Kind::Uuid] => {
            let mut bytes = Vec::with_capacity(16 * cells.len());
            for cell in &get_strings()? {
                let Value::Uuid(uuid) =
                    cell.map_or(Some(Value::Uuid([0; 16])), Value::parse_uuid)?
                else {
                    return None;
                };
                bytes.extend(uuid);
            }
            Arc::new(FixedSizeBinaryArray::new(16, bytes.into(), cells.nulls().cloned()))
        }
        _ => return None,
    };
    let mut field = Field::new("", column.data_type().clone(), true);
    if kinds[0] == Kind::Uuid {
        field = field.with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    }
    Some((field, column))
}
