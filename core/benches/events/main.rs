//! Measures the time from bytes to paired records, in the decoder alone and through a profiler, and compares it with
//! `sscanf` on the same lines.
//!
//! `cargo bench -p rocscope-core --bench events [-- FILE]`

mod baseline;
mod generator;
mod source;

use std::error::Error;
use std::hint::black_box;
use std::{env, fs};

use rocscope_core::backend::{MAX_FIFO_BYTES, StreamId};
use rocscope_core::events::{Decoder, Dialect, Stream};
use rocscope_core::{Buffer, GpuId, Kinds, Profiler, Record, Timestamp};

use generator::Workload;
use source::MemorySource;

const ROUND_COUNT: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:<32} {:>7} {:>15} {:>15}", "ns of CPU time per line", "sscanf", "decoder", "profiler");
    if let Some(path) = env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        let text = fs::read(&path).map_err(|error| format!("{path}: {error}"))?;
        compare_parsers("the file, 8 KB reads", &text, MAX_FIFO_BYTES)?;
        return compare_parsers("the file, 1 KB reads", &text, 1024);
    }
    let default_workload = Workload { dialect: Dialect::AMD, process_count: 1, uptime_s: 600_000, lines: 500_000 };
    compare_parsers("AMD's driver, 8 KB reads", &default_workload.generate_mixed(), MAX_FIFO_BYTES)?;
    compare_parsers(
        "Linux 6.12, 1 KB reads",
        &Workload { dialect: Dialect::LINUX_6_12, ..default_workload }.generate_mixed(),
        1024,
    )?;
    compare_parsers(
        "8 processes",
        &Workload { process_count: 8, ..default_workload }.generate_mixed(),
        MAX_FIFO_BYTES,
    )?;
    compare_parsers(
        "1,000 processes",
        &Workload { process_count: 1000, ..default_workload }.generate_mixed(),
        MAX_FIFO_BYTES,
    )?;
    let just_booted = Workload { dialect: Dialect::LINUX_6_1, uptime_s: 1, ..default_workload };
    compare_parsers("Linux 6.1, just booted", &just_booted.generate_mixed(), MAX_FIFO_BYTES)?;
    compare_parsers("starts with no ends", &default_workload.generate_unpaired_starts(), MAX_FIFO_BYTES)
}

fn compare_parsers(name: &str, text: &[u8], read_size: usize) -> Result<(), Box<dyn Error>> {
    let reads = split_into_reads(text, read_size);
    let c_strings = baseline::split_into_c_strings(text);
    let mut rounds = [[0.0; 3]; ROUND_COUNT];
    for times in &mut rounds {
        let (sscanf, field_count) = measure_cpu_time(|| Ok(baseline::scan_lines(&c_strings)))?;
        let (decoder, decoded_count) = measure_cpu_time(|| Ok(decode_reads(&reads)))?;
        let (profiler, delivered_count) = measure_cpu_time(|| run_profiler(&reads))?;
        assert!(
            field_count > 0 && decoded_count == delivered_count,
            "{field_count} fields, {decoded_count} records, {delivered_count} delivered"
        );
        *times = [sscanf, decoder, profiler];
    }
    let [sscanf, decoder, profiler] = [0, 1, 2].map(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[ROUND_COUNT / 2][column] / c_strings.len() as f64
    });
    let format_with_ratio = |ns: f64| format!("{ns:.1} ({:.1}x)", sscanf / ns);
    println!("{name:<32} {sscanf:>7.1} {:>15} {:>15}", format_with_ratio(decoder), format_with_ratio(profiler));
    Ok(())
}

/// Splits `text` into reads of at most `size` bytes that end at line boundaries, as the driver's FIFO does.
fn split_into_reads(mut text: &[u8], size: usize) -> Vec<&[u8]> {
    let mut reads = Vec::new();
    while !text.is_empty() {
        let window = &text[..size.min(text.len())];
        let length = memchr::memrchr(b'\n', window).map_or(window.len(), |index| index + 1);
        reads.push(&text[..length]);
        text = &text[length..];
    }
    reads
}

fn measure_cpu_time(work: impl FnOnce() -> rocscope_core::Result<usize>) -> rocscope_core::Result<(f64, usize)> {
    let start = baseline::get_cpu_time_ns();
    let count = work()?;
    Ok((baseline::get_cpu_time_ns() - start, count))
}

fn decode_reads(reads: &[&[u8]]) -> usize {
    let mut decoder = Decoder::boxed(16_384);
    let mut stream = Stream::new(StreamId(0), GpuId(1));
    let mut output = [Record::EMPTY; 256];
    let mut count = 0;
    for mut bytes in reads.iter().copied() {
        while !bytes.is_empty() {
            let progress = decoder.decode(&mut stream, Some(Timestamp(0)), bytes, &mut output);
            count += black_box(&output[..progress.produced]).len();
            bytes = &bytes[progress.consumed..];
        }
    }
    count
}

fn run_profiler(reads: &[&[u8]]) -> rocscope_core::Result<usize> {
    let profiler = Profiler::new(MemorySource::new(reads));
    let buffer = Buffer::new(4096)?;
    profiler.context().events(Kinds::DRIVER, &buffer).start()?;
    let mut count = 0;
    loop {
        let polled = profiler.poll(2048)?;
        buffer.drain(|batch| count += black_box(batch.records()).len());
        if polled.is_idle() {
            return Ok(count);
        }
    }
}
