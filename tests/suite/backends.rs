use cuckoo_simd::{Backend, Builder, CuckooFilter, Error};

/// Every other test runs each available back end, so a CI run that names one here has covered it.
#[test]
fn default_backend_is_the_best_and_matches_ci() {
    let available = Backend::available();
    assert_eq!(CuckooFilter::with_capacity(1).unwrap().backend(), available[0]);
    assert_eq!(available.last(), Some(&Backend::Scalar));
    if let Ok(expected) = std::env::var("CUCKOO_SIMD_EXPECT_BACKEND") {
        assert_eq!(available[0].name(), expected);
    }
}

#[test]
fn unavailable_backend_is_rejected() {
    let mut filter = CuckooFilter::with_capacity(1).unwrap();
    let all = [Backend::Avx512, Backend::Avx2, Backend::Sse2, Backend::Neon];
    let unavailable: Vec<_> = all.into_iter().filter(|backend| !backend.is_available()).collect();
    assert!(!unavailable.is_empty());
    for backend in unavailable {
        assert!(matches!(
            Builder::new(1).backend(backend).build(),
            Err(Error::BackendUnavailable(_))
        ));
        assert!(filter.set_backend(backend).unwrap_err().to_string().contains(backend.name()));
    }
}

#[test]
fn backend_names_round_trip() {
    for backend in Backend::available() {
        assert_eq!(backend.to_string().to_uppercase().parse::<Backend>().unwrap(), backend);
    }
    assert!("mmx".parse::<Backend>().unwrap_err().to_string().contains("avx2"));
}
