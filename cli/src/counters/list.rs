//! `rocscope counters list`.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};

use rocscope_core::Printable;
use rocscope_core::counters::{Catalogue, Counter, Dimensions, GpuShape, Source};
use serde::Serialize;

use super::target::Target;
use crate::messages::{format_count, print_message};

/// A check compiles a metric and can search the catalogue for a similar name, so the number of checks is limited.
const MAX_CHECKS: usize = 4096;
const MAX_PROBLEMS: usize = 64;

/// List the counters and metrics of an architecture.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Show only counters with this in their name or description, and show them in full
    search: Option<String>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    derived: bool,
    id: u32,
    description: &'a str,
    block: Option<&'a str>,
    event: Option<u32>,
    expression: Option<&'a str>,
    /// The dimensions on a typical product of the architecture.
    #[serde(serialize_with = "serialize_extents")]
    dimensions: Option<Dimensions>,
    /// The error, if it cannot be counted.
    problem: Option<String>,
}

fn serialize_extents<S: serde::Serializer>(dimensions: &Option<Dimensions>, serializer: S) -> Result<S::Ok, S::Error> {
    match dimensions {
        Some(all) => serializer.collect_map(all.iter().map(|(along, extent)| (along.name(), extent))),
        None => serializer.serialize_none(),
    }
}

impl<'a> Row<'a> {
    fn new(counter: Counter<'a>, catalogue: &Catalogue, shape: Option<&GpuShape>) -> Self {
        let (block, event, expression) = match counter.definition.source {
            Source::Hardware { block, event } => (Some(block.name()), Some(event), None),
            Source::UnknownBlock(block) => (Some(block), None, None),
            Source::Derived(expression) => (None, None, Some(expression)),
            _ => (None, None, None),
        };
        let dimensions = shape.map(|shape| catalogue.dimensions(counter, shape));
        Self {
            name: counter.definition.name,
            derived: counter.is_derived(),
            id: counter.id.0,
            description: counter.definition.description,
            block,
            event,
            expression,
            dimensions: dimensions.clone().and_then(Result::ok),
            problem: dimensions.and_then(Result::err).map(|error| error.to_string()),
        }
    }

    fn write_details(&self, output: &mut impl Write) -> io::Result<()> {
        let event = self.event.map(|event| event.to_string());
        let values = self.dimensions.map(|dimensions| format!("{} {dimensions}", dimensions.count()));
        let details = [("event", event.as_deref()), ("formula", self.expression), ("values", values.as_deref())];
        for (label, text) in details.into_iter().chain([("problem", self.problem.as_deref())]) {
            if let Some(text) = text {
                writeln!(output, "    {label}: {}", Printable(text.trim()))?;
            }
        }
        Ok(())
    }
}

pub(super) fn run(Args { target, search }: &Args) -> anyhow::Result<()> {
    let loaded = target.definitions.load_catalogue(target.arch)?;
    let catalogue = &loaded.catalogue;
    let shape = GpuShape::typical(target.arch).ok();
    let user_counter_ids: HashSet<_> = loaded.user_counter_ids.iter().collect();
    let search_text = search.as_deref().unwrap_or_default().to_lowercase();
    let is_shown = |counter: &Counter<'_>| {
        let texts = [counter.definition.name, counter.definition.description];
        (target.definitions.defs.is_empty() || user_counter_ids.contains(&counter.id))
            && (search_text.is_empty() || texts.iter().any(|text| text.to_lowercase().contains(&search_text)))
    };
    let mut rows = Vec::new();
    let mut problem_count = 0;
    let mut unchecked_count = 0;
    for counter in catalogue.counters().filter(is_shown) {
        let is_checked = rows.len() < MAX_CHECKS && problem_count < MAX_PROBLEMS;
        let row = Row::new(counter, catalogue, if is_checked { shape.as_ref() } else { None });
        problem_count += usize::from(row.problem.is_some());
        unchecked_count += usize::from(!is_checked);
        rows.push(row);
    }
    if unchecked_count > 0 && (target.json || search.is_some()) {
        print_message(format_args!(
            "{unchecked_count} counters lack dimensions and problems; search for fewer to see those"
        ));
    }
    anyhow::ensure!(!rows.is_empty(), "no counter of {} mentions \"{search_text}\"", target.arch);
    rows.sort_by_key(|row| (row.derived, row.name));

    let mut output = BufWriter::new(io::stdout().lock());
    if target.json {
        serde_json::to_writer(&mut output, &rows)?;
        writeln!(output)?;
        return Ok(output.flush()?);
    }
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0).min(48);
    for row in &rows {
        let description = row.description.split_whitespace().collect::<Vec<_>>().join(" ");
        let name = Printable(row.name).to_string();
        let block = Printable(row.block.unwrap_or("derived")).to_string();
        writeln!(output, "{name:width$}  {block:7}  {}", Printable(description))?;
        if search.is_some() {
            row.write_details(&mut output)?;
        }
    }
    output.flush()?;
    let origin = loaded.file.as_ref().map_or("the built-in catalogue".into(), |file| file.display().to_string());
    let name_count = format_count(rows.len() as u64, "name");
    print_message(format_args!("{name_count} for {}, with hardware counters from {}", target.arch, Printable(origin)));
    Ok(())
}
