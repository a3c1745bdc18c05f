//! The library example in the README of release 0.1.0.

use rocscope_backend_mock::{Mock, Scenario};
use rocscope_core::{Buffer, Kinds, Profiler, Record};

fn main() -> rocscope_core::Result<()> {
    // On a real machine: Profiler::new(rocscope_backend_kfd::Kfd::new()?)
    let profiler = Profiler::new(Mock::playing(Scenario::PingPong));
    let buffer = Buffer::new(1024)?;
    profiler.context().events(Kinds::SPANS, &buffer).start()?;

    let (mut bytes, mut idle) = (0, false);
    while !idle {
        idle = profiler.poll(1024)?.is_idle();
        buffer.drain(|batch| {
            for record in batch {
                if let Record::Migration(migration) = record {
                    println!("{} -> {} in {} ns", migration.from, migration.to, migration.end.since(migration.start));
                    bytes += migration.range.bytes();
                }
            }
        });
    }
    assert_eq!(bytes, profiler.backend().totals().migrations.bytes);
    Ok(())
}
