//! The system calls that need `unsafe` code.

pub(crate) mod descriptors;
pub(crate) mod device;
pub(crate) mod ioctl;
