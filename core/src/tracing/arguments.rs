//! The functions of a runtime, and the arguments of a call as text.

use core::fmt;

use crate::record::Api;
use crate::{Details, Symbol, Text};

/// Maximum length of a C string that is shown without truncation.
const MAX_STRING_LEN: usize = 255;

/// A function that a backend can trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Function {
    /// Its C name.
    pub name: &'static str,
    /// Its parameters. Empty if the backend cannot read the arguments.
    pub parameters: &'static [Parameter],
}

/// A parameter of a [`Function`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameter {
    /// Its C name.
    pub name: &'static str,
    /// Its C type. Each `*` in it is a pointer that can be followed.
    pub type_name: &'static str,
    /// The type of the value after all of those pointers are followed.
    pub scalar: Scalar,
}

/// The type of a parameter's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scalar {
    /// An unsigned integer or an enumerator of this many bytes.
    Unsigned(u8),
    /// A signed integer of this many bytes.
    Signed(u8),
    /// An opaque 8-byte value: a handle, or the address of a function.
    Handle,
    /// The characters of a string that ends in a NUL.
    Chars,
    /// `void`, or a structure. A pointer to it is not followed.
    Opaque,
}

/// The traced program's memory.
pub trait Memory {
    /// Fills `destination` from `address`. If that memory is not readable, it returns `false` and does not crash.
    fn read(&self, address: u64, destination: &mut [u8]) -> bool;
}

/// Memory in which no address is readable.
impl Memory for () {
    fn read(&self, _: u64, _: &mut [u8]) -> bool {
        false
    }
}

/// A call that is in progress.
///
/// ```
/// use rocscope_core::record::Api;
/// use rocscope_core::tracing::{CallSite, Function, Parameter, Scalar};
///
/// let parameters = &[Parameter { name: "device", type_name: "int", scalar: Scalar::Signed(4) }];
/// let function = Function { name: "hipSetDevice", parameters };
/// let call = CallSite { api: Api::Hip, operation: 0, function, values: &[0xffff_ffff], memory: &() };
/// let device = call.arguments(0).next().unwrap();
/// assert_eq!(format!("{} = {device}", device.parameter.name), "device = -1");
/// ```
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    /// The table of the function.
    pub api: Api,
    /// The function's number in that table.
    pub operation: u32,
    /// The function.
    pub function: Function,
    /// The bits of each argument. The bits above a narrow type's width are unspecified.
    pub values: &'a [u64],
    /// The memory that pointer arguments refer to.
    pub memory: &'a dyn Memory,
}

impl<'a> CallSite<'a> {
    /// Iterates over the arguments, each of which displays with up to `depth` pointers followed.
    ///
    /// The target of an output parameter is valid only on exit.
    #[doc(alias = "iterate_callback_tracing_kind_operation_args")]
    pub fn arguments(&self, depth: usize) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let memory = self.memory;
        self.function.parameters.iter().zip(self.values).map(move |(parameter, &bits)| {
            let is_narrow = parameter.scalar.get_size() < 8 && parameter.count_pointers() == 0;
            let bits = if is_narrow { parameter.scalar.extend_bits(bits) } else { bits };
            Argument { parameter, bits, max_depth: depth, memory }
        })
    }
}

/// One argument of a call. It displays as its value, such as `0x7ffd5e10 -> 64`.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    /// Its name and type.
    pub parameter: &'static Parameter,
    /// The value itself, extended to 64 bits.
    pub bits: u64,
    max_depth: usize,
    memory: &'a dyn Memory,
}

impl Parameter {
    /// Returns the number of indirections to the [`scalar`](Self::scalar).
    fn count_pointers(&self) -> usize {
        self.type_name.bytes().filter(|&byte| byte == b'*').count()
    }
}

impl Scalar {
    #[inline]
    fn get_size(self) -> usize {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) => usize::from(bytes).clamp(1, 8),
            Self::Chars => 1,
            Self::Handle | Self::Opaque => 8,
        }
    }

    fn extend_bits(self, bits: u64) -> u64 {
        let unused_bit_count = 64 - 8 * self.get_size();
        match self {
            Self::Signed(_) => ((bits << unused_bit_count).cast_signed() >> unused_bit_count).cast_unsigned(),
            _ => bits << unused_bit_count >> unused_bit_count,
        }
    }
}

impl Argument<'_> {
    fn read_integer(&self, address: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        if address == 0 || !self.memory.read(address, &mut bytes[..size]) {
            return None;
        }
        Some(u64::from_le_bytes(bytes))
    }

    /// Reads byte by byte, since the string may end just before an unreadable page.
    fn read_string(&self, address: u64) -> Option<Text<MAX_STRING_LEN>> {
        let mut text = heapless::Vec::<u8, MAX_STRING_LEN>::new();
        loop {
            let byte = self.read_integer(address.checked_add(text.len() as u64)?, 1)? as u8;
            if byte == 0 || text.push(byte).is_err() {
                return Some(Text::new(&text));
            }
        }
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = self.parameter.scalar;
        let pointer_count = self.parameter.count_pointers();
        let mut bits = self.bits;
        for depth in 0..pointer_count {
            write!(f, "{bits:#x}")?;
            let target = if depth + 1 < pointer_count { Scalar::Handle } else { scalar };
            if depth == self.max_depth || target == Scalar::Opaque {
                return Ok(());
            }
            if target == Scalar::Chars {
                if let Some(text) = self.read_string(bits) {
                    write!(f, " -> \"{text}\"")?;
                }
                return Ok(());
            }
            let Some(next_bits) = self.read_integer(bits, target.get_size()) else { return Ok(()) };
            bits = target.extend_bits(next_bits);
            f.write_str(" -> ")?;
        }
        match scalar {
            Scalar::Signed(_) => write!(f, "{}", bits.cast_signed()),
            Scalar::Unsigned(_) | Scalar::Chars => write!(f, "{bits}"),
            Scalar::Handle | Scalar::Opaque => write!(f, "{bits:#x}"),
        }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.parameter.name)
    }
}

impl fmt::Debug for CallSite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name)?;
        f.debug_list().entries(self.arguments(0)).finish()
    }
}

impl From<Function> for Symbol {
    fn from(function: Function) -> Self {
        let parameters =
            function.parameters.iter().map(|parameter| (parameter.type_name.into(), parameter.name.into())).collect();
        Self { name: function.name.into(), details: Details::Function { parameters } }
    }
}
