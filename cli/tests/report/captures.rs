//! Creates records, and writes them to files.

use std::path::Path;

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::{Ending, Header, Item, Output, Sink};

pub(crate) fn write_capture(path: &Path, header: &Header, symbols: &Symbols, records: &[Record]) -> String {
    let mut output = Output::create(path).unwrap();
    for item in [Item::Begin(header), Item::Symbols(symbols), Item::Records(records), Item::End(Ending::Complete)] {
        output.write(item).unwrap();
    }
    output.finish().unwrap();
    path.to_str().unwrap().into()
}

pub(crate) fn create_fault(pid: u32, start: u64) -> Record {
    let (start, end, pid, gpu, address) = (Timestamp(start), Timestamp(start + 2_000), Pid(pid), GpuId(9), Address(0));
    Fault { start, end, pid, gpu, address, access: Access::Read, resolution: Resolution::Migrated }.into()
}

/// Creates a dispatch of kernel 1 by process 7, from 0 to 50 µs.
pub(crate) fn create_dispatch() -> Record {
    let launch = Launch {
        thread: Thread { pid: Pid(7), tid: Tid(7) },
        gpu: GpuId(9),
        queue: QueueId(1),
        kernel: KernelId(1),
        grid: [1; 3],
        workgroup: [1; 3],
        private_segment_bytes: 0,
        group_segment_bytes: 0,
    };
    let correlation = Correlation { id: CorrelationId(1), external: 0 };
    Dispatch { start: Timestamp(0), end: Timestamp(50_000), id: DispatchId(1), correlation, launch }.into()
}

pub(crate) fn create_symbols(name: &str) -> Symbols {
    let keys = [SymbolKey::Kernel(KernelId(1)), SymbolKey::Counter(GpuId(9), CounterId(0))];
    keys.map(|key| (key, Symbol { name: name.into(), details: Details::Label })).into()
}
