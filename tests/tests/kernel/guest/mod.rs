//! The tests that run inside the virtual machine, one at a time and as root.

mod backend;
mod doctor;
mod loss;
mod record;
mod rig;
mod scopes;
mod termination;
mod tool;
