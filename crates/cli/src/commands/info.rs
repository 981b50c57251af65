//! `cuckoo info`.

use anyhow::Result;
use cuckoo_simd::AnyFilter;
use cuckoo_simd_arrow::TypedFilter;
use serde_json::{Map, Value, json};

use crate::{
    args,
    filter_file::load_filter,
    output::{OutputTarget, print_stdout},
};

pub fn run_info(args: &args::InfoArgs) -> Result<()> {
    OutputTarget::Stdout.check_distinct_from(&[&args.filter])?;
    let properties = collect_properties(&load_filter(&args.filter)?)?;
    let text = if args.json {
        let object: Map<_, _> =
            properties.into_iter().map(|(name, value)| (name.into(), value)).collect();
        format!("{:#}\n", Value::Object(object))
    } else {
        properties.iter().map(|(name, value)| format_property(name, value)).collect()
    };
    print_stdout(text)
}

fn collect_properties(filter: &TypedFilter<AnyFilter>) -> Result<Vec<(&'static str, Value)>> {
    let key_type = filter.key_type()?;
    let kind = match **filter {
        AnyFilter::Fixed(_) => "fixed",
        AnyFilter::Growing(_) => "growing",
        AnyFilter::Frozen(_) => "frozen",
    };
    Ok(vec![
        ("kind", json!(kind)),
        ("key_type", json!(key_type.map(ToString::to_string))),
        ("nulls_equal", json!(key_type.is_some_and(|key_type| key_type.nulls_equal()))),
        ("keys", json!(filter.len())),
        ("distinct_keys", json!(filter.distinct_len())),
        ("capacity", json!(filter.capacity())),
        ("load_factor", json!(filter.load_factor())),
        ("false_positive_rate", json!(filter.false_positive_rate())),
        ("max_false_positive_rate", json!(filter.max_false_positive_rate())),
        ("size_in_bytes", json!(filter.size_in_bytes())),
        ("fingerprint_bits", json!(filter.fingerprint_bits())),
        ("bucket_slots", json!(filter.bucket_slots())),
        ("seed", json!(filter.seed())),
    ])
}

fn format_property(name: &str, value: &Value) -> String {
    let formatted = match (value, value.as_f64()) {
        (Value::Null, _) => "none".into(),
        (Value::String(text), _) => text.clone(),
        // Every float is a fraction, printed as a percentage with three significant digits.
        (_, Some(fraction)) if value.is_f64() && fraction > 0.0 => {
            format!("{:.*}%", (-fraction.log10().floor()) as usize, fraction * 100.0)
        }
        _ => value.to_string(),
    };
    format!("{:<25}{formatted}\n", name.replace('_', " "))
}
