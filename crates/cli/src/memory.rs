//! Large allocations, which must fail with an error and not abort the process.

use std::io;

/// Reserves capacity for `additional` more elements, with the growth of [`Vec::reserve`].
pub fn reserve<T>(buffer: &mut Vec<T>, additional: usize) -> io::Result<()> {
    buffer.try_reserve(additional).map_err(|_| {
        let byte_count = buffer.len().saturating_add(additional).saturating_mul(size_of::<T>());
        let message = format!("cannot allocate {byte_count} bytes of memory");
        io::Error::new(io::ErrorKind::OutOfMemory, message)
    })
}

/// A buffer of `len` zeros.
pub fn allocate_zeroed<T: Copy + Default>(len: usize) -> io::Result<Vec<T>> {
    let mut buffer = Vec::new();
    reserve(&mut buffer, len)?;
    buffer.resize(len, T::default());
    Ok(buffer)
}
