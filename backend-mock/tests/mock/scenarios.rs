use std::time::Duration;

use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::backend::MAX_FIFO_BYTES;
use rocscope_core::events::{Dialect, Log};
use rocscope_core::summary::Totals;
use rocscope_core::{Backend, EventSource, Kinds, PageSize};

use crate::{open_all_streams, read_all_bytes};

fn parse_totals(bytes: &[u8], page_size: PageSize) -> Totals {
    let (mut log, mut totals) = (Log::new(page_size, Kinds::DRIVER), Totals::default());
    log.feed(bytes, |batch| totals += Totals::of(batch));
    log.finish(|batch| totals += Totals::of(batch));
    totals
}

fn generate_bytes(workload: impl Into<Workload>) -> Vec<u8> {
    let mock = Mock::playing(workload);
    open_all_streams(&mock);
    read_all_bytes(&mock)
}

#[test]
fn every_scenario_reads_back_as_its_totals_in_every_dialect() {
    for &scenario in Scenario::ALL {
        for (dialect, page_bytes) in Dialect::ALL.into_iter().zip([4096, 65536, 4096]) {
            let page_size = PageSize::new(page_bytes).unwrap();
            let mock = Mock::builder().gpus(Preset::Mi210, 2).dialect(dialect).page_size(page_size).build();
            mock.play(Workload::new(scenario).processes(3).gpus_per_process(2));
            open_all_streams(&mock);
            assert_eq!(parse_totals(&read_all_bytes(&mock), page_size), mock.totals(), "{scenario} {dialect:?}");
            assert!(mock.is_finished() && mock.totals().events > 0 && mock.lost_lines() == 0);
        }
    }
}

#[test]
fn scenarios_have_their_documented_totals() {
    const MIB: u64 = 1 << 20;
    let expected = [
        (Scenario::FirstTouch, (512, 512, 1024 * MIB, 0)),
        (Scenario::Prefetch, (0, 7, 7 * 256 * MIB, 0)),
        (Scenario::PingPong, (320, 640, 40 * 32 * MIB, 0)),
        (Scenario::Oversubscription, (768, 768 + 40, (48 + 40) * 32 * MIB, 0)),
        (Scenario::EvictionStorm, (0, 0, 0, 160)),
        (Scenario::Kernels, (80, 156, 156 * 2 * MIB, 5)),
        (Scenario::Mixed, (20, 50, 10 * (2 * 2 + 3 * 16) * MIB, 20)),
    ];
    for (scenario, expected) in expected {
        let Totals { faults, migrations, evictions, .. } = parse_totals(&generate_bytes(scenario), PageSize::DEFAULT);
        assert_eq!((faults.count, migrations.count, migrations.bytes, evictions.count), expected, "{scenario}");
    }
}

#[test]
fn a_seed_gives_the_same_bytes_everywhere() {
    let workload = Workload::new(Scenario::Mixed).processes(3);
    let bytes = generate_bytes(workload.seed(1));
    let fnv = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    // Users keep snapshots of these bytes, so a change here is a breaking change.
    assert_eq!(fnv, 10_540_648_830_452_489_738);
    assert_ne!(bytes, generate_bytes(workload.seed(2)));
}

#[test]
fn the_bytes_do_not_depend_on_the_fifo_or_the_playback_rate() {
    let mock = Mock::builder().fifo_bytes(300).short_reads(7).build();
    mock.play(Scenario::Mixed);
    mock.pause();
    open_all_streams(&mock);
    let (start, mut bytes) = (mock.now(), read_all_bytes(&mock));
    assert!(bytes.is_empty());
    for tick in (1..).take_while(|_| !mock.is_finished()) {
        mock.resume_for(Duration::from_millis(10));
        bytes.extend(read_all_bytes(&mock));
        assert_eq!(mock.now().since(start), tick * 10_000_000);
    }
    assert_eq!(bytes, generate_bytes(Scenario::Mixed));
}

#[test]
fn a_scenario_that_is_read_never_makes_a_fifo_nearly_full() {
    let (mock, mut buffer) = (Mock::playing(Scenario::Oversubscription), [0; MAX_FIFO_BYTES]);
    open_all_streams(&mock);
    let max_length = std::iter::from_fn(|| mock.read(&mut buffer).unwrap()).map(|chunk| chunk.len).max();
    assert!((800..1024 - 96).contains(&max_length.unwrap()));
}

#[test]
fn a_sleeping_reader_loses_whole_lines() {
    let mock = Mock::playing(Scenario::FirstTouch);
    open_all_streams(&mock);
    mock.advance(Duration::from_secs(10));
    let received = parse_totals(&read_all_bytes(&mock), PageSize::DEFAULT);
    assert_eq!((received.events + mock.lost_lines(), received.malformed), (mock.totals().events, 0));
    assert!(mock.is_finished() && received.events < 30);
}

#[test]
fn a_workload_has_the_requested_size() {
    let mock = Mock::builder().gpus(Preset::Mi300x, 64).build();
    mock.play(Workload::new(Scenario::PingPong).processes(1_000).events(20_000));
    mock.advance(Duration::MAX);
    assert!((20_000..25_000).contains(&mock.totals().events));

    let mock = Mock::playing(Workload::new(Scenario::FirstTouch).duration(Duration::from_millis(50)));
    let start = mock.now();
    open_all_streams(&mock);
    read_all_bytes(&mock);
    assert!((49_000_000..51_000_000).contains(&mock.now().since(start)));
}

#[test]
fn scenario_names_ignore_case_and_separators() {
    assert_eq!("Ping_Pong".parse(), Ok(Scenario::PingPong));
    assert!(Scenario::ALL.iter().all(|scenario| scenario.name().parse() == Ok(*scenario)));
    assert!("ping".parse::<Scenario>().is_err());
}

#[test]
fn a_replay_gives_the_recorded_bytes() {
    let mut recorded = generate_bytes(Scenario::Mixed);
    recorded.extend(b"garbage\r\n\n2a from a later driver\n".iter().chain(&[b'x'; 9_000]).chain(b"\n"));
    let mock = Mock::new();
    mock.replay(recorded.as_slice());
    open_all_streams(&mock);
    assert_eq!(read_all_bytes(&mock), recorded);
}
