//! The layout of the text report.

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::Header;

use crate::captures::{create_dispatch, create_fault, create_symbols, write_capture};
use crate::runner::{report_log, run_tool, run_tool_with_input};

#[test]
fn each_table_has_the_statistics_of_the_log() {
    let log = "c 2a trainer\n5 0 -42 @100(400) 0->a ffffffff:ffffffff 0\n6 2000000 -42 @100(400) 0->a 0\n\
               7 0 -42 @7(a) W\n8 4000 -42 @7(a) U\n9 1000000 -42 a 2\na 4000000 -42 a\n\
               9 5000000 -43 a 1\na 6000000 -43 a R\na 7000000 -43 a R\nb 0 -42 @100(2) a 2\n";
    let report = run_tool_with_input(&["report", "--details", "-"], log);
    report.assert_line_prefix("11 events of 2 processes on 1 GPU, in 7.00 ms");
    report.assert_line_prefix("to GPU prefetch 1 4.00 MiB 2.00 ms 1.95 GiB/s");
    report.assert_line_prefix("42 trainer 4.00 MiB - 1.95 GiB/s 1 4.00 µs 3.00 ms TTM");
    report.assert_line_prefix("43 userptr 2.00 ms 2 1.00k/s");
    report.assert_line_prefix("unmap from CPU 1 8.00 KiB");
    report.assert_line_prefix("This input cannot tell whether the driver dropped events");
    assert!(!report.stdout.contains("SIMULATED"));
}

#[test]
fn control_characters_in_task_names_are_escaped() {
    let names: [&[u8]; 6] = [
        b"\x1b]0;x\x07\x1b[2J",
        b"a\rb\x08\x7f",
        b"\xc2\x9b31m\xff",
        "\u{202e}gpj.exe".as_bytes(),
        b"=1+1,\"q\"",
        b"%s{0}",
    ];
    for name in names {
        let log = [b"9 0 -42 a 2\na 9000000 -42 a\nc 2a ", name, b"\n1 2a:", name, b"\n3 1 ", name, b"\n"].concat();
        let report = run_tool_with_input(&["report", "--details", "-"], &log);
        report.assert_fits_terminal();
        assert!(!report.stdout.contains('\u{202e}'));
        assert_eq!(report_log(&log)["hosts"][0]["processes"][0]["name"], *String::from_utf8_lossy(name));
    }
}

#[test]
fn long_host_and_kernel_names_with_wide_and_control_characters_fit_the_terminal() {
    let directory = tempfile::tempdir().unwrap();
    let (start, end) = (Timestamp(0), Timestamp(u64::MAX));
    let records = [
        create_fault(7, 100),
        create_dispatch(),
        Eviction { start, end, pid: Pid(u32::MAX), gpu: GpuId(9), trigger: EvictionTrigger(4), retries: u32::MAX }
            .into(),
        CounterValue { gpu: GpuId(9), value: -1e300, doubts: Doubts::all(), ..Default::default() }.into(),
    ];
    let paths = [("a.rscap", "節点\n\x1b[2J"), ("b.rscap", "std::vector<int>::")].map(|(file, name)| {
        let header = Header { host: Some(name.repeat(40)), ..Header::default() };
        write_capture(&directory.path().join(file), &header, &create_symbols(&name.repeat(500)), &records)
    });
    run_tool(&["report", "--details", &paths[0], &paths[1]]).assert_fits_terminal();
}

#[test]
fn faults_are_attributed_to_a_kernel_in_a_container() {
    let directory = tempfile::tempdir().unwrap();
    let write_with_header = |header| {
        write_capture(
            &directory.path().join("a.rscap"),
            &header,
            &create_symbols("saxpy"),
            &[create_fault(412_007, 100), create_dispatch()],
        )
    };
    run_tool(&["report", &write_with_header(Header { traced: Some(Pid(7)), ..Header::default() })])
        .assert_line_prefix("saxpy 1 50.0 µs 50.0 µs 1 2.00 µs");
    run_tool(&["report", &write_with_header(Header { detects_loss: true, ..Header::default() })])
        .assert_line_prefix("for pids that no kernel has 1 2.00 µs");
}

#[test]
fn hosts_stay_apart_on_one_timeline() {
    let directory = tempfile::tempdir().unwrap();
    let paths = [("node1", 1_000_000), ("node2", 1_098_000)].map(|(host, realtime_ns)| {
        let header = Header {
            host: Some(host.into()),
            clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }),
            ..Header::default()
        };
        write_capture(&directory.path().join(format!("{host}.rscap")), &header, &Symbols::new(), &[create_fault(7, 0)])
    });
    let report = run_tool(&["report", &paths[1], &paths[0]]);
    report.assert_line_prefix("node1 7 - - - 1");
    report.assert_line_prefix("node2 7 - - - 1");
    let timelines = &run_tool(&["report", "--json", &paths[1], &paths[0]]).parse_json()["timelines"];
    assert_eq!((timelines.as_array().unwrap().len(), &timelines[0]["ns"]), (1, &100_000.into()));
}

#[test]
fn a_kind_with_no_section_is_counted_in_text_and_json() {
    let directory = tempfile::tempdir().unwrap();
    let arguments = Record::from(Arguments { call: CorrelationId(1), values: [0; 10] });
    let create_copy = |duration_ns: u64| {
        Record::from(MemoryCopy {
            start: Timestamp(100),
            end: Timestamp(100 + duration_ns),
            thread: Thread { pid: Pid(7), tid: Tid(7) },
            correlation: Correlation { id: CorrelationId(1), external: 0 },
            from: Location::System,
            to: Location::Gpu(GpuId(9)),
            bytes: 4096,
            source_address: Address(0x1000),
            destination_address: Address(0x2000),
        })
    };
    let records = [arguments, create_copy(1_000), arguments, create_copy(1_500), arguments];
    let path = write_capture(&directory.path().join("a.rscap"), &Header::default(), &Symbols::new(), &records);
    let output = run_tool(&["report", &path]);
    output.assert_line("API_ARGUMENTS 3");
    output.assert_line("MEMORY_COPY 2 2.50 µs");
    let expected = serde_json::json!([
        {"kind": "arguments", "count": 3, "ns": null},
        {"kind": "memory_copy", "count": 2, "ns": 2500},
    ]);
    assert_eq!(run_tool(&["report", "--json", &path]).parse_json()["other_kinds"], expected);
}
