//! Adapters for the peer crates. Each is configured for about 0.012% false positives, with the
//! fastest hash for its key type.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use cuckoo_simd::{CuckooFilter, Key};
use xorf::Filter as _;

use crate::{baselines::BLOOM_BITS_PER_KEY, hasher::FoldHasher, sizes::MAX_FULL_RUN_SIZE};

type FastHasher<K> = BuildHasherDefault<<K as PeerKey>::Hasher>;

pub const SINGLE_KEY_CASE: &str = "cuckoo-simd, one key at a time";
/// The crates that support removal at the default shape's false-positive rate.
pub const DELETING_CRATES: [&str; 3] =
    ["qfilter", "atomic-cuckoo-filter", "scalable_cuckoo_filter"];
pub const ALL_CRATES: [&str; 7] = [
    DELETING_CRATES[0],
    DELETING_CRATES[1],
    DELETING_CRATES[2],
    "fastbloom",
    "sbbf-rs-safe",
    "xorf",
    "hashbrown",
];

pub trait PeerKey: Key + Hash + Eq + Copy + 'static {
    type Hasher: Hasher + Clone + Default;

    /// The input of the crates that take a precomputed hash.
    #[inline]
    fn compute_hash(&self) -> u64 {
        FastHasher::<Self>::default().hash_one(self)
    }

    #[inline]
    fn to_integer(&self) -> u64 {
        self.compute_hash()
    }
}

impl PeerKey for u64 {
    type Hasher = FoldHasher;

    #[inline]
    fn to_integer(&self) -> u64 {
        *self
    }
}

impl PeerKey for &'static str {
    type Hasher = rapidhash::fast::RapidHasher<'static>;
}

/// A filter that is used one key at a time.
pub trait Peer<K>: Sized {
    const NAME: &str;
    fn build(keys: &[K]) -> Self;
    fn contains_key(&self, key: &K) -> bool;
    fn count_bytes(&self) -> usize;
}

pub trait DeletingPeer<K>: Peer<K> {
    fn remove_key(&mut self, key: &K) -> bool;
}

/// A type-erased [`Peer`], whose probe loop is monomorphised for the concrete type.
pub trait DynPeer<K> {
    fn get_name(&self) -> &'static str;
    fn count_hits(&self, keys: &[K]) -> usize;
    fn get_size_in_bytes(&self) -> usize;
}

impl<K, P: Peer<K>> DynPeer<K> for P {
    fn get_name(&self) -> &'static str {
        P::NAME
    }

    fn count_hits(&self, keys: &[K]) -> usize {
        keys.iter().filter(|key| self.contains_key(key)).count()
    }

    fn get_size_in_bytes(&self) -> usize {
        self.count_bytes()
    }
}

pub type SplitBlockBloom = sbbf_rs_safe::Filter;
pub type Qfilter<K> = qfilter::Filter<Box<[u8]>, FastHasher<K>>;
pub type AtomicFilter<K> = atomic_cuckoo_filter::CuckooFilter<<K as PeerKey>::Hasher>;
pub type ScalableFilter<K> =
    scalable_cuckoo_filter::ScalableCuckooFilter<K, <K as PeerKey>::Hasher>;
pub type ExactSet<K> = hashbrown::HashSet<K, FastHasher<K>>;
pub type EightBitFilter<K> = cuckoofilter::CuckooFilter<<K as PeerKey>::Hasher>;

/// Builds each of [`ALL_CRATES`] from `keys`, or only the first above [`MAX_FULL_RUN_SIZE`].
pub fn build_peers<K: PeerKey>(keys: &[K]) -> Vec<Box<dyn DynPeer<K>>> {
    fn build_boxed<K, P: Peer<K> + 'static>(keys: &[K]) -> Box<dyn DynPeer<K>> {
        Box::new(P::build(keys))
    }
    let builders = [
        build_boxed::<K, SplitBlockBloom>,
        build_boxed::<K, xorf::BinaryFuse16>,
        build_boxed::<K, fastbloom::BloomFilter>,
        build_boxed::<K, ExactSet<K>>,
        build_boxed::<K, Qfilter<K>>,
        build_boxed::<K, AtomicFilter<K>>,
        build_boxed::<K, ScalableFilter<K>>,
    ];
    let peer_count = if keys.len() > MAX_FULL_RUN_SIZE { 1 } else { builders.len() };
    builders[..peer_count].iter().map(|build| build(keys)).collect()
}

impl<K: PeerKey> Peer<K> for CuckooFilter {
    const NAME: &str = SINGLE_KEY_CASE;

    fn build(keys: &[K]) -> Self {
        let mut filter = Self::with_capacity(keys.len()).unwrap();
        keys.iter().for_each(|key| filter.insert(key).unwrap());
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.size_in_bytes()
    }
}

impl<K: PeerKey> DeletingPeer<K> for CuckooFilter {
    #[inline]
    fn remove_key(&mut self, key: &K) -> bool {
        self.remove(key)
    }
}

impl<K: PeerKey> Peer<K> for Qfilter<K> {
    const NAME: &str = "qfilter";

    fn build(keys: &[K]) -> Self {
        let mut filter =
            Self::new_with_hasher(keys.len() as u64, 0.000_125, FastHasher::<K>::default())
                .unwrap();
        keys.iter().for_each(|key| filter.insert_duplicated(key).unwrap());
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.memory_usage()
    }
}

impl<K: PeerKey> DeletingPeer<K> for Qfilter<K> {
    #[inline]
    fn remove_key(&mut self, key: &K) -> bool {
        self.remove(key)
    }
}

pub fn create_atomic_filter<K: PeerKey>(capacity: usize) -> AtomicFilter<K> {
    // Its capacity counts slots, of which it fills about 95%.
    atomic_cuckoo_filter::CuckooFilterBuilder::default()
        .capacity(capacity + capacity / 19)
        .build()
        .unwrap()
}

impl<K: PeerKey> Peer<K> for AtomicFilter<K> {
    const NAME: &str = "atomic-cuckoo-filter";

    fn build(keys: &[K]) -> Self {
        let filter = create_atomic_filter::<K>(keys.len());
        keys.iter().for_each(|key| filter.insert(key).unwrap());
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.capacity() * 2
    }
}

impl<K: PeerKey> DeletingPeer<K> for AtomicFilter<K> {
    #[inline]
    fn remove_key(&mut self, key: &K) -> bool {
        self.remove(key)
    }
}

impl<K: PeerKey> Peer<K> for ScalableFilter<K> {
    const NAME: &str = "scalable_cuckoo_filter";

    fn build(keys: &[K]) -> Self {
        // The crate allots half of this rate to its first table, which gives 16-bit fingerprints.
        let builder = scalable_cuckoo_filter::ScalableCuckooFilterBuilder::new();
        let builder = builder.initial_capacity(keys.len()).false_positive_probability(0.000_25);
        let mut filter = builder.hasher(K::Hasher::default()).finish();
        keys.iter().for_each(|key| filter.insert(key));
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.bits() as usize / 8
    }
}

impl<K: PeerKey> DeletingPeer<K> for ScalableFilter<K> {
    #[inline]
    fn remove_key(&mut self, key: &K) -> bool {
        self.remove(key)
    }
}

impl<K: PeerKey> Peer<K> for ExactSet<K> {
    const NAME: &str = "hashbrown";

    fn build(keys: &[K]) -> Self {
        keys.iter().copied().collect()
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.allocation_size()
    }
}

impl<K: PeerKey> DeletingPeer<K> for ExactSet<K> {
    #[inline]
    fn remove_key(&mut self, key: &K) -> bool {
        self.remove(key)
    }
}

impl<K: PeerKey> Peer<K> for fastbloom::BloomFilter {
    const NAME: &str = "fastbloom";

    fn build(keys: &[K]) -> Self {
        let mut filter = Self::with_false_pos(0.000_12).expected_items(keys.len());
        keys.iter().for_each(|key| _ = filter.insert_hash(key.compute_hash()));
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains_hash(key.compute_hash())
    }

    fn count_bytes(&self) -> usize {
        self.num_bits() / 8
    }
}

impl<K: PeerKey> Peer<K> for SplitBlockBloom {
    const NAME: &str = "sbbf-rs-safe";

    fn build(keys: &[K]) -> Self {
        let mut filter = Self::new(BLOOM_BITS_PER_KEY, keys.len());
        keys.iter().for_each(|key| _ = filter.insert_hash(key.compute_hash()));
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains_hash(key.compute_hash())
    }

    fn count_bytes(&self) -> usize {
        self.as_bytes().len()
    }
}

/// `xorf` hashes its input, so integer keys are passed unhashed.
impl<K: PeerKey> Peer<K> for xorf::BinaryFuse16 {
    const NAME: &str = "xorf";

    fn build(keys: &[K]) -> Self {
        Self::try_from(keys.iter().map(PeerKey::to_integer).collect::<Vec<_>>()).unwrap()
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(&key.to_integer())
    }

    fn count_bytes(&self) -> usize {
        self.len() * 2
    }
}

/// `cuckoofilter` has only 8-bit fingerprints, so it is compared with the 8-bit shape.
impl<K: PeerKey> Peer<K> for EightBitFilter<K> {
    const NAME: &str = "cuckoofilter";

    fn build(keys: &[K]) -> Self {
        let mut filter = Self::with_capacity(keys.len() + keys.len() / 19);
        keys.iter().for_each(|key| filter.add(key).unwrap());
        filter
    }

    #[inline]
    fn contains_key(&self, key: &K) -> bool {
        self.contains(key)
    }

    fn count_bytes(&self) -> usize {
        self.memory_usage()
    }
}
