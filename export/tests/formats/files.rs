//! Logs in different encodings, output files, and the common clock.

use std::fs;
use std::io::ErrorKind;

use rocscope_core::summary::Totals;
use rocscope_core::{ClockOffsets, PageSize, Record, Timestamp};
use rocscope_export::{Error, Format, Header, Input, Item, Output, Sink, Timeline};

use crate::samples::{collect_recordings, make_sample_recording, read_recordings, write_recordings};

const LOG: &str = "5 100 -42 @10(2) 0->b3a7 0:0 1\n6 350 -42 @10(2) 0->b3a7 1\n9 400 -42 b3a7 1\n";

#[test]
fn a_log_gives_the_same_records_in_every_encoding() {
    let expected = read_recordings(LOG.as_bytes()).unwrap();
    let totals = Totals::of(&expected[0].records);
    assert_eq!(
        (totals.events, totals.migrations.bytes, totals.migrations.ns, totals.unpaired_starts),
        (3, 8192, 250, 1)
    );
    let utf16 = format!("\u{feff}{}", LOG.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encoded in [utf16, format!("\u{feff}{LOG}").into(), LOG.trim_end().into(), LOG.replace('\n', "\n\n").into()] {
        assert_eq!(read_recordings(Vec::as_slice(&encoded)).unwrap(), expected);
    }
}

#[test]
fn the_page_size_scales_a_log() {
    let input = Input::from_reader(LOG.as_bytes(), PageSize::new(65536).unwrap()).unwrap();
    assert_eq!(Totals::of(&collect_recordings(input).unwrap()[0].records).migrations.bytes, 131072);
}

#[test]
fn text_with_no_event_is_an_error_unless_it_is_blank() {
    for other in [&b"add some text\nand more\n"[..], b"{}", b"\x1f\x8b\x08\0\0\0", b"\x89PNG\r\n"] {
        assert!(read_recordings(other).unwrap_err().to_string().contains("none of its lines is an event"));
    }
    for blank in ["", "\n \r\n"] {
        assert_eq!(read_recordings(blank.as_bytes()).unwrap()[0].records, []);
    }
}

#[test]
fn an_endless_input_with_no_event_is_refused() {
    let error = collect_recordings(Input::from_reader(std::io::repeat(0), PageSize::DEFAULT).unwrap()).unwrap_err();
    assert!(error.to_string().contains("first 64 MiB hold no event"), "{error}");
}

#[test]
fn an_empty_capture_is_not_read_as_a_blank_log() {
    let file = tempfile::NamedTempFile::with_suffix(".rscap").unwrap();
    assert!(Input::open(file.path(), PageSize::DEFAULT).unwrap_err().to_string().contains("cut short"));
}

#[test]
fn the_suffix_selects_the_format() {
    assert_eq!(Format::from_path("A.PFTRACE").unwrap(), Format::Perfetto);
    assert_eq!(Format::from_path("out/12_kernel_trace.csv").unwrap(), Format::KernelCsv);
    assert_eq!(Format::from_path("kernel_trace.csv/all.csv").unwrap(), Format::Csv);
    assert!(Format::from_path("trace.json").is_err());
}

#[test]
fn an_unfinished_output_leaves_the_old_file_and_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["a.rscap", "a.db", "a.pftrace", "a.csv", "a.jsonl"] {
        let (path, recording) = (directory.path().join(name), make_sample_recording());
        fs::write(&path, "original").unwrap();
        let mut output = Output::create(&path).unwrap();
        output.write(Item::Begin(&recording.header)).unwrap();
        output.write(Item::Records(&recording.records.repeat(100))).unwrap();
        drop(output);
        assert_eq!(fs::read(&path).unwrap(), b"original");
        write_recordings(&mut Output::create(&path).unwrap(), &[recording]);
        assert!(fs::metadata(&path).unwrap().len() > 1000);
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 5);
}

#[cfg(unix)]
#[test]
fn an_output_keeps_the_links_and_permissions_of_what_it_replaces() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let [file, symbolic_link, hard_link] =
        ["file.csv", "symbolic_link.csv", "hard.csv"].map(|name| directory.path().join(name));
    fs::write(&file, "original").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &symbolic_link).unwrap();
    fs::hard_link(&file, &hard_link).unwrap();

    let mut output = Output::create(&symbolic_link).unwrap();
    assert!([&file, &symbolic_link, &hard_link].iter().all(|input| output.check_not_input(input).is_err()));
    output.check_not_input(directory.path()).unwrap();
    output.finish().unwrap();
    assert!(symbolic_link.is_symlink() && fs::read(&file).unwrap().starts_with(b"host,"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn an_output_follows_a_dangling_link() {
    let directory = tempfile::tempdir().unwrap();
    let link = directory.path().join("link.csv");
    std::os::unix::fs::symlink("file", &link).unwrap();
    Output::create(&link).unwrap().finish().unwrap();
    assert!(link.is_symlink() && fs::read(directory.path().join("file")).unwrap().starts_with(b"host,"));
}

#[test]
fn every_writer_keeps_the_kind_of_a_failed_write() {
    let recording = make_sample_recording();
    let records = recording.records.repeat(3000);
    for format in ["rscap", "pftrace", "csv", "kernel-csv", "jsonl"] {
        let mut disk = [0; 100];
        let mut writer = format.parse::<Format>().unwrap().writer(&mut disk[..]).unwrap();
        writer.write(Item::Begin(&recording.header)).unwrap();
        let result = writer.write(Item::Records(&records));
        assert!(matches!(result, Err(Error::Io(error)) if error.kind() == ErrorKind::WriteZero), "{format}");
    }
}

fn create_header(id: &str, realtime_ns: i64) -> Header {
    Header { boot_id: Some(id.into()), clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }), ..Header::default() }
}

/// Returns the distinct amounts by which the sample's timestamps move.
fn compute_shifts(timeline: &mut Timeline, header: &Header) -> rocscope_export::Result<Vec<i64>> {
    let records = make_sample_recording().records;
    timeline.align(Item::Begin(header))?;
    let Item::Records(moved) = timeline.align(Item::Records(&records))? else { panic!() };
    let list_times = |records: &[Record]| -> Vec<_> {
        records.iter().filter_map(Record::times).flat_map(|(start, end)| [start.0 as i64, end.0 as i64]).collect()
    };
    let mut shifts: Vec<_> =
        list_times(moved).iter().zip(list_times(&records)).map(|(after, before)| after - before).collect();
    shifts.dedup();
    Ok(shifts)
}

#[test]
fn hosts_are_aligned_and_recordings_of_one_boot_get_the_same_shift() {
    let headers =
        [create_header("late", 9000), create_header("early", 2000), create_header("late", 9003), Header::default()];
    let mut timeline = Timeline::new(&headers);
    assert_eq!(
        headers.each_ref().map(|header| compute_shifts(&mut timeline, header).unwrap()),
        [[7000], [0], [7000], [0]]
    );
    let Item::Begin(moved) = timeline.align(Item::Begin(&headers[2])).unwrap() else { panic!() };
    assert_eq!((moved.clock, &moved.boot_id), (Some(ClockOffsets { monotonic_ns: -7000, realtime_ns: 2000 }), &None));
    assert!(matches!(timeline.align(Item::Time(Timestamp(5))).unwrap(), Item::Time(Timestamp(7005))));
    assert!(compute_shifts(&mut timeline, &create_header("unknown", 0)).is_err());
}
