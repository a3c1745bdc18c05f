//! Tests of the mock's public API.

mod counters;
mod runtime;
mod scenarios;
mod script;
mod streams;

use rocscope_backend_mock::Mock;
use rocscope_core::backend::{MAX_FIFO_BYTES, StreamId};
use rocscope_core::{EventMask, EventSource};

/// Opens one stream of all events on each GPU.
fn open_all_streams(mock: &Mock) {
    for (&gpu, stream) in mock.gpus().iter().zip(0..) {
        mock.open(StreamId(stream), gpu, EventMask::all()).unwrap();
    }
}

/// Reads until the streams are empty.
fn read_all_bytes(mock: &Mock) -> Vec<u8> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; MAX_FIFO_BYTES]);
    while let Some(chunk) = mock.read(&mut buffer).unwrap() {
        bytes.extend(&buffer[..chunk.len]);
    }
    bytes
}
