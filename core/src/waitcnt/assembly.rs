//! Parses assembly in the formats that clang, hipcc, Triton and llvm-objdump print.

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};

use hashbrown::HashMap;

use super::builder::ProgramBuilder;
use super::error::{MAX_LINES, Problem, ProgramError};
use super::instruction::Instruction;
use super::program::Program;
use super::syntax::{parse_integer, split_first_word, split_operands, split_symbol, starts_with_any};
use crate::arch::info::Generation;

const TARGET_DIRECTIVE: &str = ".amdgcn_target";
const BUNDLE_MARKER_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE____";
/// Directives that open a metadata block, which is not assembly. `.NAME` is closed by `.end_NAME`.
const METADATA_DIRECTIVES: &[&str] =
    &[".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata", ".amd_kernel_code_t"];

impl Program {
    /// Parses the assembly in `text`. `generation` is used only if `text` has no target directive or bundle marker.
    ///
    /// A line that is not an instruction, label, directive or comment is kept, with `None` as its
    /// [`ProgramLine::instruction`](super::ProgramLine::instruction). If half or more of the statements are such lines,
    /// the error is [`Problem::NotAssembly`].
    pub fn parse(text: &str, generation: Option<Generation>) -> Result<Self, ProgramError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut parser = AssemblyParser { generation, ..AssemblyParser::default() };
        // The target directive can follow the code. If it is invalid, the main loop reports the error at its line.
        if text.contains(TARGET_DIRECTIVE)
            && let Some(line) = split_lines(text).find(|line| split_first_word(line).0 == TARGET_DIRECTIVE)
        {
            parser.set_target(line).ok();
        }
        for (line_number, line) in (1..).zip(split_lines(text)) {
            if line_number > MAX_LINES {
                return Err(Problem::TooLong.into());
            }
            parser.parse_line(line_number, line)?;
        }
        if !parser.builder.is_mostly_instructions() {
            return Err(Problem::NotAssembly.into());
        }
        if parser.is_architecture_missing {
            return Err(Problem::NoArchitecture.into());
        }
        parser.builder.finish()
    }
}

/// Splits `text` at LF, CRLF or CR.
fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    core::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let (line, ending) = rest.split_at(end);
        // Converting line endings to CRLF twice produces CR CR LF.
        rest = ["\n", "\r\n", "\r\r\n", "\r"].iter().find_map(|end| ending.strip_prefix(end)).unwrap_or("");
        Some(line)
    })
}

#[derive(Default)]
struct AssemblyParser {
    builder: ProgramBuilder,
    generation: Option<Generation>,
    is_architecture_missing: bool,
    in_block_comment: bool,
    in_metadata_block: bool,
    in_host_code: bool,
    /// The name in the latest `.type NAME,@function`.
    declared_function: String,
    file_names: HashMap<i64, String>,
}

impl AssemblyParser {
    fn parse_line(&mut self, line_number: u32, line: &str) -> Result<(), ProgramError> {
        let line = line.trim();
        if let Some(marker) = line.trim_start_matches(['#', ';', '/']).trim_start().strip_prefix(BUNDLE_MARKER_PREFIX) {
            return self.parse_bundle_marker(marker).map_err(|problem| problem.at_line(line_number));
        }
        if self.in_metadata_block {
            self.in_metadata_block = !line.starts_with(".end_amd");
            return Ok(());
        }
        if self.in_host_code {
            return Ok(());
        }
        // The assembler treats preprocessor conditionals as comments, but analysing both branches would give a wrong
        // result.
        if !self.in_block_comment
            && line.starts_with('#')
            && matches!(split_first_word(line).0, "#if" | "#ifdef" | "#ifndef")
        {
            return Err(Problem::Unexpanded.at_line(line_number));
        }
        let (code, comment) = self.split_comment(line);
        let mut statement = code.trim();
        if statement.is_empty() {
            self.parse_source_comment(line);
        } else if let Some(name) = parse_objdump_symbol(statement) {
            self.builder.add_label(name);
        } else if is_objdump_heading(statement) {
            self.builder.start_unit();
        } else {
            while let Some((name, rest)) = split_label(statement) {
                if name == self.declared_function {
                    self.builder.start_function(name);
                }
                self.builder.add_label(name);
                statement = rest.trim_start();
            }
            self.parse_statement(line_number, statement, parse_objdump_address(comment))?;
        }
        Ok(())
    }

    /// Parses an offload bundle marker: `START__` or `END__`, then a target such as `hip-amdgcn-amd-amdhsa--gfx942`.
    fn parse_bundle_marker(&mut self, marker: &str) -> Result<(), Problem> {
        let is_start = marker.starts_with("START");
        let has_processor_name = marker.contains("-gfx");
        self.in_host_code = is_start && !has_processor_name && !marker.contains("-amdgcn-");
        self.builder.start_unit();
        if is_start && has_processor_name { self.set_target(marker) } else { Ok(()) }
    }

    /// Splits `line` into its code, with `/* */` comments removed, and its trailing comment.
    fn split_comment<'a>(&mut self, mut line: &'a str) -> (Cow<'a, str>, &'a str) {
        let mut code = Cow::Borrowed("");
        if !self.in_block_comment && line.starts_with('#') {
            return (code, line);
        }
        loop {
            if self.in_block_comment {
                let Some((_, rest)) = line.split_once("*/") else { return (code, "") };
                line = rest;
                self.in_block_comment = false;
            }
            let (before, comment) = line.split_at(find_comment_start(line));
            code += before;
            let Some(rest) = comment.strip_prefix("/*") else { return (code, comment) };
            line = rest;
            self.in_block_comment = true;
            code += " ";
        }
    }

    /// Sets the source location if `line` has the form `; FILE:LINE`, which `llvm-objdump -l` prints.
    fn parse_source_comment(&mut self, line: &str) {
        let Some(source) = line.strip_prefix("; ") else { return };
        if source.rsplit_once(':').is_some_and(|(file, line)| file.contains('.') && line.parse::<u32>().is_ok()) {
            self.builder.set_source(source);
        }
    }

    fn parse_statement(&mut self, line_number: u32, statement: &str, address: Option<u64>) -> Result<(), ProgramError> {
        let (name, rest) = split_symbol(statement);
        let is_assignment = rest.trim_start().starts_with('=');
        if statement.is_empty() || is_assignment || statement.starts_with("R_AMDGPU_") {
            return Ok(());
        }
        // A directive with an address, such as `.long`, is an instruction that llvm-objdump could not disassemble.
        if name.starts_with('.') && address.is_none() {
            return self
                .parse_directive(&name.to_ascii_lowercase(), rest.trim())
                .map_err(|problem| problem.at_line(line_number));
        }
        let instruction = match self.generation {
            Some(generation) => match Instruction::classify(generation, statement) {
                Err(Problem::NotAnInstruction) => None,
                instruction => {
                    self.builder.add_generation(generation);
                    Some(instruction.map_err(|problem| problem.at_line(line_number))?)
                }
            },
            // Parsing continues, so that input that is not assembly fails with `NotAssembly`, not `NoArchitecture`.
            None => {
                let is_instruction =
                    Instruction::classify(Generation::Gfx9, statement) != Err(Problem::NotAnInstruction);
                self.is_architecture_missing |= is_instruction;
                if is_instruction { Some(Instruction::default()) } else { None }
            }
        };
        self.builder.add_instruction(line_number, statement, address, instruction)
    }

    fn parse_directive(&mut self, name: &str, operands: &str) -> Result<(), Problem> {
        match name {
            TARGET_DIRECTIVE => {
                self.builder.start_unit();
                self.set_target(operands)?;
            }
            ".type" if operands.ends_with("function") => {
                self.declared_function = operands.split(',').next().unwrap_or("").trim().trim_matches('"').to_string();
            }
            ".file" => {
                // `.file 1 "NAME"` or `.file 1 "DIRECTORY" "NAME"`, optionally followed by a checksum and the source
                // text.
                let (id, names) = split_first_word(operands);
                let mut names = names.split('"');
                let first = names.nth(1);
                let name = match (names.next(), names.next()) {
                    (Some(separator), Some(second)) if separator.trim().is_empty() => Some(second),
                    _ => first,
                };
                if let (Some(id), Some(name)) = (parse_integer(id), name) {
                    self.file_names.insert(id, name.to_string());
                }
            }
            ".loc" => {
                let mut numbers = split_operands(operands).map_while(parse_integer);
                let source = match (numbers.next().and_then(|id| self.file_names.get(&id)), numbers.next()) {
                    (Some(file), Some(line @ 1..)) if file.len() <= MAX_PATH => format!("{file}:{line}"),
                    _ => String::new(),
                };
                self.builder.set_source(&source);
            }
            _ if METADATA_DIRECTIVES.contains(&name) => self.in_metadata_block = true,
            _ if starts_with_any(name, &[".macro", ".rep", ".irp", ".if", ".include"]) => {
                return Err(Problem::Unexpanded);
            }
            _ => {}
        }
        Ok(())
    }

    /// Sets the generation from a target ID such as `"amdgcn-amd-amdhsa--gfx90a:xnack+"`.
    fn set_target(&mut self, target: &str) -> Result<(), Problem> {
        let target = target.to_ascii_lowercase();
        let processor = target.find("gfx").and_then(|start| target[start..].split(['"', '+', ':']).next());
        let processor = processor.ok_or(Problem::UnknownArchitecture)?;
        self.generation = Some(processor.parse().map_err(|_| Problem::UnknownArchitecture)?);
        self.builder.start_target(processor);
        Ok(())
    }
}

/// Linux's `PATH_MAX`. Each `.loc` directive copies its file name, so this bounds the memory that one directive uses.
const MAX_PATH: usize = 4096;

/// Returns the byte offset of the first comment outside quotes, or the length of `line` if there is none.
fn find_comment_start(line: &str) -> usize {
    let bytes = line.as_bytes();
    let mut is_quoted = false;
    for offset in memchr::memchr3_iter(b';', b'/', b'"', bytes) {
        is_quoted ^= bytes[offset] == b'"' && !bytes[..offset].ends_with(b"\\");
        if !is_quoted && matches!(bytes[offset..], [b';', ..] | [b'/', b'/' | b'*', ..]) {
            return offset;
        }
    }
    line.len()
}

/// Splits `NAME: rest` or `"NAME": rest` into the label and the rest.
fn split_label(statement: &str) -> Option<(&str, &str)> {
    let (name, rest) = match statement.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => split_symbol(statement),
    };
    if name.is_empty() {
        return None;
    }
    Some((name, rest.trim_start().strip_prefix(':')?))
}

/// Returns the name in `0000000000001900 <NAME>:`.
fn parse_objdump_symbol(statement: &str) -> Option<&str> {
    let (address, name) = statement.strip_suffix(">:")?.split_once('<')?;
    if address.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) { Some(name) } else { None }
}

/// Whether `statement` is `kernel.o: file format elf64-amdgpu` or `Disassembly of section .text:`.
fn is_objdump_heading(statement: &str) -> bool {
    let ends_with_file_format = |before: &str| before.split_whitespace().rev().take(2).eq(["format", "file"]);
    statement.strip_suffix("elf64-amdgpu").is_some_and(ends_with_file_format)
        || (statement.starts_with("Disassembly")
            && split_operands(statement).take(3).eq(["Disassembly", "of", "section"]))
}

/// Returns the address in `// 000000001904: BF8C0F70`.
fn parse_objdump_address(comment: &str) -> Option<u64> {
    let (address, _) = comment.strip_prefix("//")?.trim_start().split_once(':')?;
    if address.len() < 8 {
        return None;
    }
    u64::from_str_radix(address, 16).ok()
}
