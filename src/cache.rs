//! The CPU's cache: its size, and the prefetch hint, which stable Rust offers only by architecture.
#![allow(unsafe_code)]

use std::sync::LazyLock;

pub(crate) const CACHE_LINE: usize = 64;
/// For a CPU that does not report its L2 size. Prefetching a table that fits in L2 costs less than
/// not prefetching one that does not.
const DEFAULT_L2_BYTES: usize = 256 << 10;

/// Requests the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 has SSE, and a prefetch neither faults nor changes memory.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        target_arch = "aarch64" => {
            // SAFETY: `prfm` is a hint that neither faults nor changes memory or flags.
            unsafe {
                std::arch::asm!(
                    "prfm pldl1keep, [{}]",
                    in(reg) address,
                    options(nostack, readonly, preserves_flags),
                );
            }
        }
        _ => {
            let _ = address;
        }
    }
}

/// The size of one core's L2 cache.
#[inline]
pub(crate) fn get_l2_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| match query_l2_kib() {
        Some(kib @ 1..) => usize::from(kib) << 10,
        _ => DEFAULT_L2_BYTES,
    });
    *BYTES
}

#[cfg(target_arch = "x86_64")]
fn query_l2_kib() -> Option<u16> {
    use std::arch::x86_64::__cpuid;

    // AMD and Intel both define bits 16 to 31 of ECX in this leaf as the L2 size in KiB.
    const L2_LEAF: u32 = 0x8000_0006;
    (__cpuid(0x8000_0000).eax >= L2_LEAF).then(|| (__cpuid(L2_LEAF).ecx >> 16) as u16)
}

/// Arm's cache registers are privileged, so this reads Linux's sysfs. Elsewhere it returns `None`.
#[cfg(not(target_arch = "x86_64"))]
fn query_l2_kib() -> Option<u16> {
    use std::{fs::File, io::Read};

    // A buffer on the stack keeps the first probe free of allocations.
    let mut text = [0; 16];
    let mut file = File::open("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
    let len = file.read(&mut text).ok()?;
    str::from_utf8(&text[..len]).ok()?.strip_suffix("K\n")?.parse().ok()
}
