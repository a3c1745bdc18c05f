//! Saved logs, with the changes that editors and terminals make.

use rocscope_core::record::{Origin, VmFault};
use rocscope_core::summary::Totals;
use rocscope_core::{Kind, Kinds, Record, Tid, Timestamp};

use crate::support::{decode_log, decode_log_in_chunks};

const ORIGINAL_LOG: &str = "\
7 100 -42 @7f3a1(b3a7) W
5 110 -42 @7f3a0(2f) 0->b3a7 ffffffff:b3a7 1
b 120 -42 @7f3a0(2f) b3a7 1
6 130 -42 @7f3a0(2f) 0->b3a7 1 -12
8 140 -42 @7f3a1(b3a7) M
1 2a:1234
2 1f:a
3 1a
c 2a 5678
9 150 -42 b3a7 1
a 160 -42 b3a7 R
a 170 -42 b3a7 \0
e 180 -42 3
9 190 -42 b3a7 0
a 200 -42 b3a7
";

#[test]
fn line_endings_whitespace_and_case_do_not_affect_the_records() {
    let expected = decode_log(ORIGINAL_LOG, Kinds::DRIVER);
    let totals = Totals::of(&expected);
    assert_eq!((totals.events, totals.evictions.ns, expected.len()), (15, 30, 19));

    let padding = " ".repeat(300);
    for text in [
        ORIGINAL_LOG.replace('\n', "\r\n"),
        ORIGINAL_LOG.replace('\n', "\r\r\n"),
        ORIGINAL_LOG.replace('\n', "\r"),
        ORIGINAL_LOG.replace('\n', "\n\n \t\n"),
        ORIGINAL_LOG.replace('\n', " \t\n  "),
        ORIGINAL_LOG.replace('\n', &format!("{padding}\n{padding}\n{padding}")),
        ORIGINAL_LOG.replace('\n', "\n\u{feff}"),
        format!("\u{feff}{ORIGINAL_LOG}"),
        format!("\u{feff}\r\n{ORIGINAL_LOG}"),
        ORIGINAL_LOG.trim_end().to_owned(),
        ORIGINAL_LOG.replace(' ', "\t"),
        ORIGINAL_LOG.replace(' ', "   "),
        ORIGINAL_LOG.replace(' ', &padding),
        ORIGINAL_LOG
            .replace("->", " -> ")
            .replace(':', " : ")
            .replace('(', " ( ")
            .replace(')', " )")
            .replace('@', "@ "),
        ORIGINAL_LOG.replace('\0', ""),
        ORIGINAL_LOG.replace(' ', "\u{a0}"),
        ORIGINAL_LOG.lines().map(|line| format!("\x1b[01;31m\x1b[K{line}\x1b[m\n\x1b[0m\n")).collect(),
        ORIGINAL_LOG.to_uppercase(),
        ORIGINAL_LOG.to_lowercase(),
    ] {
        for chunk_size in [1, 7, usize::MAX] {
            assert_eq!(
                decode_log_in_chunks(text.as_bytes(), Kinds::DRIVER, chunk_size),
                expected,
                "{text:?} by {chunk_size}"
            );
        }
    }
}

#[test]
fn a_line_with_no_timestamp_gets_the_previous_timestamp() {
    let create_vm_fault = |time: Option<u64>, task: &str| {
        Record::from(VmFault {
            origin: Origin { time: time.map(Timestamp), gpu: None },
            tid: Tid(1),
            task: task.into(),
        })
    };
    let log = "1 1:first\n9 50 -2 3 0\n1 1:Two  Words\ne 60 -2 1\nnoise\n1 1:a\rb\n";
    assert_eq!(
        decode_log(log, Kinds::VM_FAULT),
        [create_vm_fault(None, "first"), create_vm_fault(Some(50), "Two  Words"), create_vm_fault(Some(60), "a\rb")]
    );
}

#[test]
fn a_truncated_last_line_is_malformed() {
    assert_eq!(
        decode_log("7 100 -42 @7f", Kinds::DRIVER).iter().map(Record::kind).collect::<Vec<_>>(),
        [Kind::MalformedLine]
    );
}

#[test]
fn blank_text_has_no_records() {
    assert_eq!(decode_log("\u{feff} \r\n\t\n ", Kinds::DRIVER), []);
}

#[test]
fn open_spans_beyond_the_batch_capacity_are_all_reported() {
    let evictions: String = (0..1000).map(|pid| format!("9 1 -{pid} 3 0\n")).collect();
    for (end, dropped) in [("", 0), ("e 2 -1 5", 5), ("e 2 -1 5\n", 5)] {
        let totals = Totals::of(&decode_log(evictions.clone() + end, Kinds::DRIVER));
        assert_eq!((totals.unpaired_starts, totals.dropped), (1000, dropped));
    }
}
