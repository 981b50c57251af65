//! Cancellation through `Column::is_cancelled`.

use std::cell::Cell;

use cuckoo_simd::{Builder, Column, Error, FrozenFilter, Masked, Update};

/// The keys `0..ROW_COUNT`. It cancels once a row past `cancel_row` has been read.
struct CancellingColumn {
    cancel_row: usize,
    is_cancelled: Cell<bool>,
}

const ROW_COUNT: usize = 20_000;

fn make_cancelling_column(cancel_row: usize) -> CancellingColumn {
    CancellingColumn { cancel_row, is_cancelled: Cell::new(false) }
}

impl Column for CancellingColumn {
    fn rows(&self) -> usize {
        ROW_COUNT
    }

    fn digest_at(&self, row: usize) -> u64 {
        self.is_cancelled.update(|is_cancelled| is_cancelled || row > self.cancel_row);
        row as u64
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.get()
    }
}

#[test]
fn cancelled_insert_keeps_a_prefix_and_a_cancelled_remove_changes_nothing() {
    let keys: Vec<u64> = (0..ROW_COUNT as u64).collect();
    let filters: [&mut dyn Update; 3] = [
        &mut Builder::new(ROW_COUNT).build().unwrap(),
        &mut Builder::new(ROW_COUNT).build_concurrent().unwrap(),
        &mut Builder::new(4096).build_growing().unwrap(),
    ];
    for filter in filters {
        let result = filter.insert_column(&make_cancelling_column(9000));
        let Err(Error::Cancelled { inserted: inserted @ 1..=9000 }) = result else {
            panic!("{result:?}")
        };
        filter.insert_column(&&keys[inserted..]).unwrap();

        let (column, mask) = (make_cancelling_column(9000), [u8::MAX; ROW_COUNT / 8]);
        let result = filter.remove_column(&Masked::new(&column, &mask, 0).unwrap());
        assert!(matches!(result, Err(Error::Cancelled { inserted: 0 })));
        filter.remove_column(&keys).unwrap();
        assert!(filter.is_empty());
    }
    assert!(matches!(
        FrozenFilter::from_column(&make_cancelling_column(0)),
        Err(Error::Cancelled { .. })
    ));
}
