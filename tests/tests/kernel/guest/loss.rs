//! Tests FIFO overflow: how many events are retained, and that loss is reported if and only if it is possible.

use rocscope_backend_kfd::{Kfd, Scope};
use rocscope_core::backend::{MAX_FIFO_BYTES, StreamId};
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, EventMask, EventSource, Kinds, Profiler};

use super::rig::{
    EVICTION_LINES, GPU, Rig, format_first_touch_lines, format_raise_command, get_fifo_size_kib, raise_events,
};
use super::tool::{Capture, Identity, run_command};

struct BurstResult {
    sent_count: u64,
    received_count: u64,
    has_loss_report: bool,
}

/// Raises bursts of 1 to `max_burst_length` unmap events, and polls after each burst.
fn run_increasing_bursts(max_burst_length: u64) -> Vec<BurstResult> {
    let profiler = Profiler::new(Kfd::new().unwrap());
    let buffer = Buffer::new(1024).unwrap();
    profiler.context().events(Kinds::UNMAP, &buffer).start().unwrap();
    let mut results = Vec::new();
    for sent_count in 1..=max_burst_length {
        raise_events(&"unmap b3a0 7f3a12400 200 0\n".repeat(sent_count as usize));
        assert!(profiler.poll(1024).unwrap().is_idle());
        let mut totals = Totals::default();
        buffer.drain(|batch| totals = Totals::of(batch.records()));
        results.push(BurstResult {
            sent_count,
            received_count: totals.events,
            has_loss_report: totals.possible_loss > 0,
        });
    }
    results
}

#[test]
#[ignore = "runs in the virtual machine"]
fn paused_recorder_retains_more_events_than_one_stream_and_reports_loss() {
    let _rig = Rig::load_linux("");
    let single_stream_backend = Kfd::builder().scope(Scope::AllProcesses).build().unwrap();
    single_stream_backend.open(StreamId(0), GPU, EventMask::all()).unwrap();
    // Each fault adds one unmap line of about 45 bytes, so 40 faults per KiB overflow that FIFO too.
    let lines = format_first_touch_lines(40 * get_fifo_size_kib()) + EVICTION_LINES;
    let script = format!("kill -STOP $PPID; {}; kill -CONT $PPID", format_raise_command(&lines));
    run_command(&mut Identity::User.create_record_script_command(&script)).assert_exit(0, "events may be missing");

    let mut bytes = [0; MAX_FIFO_BYTES];
    let len = single_stream_backend.read(&mut bytes).unwrap().unwrap().len;
    let single_stream_count = bytes[..len].iter().filter(|&&byte| byte == b'\n').count() as u64;
    let totals = Capture::read_complete().compute_totals();
    // Unlike `print!`, this bypasses the test harness's output capture, so that the counts appear in the log.
    std::io::Write::write_all(
        &mut std::io::stdout(),
        format!("({} to {single_stream_count}) ", totals.events).as_bytes(),
    )
    .unwrap();
    assert!(
        totals.events * 2 >= single_stream_count * 5,
        "recorded {} events, expected at least 2.5 times {single_stream_count}",
        totals.events
    );
    assert_eq!((totals.possible_loss, totals.evictions.count, totals.malformed), (3, 1, 0));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn loss_is_reported_on_every_overflow_and_only_for_nearly_full_fifo() {
    for (load_rig, max_burst_length) in
        [(Rig::load_linux as fn(&str) -> Rig, 30 * get_fifo_size_kib()), (Rig::load_amd, 240)]
    {
        let _rig = load_rig("");
        let bursts = run_increasing_bursts(max_burst_length);
        let BurstResult { sent_count: last_sent_count, received_count: fifo_capacity, .. } = bursts[bursts.len() - 1];
        assert!(fifo_capacity < last_sent_count);
        for BurstResult { sent_count, received_count, has_loss_report } in bursts {
            // The longest event line (96 bytes) is shorter than three unmap lines, whose timestamps can gain a digit.
            assert!(
                if received_count < sent_count {
                    has_loss_report
                } else {
                    !has_loss_report || sent_count + 4 > fifo_capacity
                },
                "sent {sent_count}, received {received_count}, FIFO capacity {fifo_capacity} events"
            );
        }
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn large_fifo_causes_no_spurious_loss_report_for_launched_command() {
    let _rig = Rig::load_amd("");
    // For any line length, one of these counts makes the first read return between 928 and 1,024 bytes.
    for fault_count in 7..=12 {
        let script = format!(
            "kill -STOP $PPID; {}; kill -CONT $PPID",
            format_raise_command(&format_first_touch_lines(fault_count))
        );
        run_command(&mut Identity::User.create_record_script_command(&script)).assert_exit(0, "");
        let totals = Capture::read_complete().compute_totals();
        assert_eq!((totals.events, totals.possible_loss), (5 * fault_count, 0));
    }
}
