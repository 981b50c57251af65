//! The names of the instruction sets, and per-CPU clones of compiler-vectorised loops.

use std::fmt;

use multiversion::multiversion;

/// An instruction set that the batch engine can run on.
///
/// Every back end gives the same answers and the same table bytes. A filter uses [`Backend::best`]
/// unless [`Builder::backend`](crate::Builder::backend) forces another.
///
/// ```
/// use cuckoo_simd::Backend;
///
/// assert_eq!("scalar".parse::<Backend>()?, Backend::Scalar);
/// assert_eq!(Backend::available()[0], Backend::best());
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// 512-bit vectors on x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
    /// 256-bit vectors on x86-64 with AVX2, BMI1 and BMI2.
    Avx2,
    /// 128-bit vectors on any x86-64.
    Sse2,
    /// 128-bit vectors on AArch64.
    Neon,
    /// One key at a time, on any CPU.
    Scalar,
}

impl Backend {
    /// Every back end, fastest first.
    pub(crate) const ALL: [Self; 5] =
        [Self::Avx512, Self::Avx2, Self::Sse2, Self::Neon, Self::Scalar];

    /// The lower-case name that `Display` prints and `FromStr` reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Sse2 => "sse2",
            Self::Neon => "neon",
            Self::Scalar => "scalar",
        }
    }

    /// Runs `body`, which must be `#[inline(always)]`, compiled for this back end.
    ///
    /// It lets the compiler vectorise the loop of a [`Column`](crate::Column) of your own.
    ///
    /// ```
    /// let values = [1u64; 100];
    /// let sum = cuckoo_simd::Backend::best().vectorise(
    ///     #[inline(always)]
    ///     || values.iter().sum::<u64>(),
    /// );
    /// assert_eq!(sum, 100);
    /// ```
    #[inline]
    pub fn vectorise<R>(self, body: impl FnOnce() -> R) -> R {
        // `multiversion` always takes the best clone that the CPU has. Each back end therefore
        // has its own set of clones, capped at that back end, so that a forced one is not exceeded.
        #[multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+popcnt+bmi1+bmi2",
            "x86_64+avx2+popcnt+bmi1+bmi2"
        ))]
        fn run_up_to_avx512<R, F: FnOnce() -> R>(body: F) -> R {
            body()
        }

        #[multiversion(targets("x86_64+avx2+popcnt+bmi1+bmi2"))]
        fn run_up_to_avx2<R, F: FnOnce() -> R>(body: F) -> R {
            body()
        }

        match self {
            Self::Avx512 => run_up_to_avx512(body),
            Self::Avx2 => run_up_to_avx2(body),
            Self::Sse2 | Self::Neon | Self::Scalar => body(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
