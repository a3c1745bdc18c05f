//! The output of `--annotate`: every instruction, with the analysis results as comments.

use std::collections::HashMap;
use std::io::{self, Write};

use rocscope_core::Printable;
use rocscope_core::waitcnt::{Analysis, Program, StallAttribution};

use super::text::{describe_wait_without_dependencies, format_function_label, format_line_numbers};
use crate::messages::format_count;

/// The annotations of each line, by line number.
#[derive(Default)]
struct Annotations(HashMap<u32, Vec<String>>);

impl Annotations {
    fn add(&mut self, line: u32, annotation: String) {
        self.0.entry(line).or_default().push(annotation);
    }

    /// Annotates each wait with its operations, and each operation with its waits.
    fn add_dependencies(&mut self, waits: impl Iterator<Item = (u32, Vec<u32>)>) {
        let mut waits_by_operation = HashMap::<u32, Vec<u32>>::new();
        for (wait, operations) in waits.filter(|(_, operations)| !operations.is_empty()) {
            self.add(wait, format!("for {}", format_line_numbers(&operations)));
            for operation in operations {
                waits_by_operation.entry(operation).or_default().push(wait);
            }
        }
        for (operation, waits) in waits_by_operation {
            self.add(operation, format!("waited for at {}", format_line_numbers(&waits)));
        }
    }

    fn write_listing(&self, out: &mut impl Write, program: &Program) -> io::Result<()> {
        let mut function = None;
        let mut source = None;
        for line in program.lines() {
            if let Some(name) = line.function
                && function != Some((name, line.target))
            {
                function = Some((name, line.target));
                writeln!(out, "{}", format_function_label(name, line.target))?;
            }
            if let Some(location) = line.source
                && source != Some(location)
            {
                source = Some(location);
                writeln!(out, "{:9}; {}", "", Printable(location))?;
            }
            let text = Printable(line.text.replace('\t', " "));
            match self.0.get(&line.number) {
                Some(annotations) => writeln!(out, "{:>7}  {text:<64} ; {}", line.number, annotations.join("; ")),
                None => writeln!(out, "{:>7}  {text}", line.number),
            }?;
        }
        Ok(())
    }
}

pub(super) fn write_trace(out: &mut impl Write, program: &Program, attribution: &StallAttribution) -> io::Result<()> {
    let mut annotations = Annotations::default();
    for wait in &attribution.waits {
        annotations.add(
            wait.line,
            format!("stalled {} in {}", format_count(wait.stall, "cycle"), format_count(wait.execution_count, "run")),
        );
    }
    for operation in &attribution.operations {
        let stall = format_count(operation.cost.stall, "cycle");
        let distance = operation.cost.distance_in_instructions();
        annotations.add(operation.line, format!("cost {stall}, {distance:.1} instructions ahead"));
    }
    annotations.add_dependencies(
        attribution
            .waits
            .iter()
            .map(|wait| (wait.line, wait.dependencies.iter().map(|dependency| dependency.line).collect())),
    );
    annotations.write_listing(out, program)
}

pub(super) fn write_assembly(out: &mut impl Write, program: &Program, analysis: &Analysis) -> io::Result<()> {
    let mut annotations = Annotations::default();
    annotations.add_dependencies(analysis.waits.iter().map(|wait| (wait.line, wait.dependencies.clone())));
    for wait in analysis.waits.iter().filter(|wait| wait.dependencies.is_empty()) {
        annotations.add(wait.line, describe_wait_without_dependencies(wait.never_waits).into());
    }
    for early_use in &analysis.early_uses {
        annotations.add(early_use.line, format!("no wait proves {} loaded", early_use.register));
    }
    annotations.write_listing(out, program)
}
