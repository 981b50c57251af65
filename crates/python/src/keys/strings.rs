//! NumPy's fixed-width strings, which are padded with zeros, as digests.

use cuckoo_simd::Key;
use cuckoo_simd_arrow::{Digests, KeyType, Kind, Value};
use pyo3::{exceptions::PyValueError, prelude::*};

use super::{columns::borrow_buffer, memory::allocate_vec};
use crate::error::convert_error;

/// How many bytes are read between checks for Ctrl-C, each of which waits for the GIL.
const SIGNAL_PERIOD_BYTES: usize = 4 << 20;

/// Reads an `S` array (`Kind::Binary`) or a `U` array (`Kind::Text`) of `width` bytes a key.
pub fn read_strings(array: &Bound<'_, PyAny>, kind: Kind, width: usize) -> PyResult<Digests> {
    let bytes = borrow_buffer(array)?;
    let (py, width) = (array.py(), width.max(1));
    let mut digests = allocate_vec(bytes.len() / width)?;
    let mut text = allocate_vec(if kind == Kind::Text { width } else { 0 })?;
    let (mut samples, mut sampled_classes) = (Digests::new(KeyType::new([kind])), 0u16);
    for keys in bytes.chunks(SIGNAL_PERIOD_BYTES.next_multiple_of(width)) {
        py.check_signals()?;
        py.detach(|| {
            for key in keys.chunks_exact(width) {
                let key = if kind == Kind::Text {
                    encode_utf8(key.as_chunks().0, &mut text).ok_or_else(|| {
                        let position = digests.len();
                        PyValueError::new_err(format!(
                            "the key at position {position} is not Unicode"
                        ))
                    })?;
                    &text
                } else {
                    key
                };
                let len = key.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                let key = &key[..len];
                digests.push(key.digest());
                if kind == Kind::Text
                    && let class = 1 << Value::classify_text(key)
                    && sampled_classes & class == 0
                {
                    sampled_classes |= class;
                    samples
                        .push(&[Value::Text(&String::from_utf8_lossy(key))])
                        .map_err(convert_error)?;
                }
            }
            Ok::<_, PyErr>(())
        })?;
    }
    Ok(Digests::from_parts(samples.key_type().clone(), digests))
}

/// Replaces `utf8` with the encoding of UTF-32 `units`.
#[inline]
fn encode_utf8(units: &[[u8; 4]], utf8: &mut Vec<u8>) -> Option<()> {
    let units = || units.iter().map(|unit| u32::from_ne_bytes(*unit));
    utf8.clear();
    if units().fold(0, |all, unit| all | unit) < 0x80 {
        utf8.extend(units().map(|unit| unit as u8));
        return Some(());
    }
    for unit in units() {
        utf8.extend_from_slice(char::from_u32(unit)?.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Some(())
}
