//! The baseline parser: one `sscanf` call for the ID and one for the line. It neither pairs nor stores events.
#![allow(unsafe_code, reason = "it calls the C library")]

use std::ffi::{CStr, CString};

use rocscope_core::events::{EventId, UvmEvent};

pub(crate) fn split_into_c_strings(text: &[u8]) -> Vec<CString> {
    let truncate_at_nul = |line: &[u8]| CString::new(line.split(|byte| *byte == 0).next()?).ok();
    text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).filter_map(truncate_at_nul).collect()
}

/// Parses `lines`, and returns the number of fields that were converted.
pub(crate) fn scan_lines(lines: &[CString]) -> usize {
    let formats = UvmEvent::ALL.map(|event| {
        let optional_field = match event {
            UvmEvent::MigrateEnd => " %d",
            UvmEvent::QueueRestore => " %c",
            _ => "",
        };
        CString::new([event.line_format().trim_end(), optional_field].concat()).expect("a format has no NUL")
    });
    let scan_line = |line: &CString| {
        let id = u32::from_ne_bytes(*sscanf(line, c"%x ").1[0].to_ne_bytes().first_chunk()?);
        Some(sscanf(line, &formats[UvmEvent::from_id(EventId(id))? as usize]).0)
    };
    lines.iter().filter_map(scan_line).sum()
}

fn sscanf(line: &CStr, format: &CStr) -> (usize, [u64; 10]) {
    let mut fields = [0u64; 10];
    let [a, b, c, d, e, f, g, h, i, j] = fields.each_mut().map(std::ptr::from_mut);
    // SAFETY: both strings end in NUL, and no format here has more than ten fields or one wider than 8 bytes.
    let count = unsafe { libc::sscanf(line.as_ptr(), format.as_ptr(), a, b, c, d, e, f, g, h, i, j) };
    (count.max(0) as usize, fields)
}

/// Returns this thread's CPU time, which, unlike wall-clock time, excludes the time of other processes.
pub(crate) fn get_cpu_time_ns() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}
