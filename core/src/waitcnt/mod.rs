//! Wait analysis: finds the memory operations that a kernel stalls on, for gfx9 to gfx12.
//!
//! When an AMD GPU issues a memory operation, it increments a counter and continues. It stalls only at a later
//! `s_waitcnt`, so a profile shows the cost at the wait. A wait *retires* an operation if it is the first wait to
//! guarantee that the operation is complete. This module links each wait to the operations that it retires.
//!
//! A [`Program`] holds the classified instructions. [`Program::analyse`] examines every control-flow path. A [`Tracer`]
//! examines the paths that recorded waves executed, and attributes their stall cycles to the operations.
//!
//! ```
//! use rocscope_core::waitcnt::{Generation, Program, Step, Tracer};
//!
//! let assembly = "global_load_dword v0, v[8:9], off
//!                 global_load_dword v1, v[8:9], off offset:4
//!                 s_waitcnt vmcnt(1)
//!                 s_endpgm";
//! let program = Program::parse(assembly, Some(Generation::Gfx9))?;
//! let wait = &program.analyse()?.waits[0];
//! assert_eq!((wait.line, &wait.dependencies[..]), (3, &[1][..]));
//!
//! let mut tracer = Tracer::new(&program);
//! let wave = [(0, 0, 1), (4, 0, 2), (8, 500, 3), (508, 0, 4)];
//! tracer.add_wave(&wave.map(|(time, stall, line)| Step { time, stall, line }));
//! let worst = &tracer.blame().operations[0];
//! assert_eq!((worst.line, worst.cost.stall), (1, 500));
//! # Ok::<(), rocscope_core::waitcnt::ProgramError>(())
//! ```

mod accumulator;
mod analysis;
mod assembly;
mod attribution;
mod builder;
mod counter;
mod dataflow;
mod dependencies;
mod disassembly;
mod early_use;
mod error;
mod generation;
mod graph;
mod instruction;
mod path;
mod program;
mod registers;
mod step;
mod syntax;
mod tracer;
mod wait;

pub use analysis::{Analysis, EarlyUse, StaticWait};
pub use attribution::{Cost, GroupCost, OperationCost, StallAttribution, TracedWait};
pub use counter::Counter;
pub use disassembly::DisassemblyRow;
pub use error::{Problem, ProgramError};
pub use instruction::{Instruction, MemoryKind};
pub use program::{Program, ProgramLine};
pub use step::Step;
pub use tracer::{RetiredOperations, Tracer, Wave};

pub use crate::arch::info::Generation;
