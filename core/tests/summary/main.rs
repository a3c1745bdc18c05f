//! The summary, against expected values that are computed independently or by brute force.
#![cfg(feature = "summary")]

mod attribution;
mod completeness;
mod findings;
mod limits;
mod records;
mod statistics;
