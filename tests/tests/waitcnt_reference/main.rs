//! Compares wait analysis with external references: waves recorded on hardware, and the waits that clang inserts.

mod compiler;
mod recordings;
