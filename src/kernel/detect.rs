//! Selecting a back end by CPU features or by name, and the dispatch from a back end to its kernel.

use std::str::FromStr;

use crate::{Backend, Error};

impl Backend {
    /// The back ends that run on this CPU, fastest first. `Scalar` is always among them.
    pub fn available() -> Vec<Self> {
        Self::ALL.into_iter().filter(|backend| backend.is_available()).collect()
    }

    /// The fastest back end that runs on this CPU.
    pub fn best() -> Self {
        Self::ALL.into_iter().find(|backend| backend.is_available()).unwrap_or(Self::Scalar)
    }

    /// Whether this back end runs on this CPU.
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => super::Avx512::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => super::Avx2::detect().is_some(),
            Self::Sse2 => cfg!(target_arch = "x86_64"),
            Self::Neon => cfg!(target_arch = "aarch64"),
            other => other == Self::Scalar,
        }
    }

    pub(crate) fn check_available(self) -> Result<Self, Error> {
        if self.is_available() { Ok(self) } else { Err(Error::BackendUnavailable(self)) }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let has_name = |backend: &Self| backend.name().eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(has_name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::InvalidSetting(format!("unknown back end {name:?}, expected one of {names}"))
        })
    }
}

/// Evaluates `$body` with `$kernel` set to the kernel of `$backend`, and compiled for it.
macro_rules! with_kernel {
    ($backend:expr, $kernel:ident => $body:expr) => {{
        use $crate::{
            Backend,
            kernel::{self, Kernel as _},
        };
        match $backend {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512 => kernel::Avx512::detect()
                .expect("the back end was checked when the filter was configured")
                .call_with_features(
                    #[inline(always)]
                    |$kernel| $body,
                ),
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2 => kernel::Avx2::detect()
                .expect("the back end was checked when the filter was configured")
                .call_with_features(
                    #[inline(always)]
                    |$kernel| $body,
                ),
            Backend::Sse2 | Backend::Neon => kernel::V128.call_with_features(
                #[inline(always)]
                |$kernel| $body,
            ),
            _ => kernel::Scalar.call_with_features(
                #[inline(always)]
                |$kernel| $body,
            ),
        }
    }};
}
pub(crate) use with_kernel;

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::*;

    #[test]
    fn each_backend_dispatches_to_its_kernel() {
        for backend in Backend::available() {
            let expected = match backend {
                Backend::Avx512 => "Avx512",
                Backend::Avx2 => "Avx2",
                Backend::Sse2 | Backend::Neon => "V128",
                Backend::Scalar => "Scalar",
            };
            let actual = with_kernel!(backend, kernel => type_name_of_val(&kernel));
            assert!(actual.ends_with(expected), "{backend} ran {actual}");
        }
    }
}
