//! The output of `--json`.

use std::io::{self, Write};

use rocscope_core::waitcnt::{Analysis, Cost, MemoryKind, Program, StallAttribution, StaticWait, TracedWait};
use rocscope_export::thread_trace::Error;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// Writes one JSON object and a newline. Unlike `json!`, it does not build the value in memory.
macro_rules! write_object {
    ($out:expr, $($key:literal: $value:expr,)*) => {{
        let mut serializer = serde_json::Serializer::new(&mut *$out);
        let mut map = serializer.serialize_map(None)?;
        $(map.serialize_entry($key, &$value)?;)*
        map.end()?;
        writeln!($out)
    }};
}

/// Serializes the items of an iterator as an array.
struct Array<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Array<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Location<'a> {
    line: u32,
    text: Option<&'a str>,
    source: Option<&'a str>,
    function: Option<&'a str>,
}

fn get_location(program: &Program, number: u32) -> Location<'_> {
    let line = program.line(number);
    Location {
        line: number,
        text: line.map(|line| line.text),
        source: line.and_then(|line| line.source),
        function: line.and_then(|line| line.function),
    }
}

#[derive(Serialize)]
struct CostFields {
    hits: u64,
    stall: u64,
    distance_instructions: f64,
    distance_cycles: f64,
}

impl From<Cost> for CostFields {
    fn from(cost: Cost) -> Self {
        Self {
            hits: cost.hits,
            stall: cost.stall,
            distance_instructions: cost.distance_in_instructions(),
            distance_cycles: cost.distance_in_cycles(),
        }
    }
}

/// Serializes the keys of two objects as one object.
#[derive(Serialize)]
struct Merged<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Key<'a> {
    Line(u32),
    Source(Option<&'a str>),
    Kind(MemoryKind),
}

fn attach_cost(key: Key<'_>, cost: Cost) -> Merged<Key<'_>, CostFields> {
    Merged { first: key, second: cost.into() }
}

fn serialize_traced_wait<'a>(program: &'a Program, wait: &'a TracedWait) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct TracedFields<D> {
        executions: u64,
        stall: u64,
        unexplained: u64,
        dependencies: D,
    }
    let dependencies =
        Array(wait.dependencies.iter().map(|dependency| attach_cost(Key::Line(dependency.line), dependency.cost)));
    let totals = TracedFields {
        executions: wait.execution_count,
        stall: wait.stall,
        unexplained: wait.unexplained,
        dependencies,
    };
    Merged { first: get_location(program, wait.line), second: totals }
}

pub(super) fn write_trace(
    out: &mut impl Write,
    program: &Program,
    attribution: &StallAttribution,
    wave_errors: &[Error],
) -> io::Result<()> {
    let operations = attribution.operations.iter().map(|operation| Merged {
        first: get_location(program, operation.line),
        second: attach_cost(Key::Kind(operation.kind), operation.cost),
    });
    let sources = attribution.sources.iter().map(|group| attach_cost(Key::Source(group.key.as_deref()), group.cost));
    write_object!(out,
        "generations": program.generations(),
        "waves": attribution.wave_count,
        "unfinished_waves": attribution.unfinished_wave_count,
        "damaged_waves": Array(wave_errors.iter().map(Error::to_string)),
        "instructions": attribution.instruction_count,
        "unknown_instructions": attribution.unknown_instruction_count,
        "unknown_lines": attribution.unknown_lines,
        "stall": attribution.stall,
        "unexplained": attribution.unexplained,
        "waits": Array(attribution.waits.iter().map(|wait| serialize_traced_wait(program, wait))),
        "operations": Array(operations),
        "sources": Array(sources),
        "kinds": Array(attribution.kinds.iter().map(|group| attach_cost(Key::Kind(group.key), group.cost))),
    )
}

fn serialize_static_wait<'a>(program: &'a Program, wait: &'a StaticWait) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct StaticDependency {
        line: u32,
        hits: (),
        stall: (),
    }
    #[derive(Serialize)]
    struct StaticFields<'a, D> {
        target: Option<&'a str>,
        never_waits: bool,
        dependencies: D,
    }
    let dependencies = Array(wait.dependencies.iter().map(|&line| StaticDependency { line, hits: (), stall: () }));
    let target = program.line(wait.line).and_then(|line| line.target);
    Merged {
        first: get_location(program, wait.line),
        second: StaticFields { target, never_waits: wait.never_waits, dependencies },
    }
}

pub(super) fn write_assembly(out: &mut impl Write, program: &Program, analysis: &Analysis) -> io::Result<()> {
    write_object!(out,
        "generations": program.generations(),
        "unknown_lines": analysis.unknown_lines,
        "unresolved_jumps": analysis.unresolved_jumps,
        "early_uses": analysis.early_uses,
        "waits": Array(analysis.waits.iter().map(|wait| serialize_static_wait(program, wait))),
    )
}
