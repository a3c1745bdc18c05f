//! Classifies one instruction from its text.

use core::fmt;

use super::counter::{Counter, Queues};
use super::error::Problem;
use super::generation::WaitRules;
use super::syntax::{split_first_word, split_operands, split_while, starts_with_any};
use super::wait::Wait;
use crate::arch::info::Generation;

values! {
    /// The kind of memory that an operation accesses.
    #[derive(PartialOrd, Ord)]
    #[non_exhaustive]
    #[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
    pub enum MemoryKind {
        /// Device memory, accessed through the vector caches. This includes buffer accesses and copies to LDS.
        Global,
        /// A lane's private memory: the stack and spilled registers.
        Scratch,
        /// The local data share (LDS) or the global data share (GDS).
        Lds,
        /// Memory accessed through the scalar cache, and clock reads.
        Scalar,
        /// Global, scratch or LDS, depending on the address.
        Flat,
        /// Images and ray intersections.
        Image,
        /// Messages and barrier state.
        Message,
        /// Exports to the graphics pipeline.
        Export,
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Global => "global",
            Self::Scratch => "scratch",
            Self::Lds => "LDS",
            Self::Scalar => "scalar",
            Self::Flat => "flat",
            Self::Image => "image",
            Self::Message => "message",
            Self::Export => "export",
        })
    }
}

/// The effect of an instruction on control flow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ControlKind {
    #[default]
    Next,
    /// Falls through. Also used as padding between functions.
    Padding,
    /// Falls through. Also terminates a function that never returns.
    Trap,
    Call,
    /// A conditional branch.
    Branch,
    Jump,
    /// A jump by a byte offset.
    AddPc,
    /// A jump to the address in a register: a long branch, a tail call or a return.
    SetPc,
    End,
}

impl ControlKind {
    pub(super) const fn falls_through(self) -> bool {
        !matches!(self, Self::Jump | Self::AddPc | Self::SetPc | Self::End)
    }

    fn from_mnemonic(mnemonic: &str) -> Self {
        match mnemonic {
            "s_nop" | "s_code_end" => Self::Padding,
            "s_trap" => Self::Trap,
            "s_swappc_b64" | "s_swap_pc_i64" | "s_call_b64" | "s_call_i64" => Self::Call,
            "s_branch" => Self::Jump,
            "s_add_pc_i64" => Self::AddPc,
            "s_setpc_b64" | "s_set_pc_i64" | "s_rfe_b64" | "s_rfe_i64" => Self::SetPc,
            _ if starts_with_any(mnemonic, &["s_cbranch_", "s_subvector_loop_"]) => Self::Branch,
            _ if mnemonic.starts_with("s_endpgm") => Self::End,
            _ => Self::Next,
        }
    }
}

/// A classified instruction: the counters that it increments and the counters that it waits for.
///
/// ```
/// use rocscope_core::waitcnt::{Counter, Generation, Instruction};
///
/// let flat = Instruction::classify(Generation::Gfx11, "flat_store_b32 v[0:1], v2")?;
/// assert!(flat.raises().eq([Counter::Vs, Counter::Lgkm]));
/// let wait = Instruction::classify(Generation::Gfx12, "s_wait_loadcnt_dscnt 0x201")?;
/// assert_eq!(wait.waits(), Some(&[(Counter::Load, 2), (Counter::Ds, 1)][..]));
/// # Ok::<(), rocscope_core::waitcnt::Problem>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Instruction {
    kind: Option<MemoryKind>,
    pub(super) queues: Queues,
    /// The queues that the hardware drains implicitly before the instruction issues.
    pub(super) drains: Queues,
    /// The maximum amount by which the instruction increments a counter.
    pub(super) max_increment: u8,
    /// Whether the first operand is written when the operation completes.
    pub(super) has_result: bool,
    pub(super) wait: Option<Wait>,
    pub(super) control: ControlKind,
}

impl Instruction {
    /// Classifies `text`, which is a mnemonic and its operands in any letter case, without a label or comment.
    pub fn classify(generation: Generation, text: &str) -> Result<Self, Problem> {
        if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Self::classify(generation, &text.to_ascii_lowercase());
        }
        let (mnemonic, operands) = split_first_word(text);
        let rules = generation.get_rules();
        if let Some(wait) = Wait::parse(generation, mnemonic, operands)? {
            // The completion of a scalar load implies the completion of its address translation.
            let drains = if wait.thresholds.contains(&(Counter::Km, 0)) { Queues::X_SCALAR } else { Queues::empty() };
            return Ok(Self { wait: Some(wait), drains: drains & get_translation_queues(rules), ..Self::default() });
        }
        let (family, operation) = parse_family(mnemonic).ok_or(Problem::NotAnInstruction)?;
        Ok(match family {
            Family::VectorAlu => Self::default(),
            Family::Scalar => Self::classify_scalar(rules, mnemonic),
            Family::DataShare => Self::classify_data_share(rules, operation, operands),
            Family::Export => Self::classify_export(operands),
            Family::Tensor => Self::new_operation(MemoryKind::Global, Queues::TENSOR, false),
            Family::Buffer if rules.uses_buffers_for_scratch && is_spill(operands) => {
                Self::classify_vector(rules, MemoryKind::Scratch, operation, operands)
            }
            Family::Buffer => Self::classify_vector(rules, MemoryKind::Global, operation, operands),
            Family::Vector(kind) => Self::classify_vector(rules, kind, operation, operands),
        })
    }

    /// Returns the kind of memory that the instruction accesses, or `None` if it increments no counter.
    pub const fn kind(&self) -> Option<MemoryKind> {
        self.kind
    }

    /// Returns the counters that the instruction increments.
    pub fn raises(&self) -> impl Iterator<Item = Counter> {
        Counter::ALL.iter().copied().filter(|counter| counter.get_queues().intersects(self.queues))
    }

    /// For a wait instruction, returns each counter with its threshold: the wave continues when the counter is at or
    /// below it. Returns `None` for other instructions.
    pub fn waits(&self) -> Option<&[(Counter, u8)]> {
        self.wait.as_ref().map(|wait| &wait.thresholds[..])
    }

    fn new_operation(kind: MemoryKind, queues: Queues, has_result: bool) -> Self {
        Self { kind: Some(kind), queues, max_increment: 1, has_result, ..Self::default() }
    }

    /// Adds the operation's address translation to `queue`. Scalar and vector translations are never outstanding at the
    /// same time, so the other translation queue is drained.
    fn with_translation(self, rules: &WaitRules, queue: Queues) -> Self {
        let translation_queues = get_translation_queues(rules);
        Self { queues: self.queues | (translation_queues & queue), drains: translation_queues - queue, ..self }
    }

    fn classify_scalar(rules: &WaitRules, mnemonic: &str) -> Self {
        let has_prefix = |prefixes: &[&str]| starts_with_any(mnemonic, prefixes);
        let max_increment = if mnemonic.ends_with("dword") || mnemonic.ends_with("_b32") { 1 } else { 2 };
        let new_operation =
            |kind, queues, has_result| Self { max_increment, ..Self::new_operation(kind, queues, has_result) };
        let mut instruction = if has_prefix(&["s_load_", "s_buffer_load_", "s_scratch_load_"]) {
            new_operation(MemoryKind::Scalar, rules.scalar, true).with_translation(rules, Queues::X_SCALAR)
        } else if has_prefix(&["s_memtime", "s_memrealtime", "s_get_waveid_"]) {
            new_operation(MemoryKind::Scalar, rules.scalar, true)
        } else if has_prefix(&["s_store_", "s_buffer_store_", "s_scratch_store_", "s_atomic_", "s_buffer_atomic_"])
            || has_prefix(&["s_dcache_", "s_gl1_inv"])
        {
            new_operation(MemoryKind::Scalar, rules.scalar, false)
        } else if has_prefix(&["s_get_barrier_state", "s_barrier_signal_isfirst", "s_barrier_leave"]) {
            new_operation(MemoryKind::Message, rules.scalar, mnemonic == "s_get_barrier_state")
        } else if has_prefix(&["s_sendmsg_rtn"]) {
            Self { max_increment: 2, ..Self::new_operation(MemoryKind::Message, rules.message, true) }
        } else if has_prefix(&["s_sendmsg"]) {
            Self::new_operation(MemoryKind::Message, rules.message, false)
        } else {
            Self { control: ControlKind::from_mnemonic(mnemonic), ..Self::default() }
        };
        let control = instruction.control;
        let transfers_control = matches!(control, ControlKind::Call | ControlKind::Branch) || !control.falls_through();
        if transfers_control || has_prefix(&["s_sendmsg", "s_barrier_signal", "s_barrier_wait"]) {
            instruction.drains = get_translation_queues(rules);
        }
        instruction
    }

    fn classify_data_share(rules: &WaitRules, operation: &str, operands: &str) -> Self {
        const PREFIXES_WITH_RESULT: &[&str] =
            &["read", "load", "permute", "bpermute", "swizzle", "append", "consume", "ordered_count"];
        let has_result = operation.contains("_rtn") || starts_with_any(operation, PREFIXES_WITH_RESULT);
        let queues = match operation {
            "param_load" | "direct_load" => return Self::new_operation(MemoryKind::Lds, Queues::EXP_LOAD, true),
            _ if operation.contains("_async_") => Queues::ASYNC,
            _ if has_modifier(operands, "gds") || starts_with_any(operation, &["gws_", "ordered_count"]) => rules.gds,
            _ => rules.lds,
        };
        Self::new_operation(MemoryKind::Lds, queues, has_result)
    }

    fn classify_export(operands: &str) -> Self {
        let queue = match operands {
            _ if operands.starts_with("pos") => Queues::EXP_POSITION,
            _ if operands.starts_with("param") => Queues::EXP_PARAMETER,
            _ => Queues::EXP_COLOUR,
        };
        Self::new_operation(MemoryKind::Export, queue, false)
    }

    fn classify_vector(rules: &WaitRules, kind: MemoryKind, operation: &str, operands: &str) -> Self {
        let has_prefix = |prefixes: &[&str]| starts_with_any(operation, prefixes);
        let (load, store) =
            if kind == MemoryKind::Flat { (rules.flat_load, rules.flat_store) } else { (rules.load, rules.store) };
        let (queues, has_result) = match operation {
            "inv" => return Self::new_operation(kind, load, false),
            "wb" | "wbinv" | "wbl2" => return Self::new_operation(kind, store, false),
            // LLVM versions disagree on whether these older invalidations increment the counter, so they are treated as
            // unordered.
            _ if has_prefix(&["wbinvl1", "invl2", "gl0_inv", "gl1_inv"]) => {
                return Self::new_operation(kind, Queues::VM_UNORDERED, false);
            }
            _ if has_prefix(&["prefetch"]) => return Self::default(),
            _ if operation.contains("_async_") => (Queues::ASYNC, false),
            _ if has_prefix(&["store"]) => (store, false),
            _ if has_prefix(&["atomic"]) && !has_return_modifier(operands) => (store, false),
            _ if has_prefix(&["sample", "gather", "msaa_load", "get_lod"]) => (rules.sample, true),
            _ if has_prefix(&["bvh"]) => (rules.bvh, true),
            _ => (load, !has_prefix(&["load_lds"]) && !has_modifier(operands, "lds")),
        };
        Self::new_operation(kind, queues, has_result).with_translation(rules, Queues::X_VECTOR)
    }
}

enum Family {
    VectorAlu,
    Scalar,
    DataShare,
    Export,
    Tensor,
    Buffer,
    Vector(MemoryKind),
}

/// Returns the family of the lower-case `mnemonic`, and the part of the mnemonic after the family prefix.
fn parse_family(mnemonic: &str) -> Option<(Family, &str)> {
    if matches!(mnemonic, "exp" | "export") {
        return Some((Family::Export, ""));
    }
    let (prefix, operation) = split_while(mnemonic, |c| c != '_');
    let operation = operation.get(1..)?;
    let family = match prefix {
        "v" => Family::VectorAlu,
        "s" => Family::Scalar,
        "ds" | "lds" => Family::DataShare,
        "tensor" => Family::Tensor,
        "buffer" | "tbuffer" => Family::Buffer,
        "global" | "cluster" => Family::Vector(MemoryKind::Global),
        "scratch" => Family::Vector(MemoryKind::Scratch),
        "flat" => Family::Vector(MemoryKind::Flat),
        "image" => Family::Vector(MemoryKind::Image),
        _ => return None,
    };
    let is_identifier =
        !operation.is_empty() && operation.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_identifier { Some((family, operation)) } else { None }
}

fn get_translation_queues(rules: &WaitRules) -> Queues {
    if rules.counts_translations { Counter::X.get_queues() } else { Queues::empty() }
}

fn has_modifier(operands: &str, modifier: &str) -> bool {
    split_operands(operands).any(|word| word == modifier)
}

fn has_return_modifier(operands: &str) -> bool {
    split_operands(operands)
        .any(|word| matches!(word, "glc" | "sc0") || (word.starts_with("th:") && word.ends_with("_return")))
}

/// Whether `operands` describe a buffer access with no per-lane address through `s[0:3]`, the scratch descriptor of the
/// calling convention.
fn is_spill(operands: &str) -> bool {
    split_operands(operands).skip(1).take(2).eq(["off", "s[0:3]"])
}
