//! One executed instruction of a recorded wave.

values! {
    /// One executed instruction.
    #[derive(Default)]
    pub struct Step {
        /// The shader cycle at which the wave reached the instruction.
        pub time: u64,
        /// The number of cycles from `time` until the instruction issued.
        pub stall: u32,
        /// The instruction's [`ProgramLine::number`](super::ProgramLine::number).
        pub line: u32,
    }
}
