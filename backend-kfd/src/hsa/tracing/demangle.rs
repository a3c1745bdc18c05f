//! From a kernel's symbol to its name.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::threads::run_on_large_stack;

/// Enough for templates that are nested 200 deep.
const RECURSION_LIMIT: u32 = 2048;
/// Substitutions can make a name exponentially longer than its symbol.
const MAX_NAME_BYTES: usize = 1 << 20;

struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// A `symbol` that is invalid, or exceeds a limit, loses only its suffix.
pub(super) fn demangle_symbol(symbol: &str) -> String {
    let mangled = symbol.strip_suffix(".kd").unwrap_or(symbol);
    // The parser also takes bare types, so a C kernel called `f` would become `float`.
    if !mangled.starts_with("_Z") {
        return mangled.to_owned();
    }
    let demangled = run_on_large_stack(|| {
        let parsed =
            Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(RECURSION_LIMIT)).ok()?;
        let mut name = BoundedName(String::new());
        parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(RECURSION_LIMIT)).ok()?;
        Some(name.0)
    });
    demangled.unwrap_or_else(|| mangled.to_owned())
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn make_nested_symbol(depth: usize) -> String {
        format!("_Z1kI{}i{}Evv", "1AI".repeat(depth), "E".repeat(depth))
    }

    #[test]
    fn names_are_demangled_and_lose_their_suffix() {
        assert_eq!(demangle_symbol("_Z5saxpyifPKfPf.kd"), "saxpy(int, float, float const*, float*)");
        assert_eq!(demangle_symbol("f.kd"), "f");
        assert_eq!(demangle_symbol("_Z99broken"), "_Z99broken");
    }

    #[test]
    fn deep_templates_are_demangled_on_a_small_stack() {
        let demangle = || [200, 100_000].map(|depth| demangle_symbol(&make_nested_symbol(depth)));
        let [deep, too_deep] = thread::Builder::new().stack_size(64 << 10).spawn(demangle).unwrap().join().unwrap();
        assert_eq!(deep, format!("void k<{}int>{}()", "A<".repeat(200), " >".repeat(200)));
        assert_eq!(too_deep, make_nested_symbol(100_000));
    }
}
