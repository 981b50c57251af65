//! Parsing one text cell as a key of a given kind.
//!
//! An ambiguous spelling is rejected, since a wrong guess would silently drop rows.

use std::sync::LazyLock;

use anyhow::anyhow;
use arrow_array::{
    timezone::Tz,
    types::{Date32Type, Decimal128Type, Decimal256Type, Float16Type},
};
use arrow_cast::parse::{
    IntervalParseConfig, IntervalUnit, Parser, parse_decimal, parse_interval_month_day_nano_config,
    string_to_datetime, string_to_time_nanoseconds,
};
use chrono::{Datelike, NaiveDate, NaiveTime};
use cuckoo_simd_arrow::{Kind, Value};

use crate::{args, reporter::format_excerpt};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_PER_DAY: i128 = 86_400 * NANOSECONDS_PER_SECOND;

/// Parses `cell`, applying `--trim` and `--null`. White space is significant only in text and
/// binary keys. On `None`, [`make_parse_error`] gives the cause.
pub fn parse_cell<'a>(
    cell: &'a [u8],
    kind: Kind,
    options: &args::InputOptions,
) -> Option<Value<'a>> {
    let keeps_white_space = matches!(kind, Kind::Text | Kind::Binary);
    let cell = if keeps_white_space && !options.trim { cell } else { cell.trim_ascii() };
    if options.nulls.iter().any(|null| null.as_bytes() == cell) {
        return Some(Value::Null);
    }
    match kind {
        Kind::Binary => Some(get_uuid_text(cell).map_or(Value::Binary(cell), Value::Text)),
        _ => str::from_utf8(cell).ok().and_then(|text| match kind {
            Kind::Text => Some(Value::Text(if options.trim { text.trim() } else { text })),
            _ if text.is_empty() => Some(Value::Null),
            Kind::Int | Kind::UInt => parse_integer(text, kind),
            _ => parse_scalar(text.trim(), kind)
                .or_else(|| parse_scalar(&convert_to_iso_8601(text.trim(), kind)?, kind)),
        }),
    }
}

/// `cell` as text, if it is a UUID. Text has the digest of its bytes, and also matches the UUID.
pub fn get_uuid_text(cell: &[u8]) -> Option<&str> {
    let text = if cell.len() >= 32 { str::from_utf8(cell).ok()? } else { return None };
    Value::parse_uuid(text).map(|_| text)
}

fn parse_integer(text: &str, kind: Kind) -> Option<Value<'static>> {
    // Data frames write 12 as 12.0 in a column with nulls. 12.000 may be twelve thousand.
    let text = text.trim();
    let digits = text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text);
    match digits.parse() {
        Ok(value) if kind == Kind::UInt => Some(Value::UInt(value)),
        _ => digits.parse().ok().map(Value::Int),
    }
}

fn parse_scalar(text: &str, kind: Kind) -> Option<Value<'static>> {
    Some(match kind {
        Kind::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => Value::Bool(true),
            "false" | "f" | "no" | "n" | "0" => Value::Bool(false),
            _ => return None,
        },
        Kind::Float16 => Value::Float16(Float16Type::parse(text)?),
        Kind::Float32 => Value::Float32(text.parse().ok()?),
        Kind::Float64 => Value::Float64(text.parse().ok()?),
        Kind::Decimal => {
            let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            // Parsing at the number's own scale rounds nothing.
            let fraction_len =
                i8::try_from(number.split_once('.').map_or(0, |(_, fraction)| fraction.len()))
                    .ok()?;
            let digits = parse_decimal::<Decimal256Type>(number, 76, fraction_len).ok()?;
            Value::Decimal {
                digits,
                scale: i32::from(fraction_len) - i32::from(exponent.parse::<i16>().ok()?),
            }
        }
        Kind::Uuid => Value::parse_uuid(text)?,
        // These are DuckDB's values, in which a timestamp has microseconds.
        Kind::Date if let Some(sign) = parse_infinity(text) => {
            Value::Date(i64::from(i32::MAX) * sign)
        }
        Kind::Date if text.len() <= 10 => Value::Date(Date32Type::parse(text)?.into()),
        Kind::Date => Value::Date(
            (parse_timestamp(text, false)
                .filter(|nanoseconds| nanoseconds % NANOSECONDS_PER_DAY == 0)?
                / NANOSECONDS_PER_DAY) as i64,
        ),
        Kind::Timestamp => Value::Timestamp(parse_timestamp(text, false)?),
        Kind::TimestampTz => Value::TimestampTz(parse_timestamp(text, true)?),
        Kind::Time => Value::Time(string_to_time_nanoseconds(text).ok()?),
        Kind::Duration => Value::Duration(parse_duration(text)?),
        _ => return None,
    })
}

/// The sign of `infinity` or `-infinity`.
fn parse_infinity(text: &str) -> Option<i64> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |magnitude| (-1, magnitude));
    magnitude.eq_ignore_ascii_case("infinity").then_some(sign)
}

/// The nanoseconds of a duration in which each number has a unit, and which has no whole month.
fn parse_duration(text: &str) -> Option<i128> {
    // Arrow's parser overflows at 292 years of seconds, which is how durations are written.
    if let Some(number) = text.strip_suffix(" seconds")
        && number.split_once('.').is_none_or(|(_, fraction)| fraction.len() <= 9)
        && let Ok(nanoseconds) = parse_decimal::<Decimal128Type>(number, 38, 9)
    {
        return Some(nanoseconds);
    }
    // Arrow gives a bare number a default unit. If there is none, the default makes no difference.
    let [interval, other] = [IntervalUnit::Second, IntervalUnit::Day].map(|unit| {
        parse_interval_month_day_nano_config(text, IntervalParseConfig::new(unit)).ok()
    });
    let interval = interval.filter(|interval| Some(*interval) == other && interval.months == 0)?;
    Some(i128::from(interval.days) * NANOSECONDS_PER_DAY + i128::from(interval.nanoseconds))
}

/// Rewrites the other unambiguous date formats, and adds seconds to a time that has none.
fn convert_to_iso_8601(text: &str, kind: Kind) -> Option<String> {
    const DATE_FORMATS: [&str; 7] =
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
    if !matches!(kind, Kind::Date | Kind::Timestamp | Kind::TimestampTz) {
        return None;
    }
    let mut parsed =
        DATE_FORMATS.iter().filter_map(|date| NaiveDate::parse_and_remainder(text, date).ok());
    // A year of two digits could be of any century, or be the day.
    let (date, time) = parsed.find(|(date, _)| date.year() >= 1000)?;
    Some(match NaiveTime::parse_from_str(time, " %H:%M") {
        Ok(time) => format!("{date} {time}"),
        Err(_) => format!("{date}{time}"),
    })
}

/// Nanoseconds since 1970, if `text` has a time zone exactly when `has_zone`.
fn parse_timestamp(text: &str, has_zone: bool) -> Option<i128> {
    static ZONES: LazyLock<[Tz; 2]> =
        LazyLock::new(|| ["+00:00", "+01:00"].map(|zone| zone.parse().expect("both are valid")));
    if let Some(sign) = parse_infinity(text) {
        return Some(i128::from(i64::MAX * sign) * 1000);
    }
    // Arrow does not report whether it parsed a zone. If it did, the default zone has no effect.
    let [utc, shifted] = ZONES.each_ref().map(|zone| string_to_datetime(zone, text).ok());
    let (utc, shifted) = (utc?, shifted?);
    let nanoseconds = i128::from(utc.timestamp()) * NANOSECONDS_PER_SECOND
        + i128::from(utc.timestamp_subsec_nanos());
    ((utc == shifted) == has_zone).then_some(nanoseconds)
}

#[cold]
pub fn make_parse_error(cell: &[u8], kind: Kind) -> anyhow::Error {
    let cell_excerpt = format_excerpt(cell.trim_ascii());
    if str::from_utf8(cell).is_err() {
        return anyhow!(
            "{cell_excerpt} is not UTF-8; name the encoding, as in --encoding windows-1252, \
             or pass --type binary"
        );
    }
    let example = match kind {
        Kind::Bool => "true or false",
        Kind::Int | Kind::UInt => "1234",
        Kind::Date => "2024-01-31, in which the day cannot be taken for the month",
        Kind::Timestamp => "2024-01-31 09:30:00, with no time zone",
        Kind::TimestampTz => "2024-01-31 09:30:00+01:00, with a time zone",
        Kind::Time => "09:30:00",
        Kind::Duration => "90 seconds",
        Kind::Uuid => "123e4567-e89b-12d3-a456-426614174000",
        Kind::Null => "an empty cell",
        _ => "1234.5",
    };
    anyhow!("{cell_excerpt} is not a key of type {kind}, such as {example} (see --type and --null)")
}
