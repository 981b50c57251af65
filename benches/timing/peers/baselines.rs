//! Two baselines: random memory reads alone, and a batched split-block Bloom filter.
#![allow(unsafe_code)]

use memmap2::MmapMut;
use multiversion::multiversion;

/// Gives a split-block Bloom filter about 0.012% false positives.
pub const BLOOM_BITS_PER_KEY: usize = 26;
const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Zeroed bytes on huge pages, like this crate's tables.
struct HugePageBuffer {
    map: MmapMut,
    range: std::ops::Range<usize>,
}

impl HugePageBuffer {
    fn new(len: usize) -> Self {
        let map = MmapMut::map_anon(len + 2 * HUGE_PAGE_SIZE).unwrap();
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let start = map.as_ptr().align_offset(HUGE_PAGE_SIZE);
        Self { map, range: start..start + len }
    }

    fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.range.clone()])
    }

    fn as_mut_slice<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.range.clone()])
    }
}

#[inline(always)]
fn prefetch<T>(table: &[T], index: usize) {
    let address = table.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}

#[inline(always)]
fn scale_to_range(bits: u32, len: usize) -> usize {
    ((u64::from(bits) * len as u64) >> 32) as usize
}

/// Two prefetched random reads per key, with no hashing and no comparison.
pub struct MemoryLimit(HugePageBuffer);

impl MemoryLimit {
    pub fn new(bytes: usize) -> Self {
        let mut buffer = HugePageBuffer::new(bytes / 8 * 8);
        buffer.as_mut_slice().fill(1u64);
        Self(buffer)
    }

    /// Returns the number of reads. Each 32-bit half of a key selects one word.
    pub fn read_random_words(&self, keys: &[u64]) -> usize {
        const PREFETCH_DISTANCE: usize = 64;
        let table: &[u64] = self.0.as_slice();
        let get_indexes = |key: u64| {
            [key as u32, (key >> 32) as u32].map(|bits| scale_to_range(bits, table.len()))
        };
        // SAFETY: the indexes are scaled to the table's length, which is not zero.
        let read_words = |key| get_indexes(key).map(|index| unsafe { *table.get_unchecked(index) });
        let (mut sum, future_keys) = (0, &keys[PREFETCH_DISTANCE..]);
        for (row, (&key, &future_key)) in keys.iter().zip(future_keys).enumerate() {
            prefetch(keys, row + 4 * PREFETCH_DISTANCE);
            get_indexes(future_key).into_iter().for_each(|index| prefetch(table, index));
            sum += read_words(key).iter().sum::<u64>();
        }
        (sum + keys[future_keys.len()..].iter().copied().flat_map(read_words).sum::<u64>()) as usize
    }
}

/// A split-block Bloom filter, as in Parquet, that hashes, prefetches and tests in batches.
pub struct BatchedBloom(HugePageBuffer);

type Block = [u32; 8];

#[inline(always)]
fn hash_key(key: u64) -> u64 {
    let x = (key ^ key >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let x = (x ^ x >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    x ^ x >> 32
}

#[inline(always)]
fn compute_mask(bits: u32) -> Block {
    /// From the Parquet specification.
    const SALT: Block = [
        0x47b6_137b,
        0x4497_4d91,
        0x8824_ad5b,
        0xa2b7_289d,
        0x7054_95c7,
        0x2df1_424b,
        0x9efc_4947,
        0x5c6b_fb31,
    ];
    SALT.map(|salt| 1 << (bits.wrapping_mul(salt) >> 27))
}

impl BatchedBloom {
    pub fn new(keys: &[u64]) -> Self {
        let mut buffer = HugePageBuffer::new((keys.len() * BLOOM_BITS_PER_KEY).div_ceil(256) * 32);
        let blocks: &mut [Block] = buffer.as_mut_slice();
        for (row, hash) in keys.iter().copied().map(hash_key).enumerate() {
            let future_hash = hash_key(keys[(row + 32).min(keys.len() - 1)]);
            prefetch(blocks, scale_to_range((future_hash >> 32) as u32, blocks.len()));
            let block = &mut blocks[scale_to_range((hash >> 32) as u32, blocks.len())];
            block.iter_mut().zip(compute_mask(hash as u32)).for_each(|(word, bit)| *word |= bit);
        }
        Self(buffer)
    }

    pub fn get_size_in_bytes(&self) -> usize {
        self.0.range.len()
    }

    /// Writes one bit per key to `hits`. `keys.len()` must be a multiple of 64.
    pub fn probe_batch(&self, keys: &[u64], hits: &mut [u64]) {
        probe_blocks(self.0.as_slice(), keys, hits);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn probe_blocks(blocks: &[Block], keys: &[u64], hits: &mut [u64]) {
    let (batches, is_large) = (keys.as_chunks::<64>().0, size_of_val(blocks) > 1 << 20);
    let (mut indexes, mut bits) = ([[0u32; 64]; 2], [[0u32; 64]; 2]);
    for step in 0..=batches.len() {
        let (next, current) = (step % 2, (step + 1) % 2);
        if let Some(batch) = batches.get(step) {
            hash_batch(batch, blocks.len() as u32, &mut indexes[next], &mut bits[next]);
        }
        (0..8).for_each(|line| prefetch(keys, (step + 4) * 64 + line * 8));
        if is_large {
            indexes[next].iter().for_each(|&index| prefetch(blocks, index as usize));
        }
        let mut word = 0;
        for row in (0..64).rev() {
            // SAFETY: an index is zero or was scaled to the number of blocks, which is not zero.
            let block = unsafe { blocks.get_unchecked(indexes[current][row] as usize) };
            word = word * 2 + u64::from(contains_mask(block, bits[current][row]));
        }
        if let Some(word_index) = step.checked_sub(1) {
            hits[word_index] = word;
        }
    }
}

/// The compiler vectorises this loop.
#[inline(always)]
fn hash_batch(keys: &[u64; 64], block_count: u32, indexes: &mut [u32; 64], bits: &mut [u32; 64]) {
    for row in 0..64 {
        let hash = hash_key(keys[row]);
        indexes[row] = scale_to_range((hash >> 32) as u32, block_count as usize) as u32;
        bits[row] = hash as u32;
    }
}

#[inline(always)]
fn contains_mask(block: &Block, bits: u32) -> bool {
    block.iter().zip(compute_mask(bits)).fold(0, |missing, (word, bit)| missing | !word & bit) == 0
}
