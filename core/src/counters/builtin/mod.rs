//! The catalogue for machines without ROCm.

mod row;
mod rows;

pub(super) use rows::ROWS;
