//! Times a record through a buffer against `sync_channel`, and a traced call against its two clock reads.
//!
//! `cargo bench -p rocscope-core --bench services`

mod hooks;

use std::hint::black_box;
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

use rocscope_core::buffer::{CallbackThread, Policy};
use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{CallSite, Tracer};
use rocscope_core::{Backend, Buffer, Kind, Kinds, Pid, Profiler, Record, Result, Tid};

use hooks::{FUNCTION, Hooks, get_process_time_ns, get_thread_time_ns};

const ROUND_COUNT: usize = 5;
const RECORD_COUNT: usize = 1_000_000;
const CAPACITY: usize = 16_384;

fn main() -> Result<()> {
    println!("{:<44} {:>12} {:>8} {:>7}", "ns per record, pushed and consumed", "sync_channel", "buffer", "ratio");
    for producer_count in [1, 4] {
        let rounds = [(); ROUND_COUNT].map(|()| (measure_channel(producer_count), measure_buffer(producer_count)));
        for (index, clock) in ["wall time", "CPU time of all threads"].into_iter().enumerate() {
            let (channel, buffer) =
                (get_median(rounds.map(|round| round.0[index])), get_median(rounds.map(|round| round.1[index])));
            let name = format!("producers: {producer_count}, {clock}");
            println!("{name:<44} {channel:>12.1} {buffer:>8.1} {:>6.1}x", channel / buffer);
        }
    }

    let hooks = Hooks::default();
    let clock_ns = measure_operation(1, |_| _ = black_box((hooks.now(), hooks.now())));
    println!("\n{:<44} {:>12} {:>16}", "ns of the caller's CPU time per call", "", "of 2 clock reads");
    let print_row = |name: &str, ns: f64| println!("{name:<44} {ns:>12.1} {:>15.2}x", ns / clock_ns);
    print_row("two clock reads", clock_ns);
    print_row("a kind that no context traces", measure_operation(1, |_| _ = black_box(is_call_enabled(&hooks.tracer))));
    for kinds in [Kinds::HSA_CALL, Kinds::HSA_CALL | Kinds::ARGUMENTS] {
        let buffer = Buffer::builder().callback(|batch| _ = black_box(batch)).thread(&CallbackThread::spawn()?);
        let profiler = Profiler::new(&hooks);
        profiler.context().trace(kinds, &buffer.policy(Policy::Lossless).build(CAPACITY)?).start()?;
        let name = if kinds.has(Kind::Arguments) { "buffered with its arguments" } else { "buffered" };
        for thread_count in [1, 2, 4] {
            print_row(
                &format!("{name}, threads: {thread_count}"),
                measure_operation(thread_count, |tid| trace_call(&hooks, tid)),
            );
        }
    }
    let profiler = Profiler::new(&hooks);
    profiler.context().on_trace(Kinds::HSA_CALL, |notice, _| _ = black_box(notice)).start()?;
    print_row("with a callback on entry and exit", measure_operation(1, |tid| trace_call(&hooks, tid)));
    Ok(())
}

fn get_median(mut times: [f64; ROUND_COUNT]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[ROUND_COUNT / 2]
}

fn measure_channel(producer_count: usize) -> [f64; 2] {
    let (sender, receiver) = sync_channel(CAPACITY);
    measure_transfer(
        producer_count,
        || sender.send(black_box(Record::EMPTY)).unwrap(),
        || {
            for record in receiver.iter().take(RECORD_COUNT) {
                black_box(record.value());
            }
        },
    )
}

fn measure_buffer(producer_count: usize) -> [f64; 2] {
    let buffer = Buffer::new(CAPACITY).unwrap();
    measure_transfer(
        producer_count,
        || buffer.push(&black_box(Record::EMPTY)).unwrap(),
        || {
            let mut remaining_count = RECORD_COUNT;
            while remaining_count > 0 {
                // The last records may stay below the watermark.
                buffer.wait(if remaining_count < CAPACITY / 2 { Duration::from_micros(50) } else { Duration::MAX });
                remaining_count -= buffer.drain(|batch| {
                    for record in batch {
                        black_box(record.value());
                    }
                });
            }
        },
    )
}

/// Returns the wall time and the CPU time per record, in nanoseconds.
fn measure_transfer(producer_count: usize, produce: impl Fn() + Sync, consume: impl FnOnce()) -> [f64; 2] {
    let start_time = Instant::now();
    let start_cpu_ns = get_process_time_ns();
    thread::scope(|scope| {
        for _ in 0..producer_count {
            scope.spawn(|| {
                for _ in 0..RECORD_COUNT / producer_count {
                    produce();
                }
            });
        }
        consume();
    });
    [start_time.elapsed().as_nanos() as f64, get_process_time_ns() - start_cpu_ns].map(|ns| ns / RECORD_COUNT as f64)
}

/// Returns the mean CPU time of one `operation` in nanoseconds, while `thread_count` threads repeat it.
fn measure_operation(thread_count: usize, operation: impl Fn(Tid) + Sync) -> f64 {
    let repeat = &|tid| {
        let start_ns = get_thread_time_ns();
        for _ in 0..RECORD_COUNT / thread_count {
            operation(Tid(tid));
        }
        get_thread_time_ns() - start_ns
    };
    get_median([(); ROUND_COUNT].map(|()| {
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..thread_count as u32).map(|tid| scope.spawn(move || repeat(tid))));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum::<f64>() / RECORD_COUNT as f64
        })
    }))
}

/// Not inlined, so that its instructions can be read in a disassembly.
#[inline(never)]
fn is_call_enabled(tracer: &Tracer) -> bool {
    tracer.is_enabled(Kind::HsaCall)
}

/// Makes the tracer calls that a backend makes around the runtime's function.
#[inline(never)]
fn trace_call(hooks: &Hooks, tid: Tid) {
    let site = black_box(CallSite { api: Api::Hsa, operation: 0, function: FUNCTION, values: &[1, 2], memory: &() });
    let open = hooks.tracer.enter(Thread { pid: Pid(1), tid }, None, &site, hooks);
    open.expect("a context runs").exit(&site, black_box(Some(0)), hooks);
}
