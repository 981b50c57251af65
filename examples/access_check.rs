//! An access check with revocation. The filter only denies early, and the exact store grants.
//!
//! A false positive therefore costs one lookup, and never lets anyone in.

use std::{collections::HashSet, sync::RwLock, thread};

use cuckoo_simd::{ConcurrentFilter, Error};

struct Grants {
    /// Has one copy of each grant in `exact`, from before it is granted until after it is revoked.
    filter: ConcurrentFilter,
    /// Stands for the database of record.
    exact: RwLock<HashSet<(u64, String)>>,
}

impl Grants {
    fn grant(&self, user: u64, resource: &str) -> Result<(), Error> {
        let (mut exact, grant) = (self.exact.write().unwrap(), (user, resource.to_owned()));
        if !exact.contains(&grant) {
            self.filter.insert(&grant)?;
            exact.insert(grant);
        }
        Ok(())
    }

    fn revoke(&self, user: u64, resource: &str) {
        // Removing what was never granted could take another grant's fingerprint with it.
        if self.exact.write().unwrap().remove(&(user, resource.to_owned())) {
            self.filter.remove(&(user, resource));
        }
    }

    fn allows(&self, user: u64, resource: &str) -> bool {
        self.filter.contains(&(user, resource))
            && self.exact.read().unwrap().contains(&(user, resource.to_owned()))
    }
}

fn main() -> Result<(), Error> {
    let grants =
        Grants { filter: ConcurrentFilter::with_capacity(100_000)?, exact: RwLock::default() };
    (0..100_000).try_for_each(|user| grants.grant(user, "reports"))?;

    thread::scope(|scope| {
        scope.spawn(|| (50_000..150_000).for_each(|user| grants.revoke(user, "reports")));
        assert!((0..50_000).all(|user| grants.allows(user, "reports")));
    });

    let users = 0..1_000_000;
    let allowed = users.clone().filter(|&user| grants.allows(user, "reports")).count();
    let early = users.filter(|&user| !grants.filter.contains(&(user, "reports"))).count();
    assert_eq!(allowed, 50_000);
    println!("Of a million checks, {allowed} were allowed and {early} denied without a lookup");
    Ok(())
}
