//! The event path does not allocate.

use std::hint::black_box;

use rocscope_core::events::{Decoder, Dialect, Log};
use rocscope_core::summary::Totals;
use rocscope_core::{PageSize, Record};

fn count_allocations(work: impl FnOnce()) -> u64 {
    allocation_counter::measure(work).count_total
}

#[test]
fn parsing_pairing_and_formatting_allocate_nothing() {
    assert_eq!(count_allocations(|| drop(black_box(Box::new(1)))), 1);

    let long_line = "x".repeat(500);
    let format_lines = |n| {
        format!(
            "7 1 -2 @{n}(3) R\n5 2 -2 @4(2) 0->3 0:0 1\nb 3 -2 @4(2) 3 1\n6 4 -2 @4(2) 0->3 1\n9 5 -2 3 0\nA  6 -2 3\r\n\
            9 7 -2 3 0\ne 8 -2 1\n1 2:name\n3 1 cause\nff new\n{long_line}\n"
        )
    };
    let text: String = (0..100).map(format_lines).collect();
    let mut totals = Totals::default();
    let allocation_count = count_allocations(|| {
        let mut log = Log::with_decoder(Decoder::inline::<16>());
        let mut consume = |batch: &[Record]| {
            for record in batch {
                totals.add(record);
                black_box(Dialect::AMD.format(record, PageSize::DEFAULT));
            }
        };
        for chunk in text.as_bytes().chunks(333) {
            log.feed(chunk, &mut consume);
        }
        log.finish(consume);
    });
    assert_eq!((allocation_count, totals.events, totals.unpaired_starts, totals.malformed), (0, 1000, 200, 100));
}
