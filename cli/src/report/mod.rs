//! `rocscope report`, and the output that `demo` and `top` share with it.

mod completeness;
mod driver;
mod findings;
mod json;
mod kernels;
mod overview;
mod page;
mod view;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use page::Page;
use rocscope_core::summary::Summary;
use view::View;

use crate::inputs::InputArgs;

const MAX_WIDTH: usize = 100;
/// On a narrower terminal the lines wrap, because tables would lose most of their columns.
const MIN_WIDTH: usize = 80;
/// The height of a frame of `top` that is not drawn on a terminal.
const DEFAULT_FRAME_HEIGHT: usize = 48;
/// The minimum duration (1 s) of the open evictions that `top` lists. Shorter ones can end between two frames.
const MIN_FRAME_EVICTION_NS: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    style: Style,
}

/// The options for printing a report.
#[derive(clap::Args)]
pub(crate) struct Style {
    /// Print one JSON value, with every row
    #[arg(long)]
    pub(crate) json: bool,
    /// How many rows each table shows
    #[arg(long, value_name = "N", default_value_t = 8, conflicts_with = "json")]
    top: usize,
    /// Add each process's and GPU's figures by direction and trigger
    #[arg(long, conflicts_with = "json")]
    details: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    print_report(&args.inputs.create_inputs().summarize()?, &args.style)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn print_report(summary: &Summary, style: &Style) -> anyhow::Result<()> {
    let view = View::new(summary);
    let mut stdout = BufWriter::new(io::stdout().lock());
    if style.json {
        serde_json::to_writer(&mut stdout, &json::JsonReport::new(&view))?;
        writeln!(stdout)?;
    } else {
        for line in render_report(&view, style) {
            writeln!(stdout, "{line}")?;
        }
    }
    Ok(stdout.flush()?)
}

fn render_report(view: &View<'_>, style: &Style) -> Vec<String> {
    let terminal_width = console::Term::stdout().size_checked().map(|(_, width)| usize::from(width));
    let mut page = Page::new(terminal_width.unwrap_or(MAX_WIDTH).clamp(MIN_WIDTH, MAX_WIDTH), style.top);
    overview::add_title(&mut page, view, "report");
    overview::add_timelines(&mut page, view);
    driver::add_totals(&mut page, view);
    driver::add_processes(&mut page, view);
    driver::add_open_evictions(&mut page, view, 0);
    driver::add_gpus(&mut page, view);
    if style.details {
        driver::add_details(&mut page, view);
    }
    driver::add_ranges(&mut page, view);
    kernels::add_runtime_tables(&mut page, view);
    overview::add_other_kinds(&mut page, view);
    findings::add_health(&mut page, view);
    completeness::add_completeness(&mut page, &view.report);
    findings::add_findings(&mut page, view);
    page.lines
}

/// Renders one frame of `top`, with as many rows in each table as fit `size`, which is a width and a height.
pub(crate) fn render_frame(summary: &Summary, status: &str, size: Option<(usize, usize)>) -> Vec<String> {
    let view = View::new(summary);
    let (width, height) = size.unwrap_or((MAX_WIDTH, DEFAULT_FRAME_HEIGHT));
    let render_lines = |max_rows, has_all_tables| {
        let mut page = Page::new(width.min(MAX_WIDTH), max_rows);
        overview::add_title(&mut page, &view, "top");
        page.add_paragraph(status);
        overview::add_timelines(&mut page, &view);
        driver::add_processes(&mut page, &view);
        findings::add_finding_titles(&mut page, &view);
        driver::add_open_evictions(&mut page, &view, MIN_FRAME_EVICTION_NS);
        driver::add_gpus(&mut page, &view);
        if has_all_tables {
            driver::add_totals(&mut page, &view);
            driver::add_ranges(&mut page, &view);
        }
        page.lines
    };
    for (max_rows, has_all_tables) in [(32, true), (8, true), (16, false), (8, false), (4, false)] {
        let lines = render_lines(max_rows, has_all_tables);
        if lines.len() <= height {
            return lines;
        }
    }
    let mut lines = render_lines(3, false);
    if lines.len() > height {
        // The last table is omitted if none of its rows fits.
        let last_blank_index = lines[..=height].iter().rposition(String::is_empty);
        lines.truncate(last_blank_index.filter(|index| index + 4 > height).unwrap_or(height));
    }
    lines
}
