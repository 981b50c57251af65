//! Formatting columns as text that `input::cell` parses back to the same keys.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use arrow_array::{
    Array, LargeBinaryArray, builder::LargeStringBuilder, cast::AsArray, types::Int64Type,
};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, TimeUnit};
use cuckoo_simd_arrow::Kind;
use uuid::Uuid;

use crate::data_types::{cast_strictly, decode_run_ends, rewrite_type, strip_encoding};

/// 1973-01-01. Before then some zones had offsets with seconds, which RFC 3339 cannot write.
const WHOLE_MINUTE_OFFSETS_SINCE: i64 = 94_694_400;

/// Formats each value of `array`. Binary values stay as they are.
pub fn format_column(field: &Field, array: &dyn Array) -> Result<LargeBinaryArray> {
    let format = || {
        let field = decode_run_ends(field)
            .with_data_type(rewrite_type(array.data_type(), &mut strip_encoding));
        let array = cast_strictly(array, field.data_type())?;
        let kind = match field.data_type() {
            nested if nested.is_nested() => bail!("its type, {nested}, is nested"),
            DataType::Interval(_) => return format_plain(&array),
            DataType::Null => return Ok(LargeBinaryArray::new_null(array.len())),
            _ => Kind::of_field(&field).ok().with_context(|| {
                format!(
                    "its type, {}, has no text",
                    field.extension_type_name().unwrap_or_default()
                )
            })?,
        };
        match kind {
            Kind::Text | Kind::Binary => convert_to_bytes(&array),
            Kind::Uuid => format_uuids(&convert_to_bytes(&array)?),
            Kind::Bool => format_plain(&cast_strictly(&array, &DataType::Boolean)?),
            Kind::Date | Kind::Timestamp | Kind::TimestampTz | Kind::Duration => {
                format_temporal(&array)
            }
            _ => format_plain(&array),
        }
    };
    format().with_context(|| format!("cannot convert column {:?} to text", field.name()))
}

/// Formats the values of 16 bytes as UUIDs, and the others as text.
pub fn format_uuids(array: &LargeBinaryArray) -> Result<LargeBinaryArray> {
    format_rows(array, |row, cell| {
        match Uuid::from_slice(array.value(row)) {
            Ok(uuid) => write!(cell, "{uuid}")?,
            Err(_) => cell.write_str(&String::from_utf8_lossy(array.value(row)))?,
        }
        Ok(())
    })
}

fn convert_to_bytes(array: &dyn Array) -> Result<LargeBinaryArray> {
    Ok(cast_strictly(array, &DataType::LargeBinary)?.as_binary().clone())
}

fn make_formatter(array: &dyn Array) -> Result<ArrayFormatter<'_>> {
    const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
    Ok(ArrayFormatter::try_new(array, &OPTIONS)?)
}

fn format_plain(array: &dyn Array) -> Result<LargeBinaryArray> {
    let formatter = make_formatter(array)?;
    format_rows(array, |row, cell| Ok(formatter.value(row).write(cell)?))
}

fn format_temporal(array: &dyn Array) -> Result<LargeBinaryArray> {
    let ticks = cast_strictly(array, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>().values();
    // DuckDB's `infinity` is the largest value. In nanoseconds that is also a date in 2262.
    let (infinity, utc_limit) = match array.data_type() {
        &DataType::Duration(unit) => {
            return format_rows(array, |row, cell| write_duration(ticks[row], unit, cell));
        }
        DataType::Date32 => (Some(i32::MAX.into()), None),
        DataType::Timestamp(unit, zone) => (
            (*unit != TimeUnit::Nanosecond).then_some(i64::MAX),
            zone.as_ref()
                .map(|_| (*unit, WHOLE_MINUTE_OFFSETS_SINCE * 10i64.pow(count_decimals(*unit)))),
        ),
        _ => (None, None),
    };
    let utc_array = match utc_limit {
        Some((unit, _)) => cast_strictly(array, &DataType::Timestamp(unit, Some("+00:00".into())))?,
        None => array.slice(0, array.len()),
    };
    let (local_formatter, utc_formatter) = (make_formatter(array)?, make_formatter(&utc_array)?);
    format_rows(array, |row, cell| {
        match ticks[row] {
            ticks if ticks.checked_abs().is_some_and(|ticks| Some(ticks) == infinity) => {
                cell.write_str(if ticks < 0 { "-infinity" } else { "infinity" })?;
            }
            ticks if utc_limit.is_some_and(|(_, limit)| ticks < limit) => {
                utc_formatter.value(row).write(cell)?;
            }
            _ => local_formatter.value(row).write(cell)?,
        }
        Ok(())
    })
}

/// Writes `1.5 seconds`, which SQL casts to an interval.
fn write_duration(ticks: i64, unit: TimeUnit, cell: &mut impl Write) -> Result<()> {
    let (sign, decimals) = (if ticks < 0 { "-" } else { "" }, count_decimals(unit));
    let (ticks, ticks_per_second) = (ticks.unsigned_abs(), 10u64.pow(decimals));
    write!(cell, "{sign}{}", ticks / ticks_per_second)?;
    if ticks % ticks_per_second != 0 {
        let fraction = format!("{:01$}", ticks % ticks_per_second, decimals as usize);
        write!(cell, ".{}", fraction.trim_end_matches('0'))?;
    }
    Ok(cell.write_str(" seconds")?)
}

fn count_decimals(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// Calls `write_cell` for each row that is not null.
fn format_rows(
    array: &dyn Array,
    mut write_cell: impl FnMut(usize, &mut LargeStringBuilder) -> Result<()>,
) -> Result<LargeBinaryArray> {
    let mut cells = LargeStringBuilder::with_capacity(array.len(), 8 * array.len());
    let nulls = array.nulls();
    for row in 0..array.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            cells.append_null();
        } else {
            write_cell(row, &mut cells)?;
            cells.append_value("");
        }
    }
    Ok(cells.finish().into())
}
