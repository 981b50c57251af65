//! A cache that skips its slow store for absent keys, and removes keys as they expire.

use std::collections::{HashMap, VecDeque};

use cuckoo_simd::{Error, GrowingFilter};

const LIFETIME: u64 = 60;

struct Cache {
    /// Has one copy of each key of `store`.
    filter: GrowingFilter,
    /// Stands for a disk or another machine. Each value has its expiry time.
    store: HashMap<String, (String, u64)>,
    expiries: VecDeque<(u64, String)>,
    lookups: usize,
}

impl Cache {
    fn new() -> Result<Self, Error> {
        let filter = GrowingFilter::new(1000, 0.001)?;
        Ok(Self { filter, store: HashMap::new(), expiries: VecDeque::new(), lookups: 0 })
    }

    fn put(&mut self, key: &str, value: &str, now: u64) -> Result<(), Error> {
        // The store decides whether a key is new. The filter could mistake it for another.
        if !self.store.contains_key(key) {
            self.filter.insert(key)?;
        }
        self.store.insert(key.into(), (value.into(), now + LIFETIME));
        self.expiries.push_back((now + LIFETIME, key.into()));
        Ok(())
    }

    fn get(&mut self, key: &str) -> Option<&str> {
        if !self.filter.contains(key) {
            return None;
        }
        self.lookups += 1;
        self.store.get(key).map(|(value, _)| value.as_str())
    }

    fn expire(&mut self, now: u64) -> Result<(), Error> {
        let mut gone = Vec::new();
        while let Some((_, key)) = self.expiries.pop_front_if(|(due, _)| *due <= now) {
            // Only a key that leaves the store leaves the filter, so no stranger is removed.
            if self.store.get(&key).is_some_and(|&(_, due)| due <= now) {
                self.store.remove(&key);
                gone.push(key);
            }
        }
        self.filter.remove_batch(&gone)
    }
}

fn main() -> Result<(), Error> {
    let mut cache = Cache::new()?;
    for now in 0..200 {
        for item in 0..500 {
            cache.put(&format!("page/{now}/{item}"), "contents", now)?;
        }
        cache.expire(now)?;
    }
    let asked = 200 * 500;
    let key = |at: usize| format!("page/{}/{}", at / 500, at % 500);
    let found = (0..asked).filter(|&at| cache.get(&key(at)).is_some()).count();
    assert_eq!(found, cache.store.len());
    println!("{asked} gets found {found} live keys with {} lookups in the store", cache.lookups);
    Ok(())
}
