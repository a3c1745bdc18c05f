//! `rocscope doctor`: prints the backend's diagnosis of this machine, and runs the self-test.

#[allow(unsafe_code)]
mod prefetch;
mod row;
mod self_test;

use std::io::{self, Write};
use std::process::ExitCode;

use rocscope_backend_kfd::Scope;
use rocscope_backend_kfd::doctor::{Facts, Severity, check_counters};

use crate::machine;
use row::Row;

/// Check what can be recorded on this machine, and say how to get the rest
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also exercise the driver, the runtime and the counters of every GPU
    #[arg(long)]
    self_test: bool,
}

pub(crate) fn run_doctor(args: Args) -> anyhow::Result<ExitCode> {
    let facts = Facts::collect(machine::get_topology_path());
    let mut stdout = io::stdout().lock();
    let mut has_failed = false;
    // Each row is printed at once, so that the output identifies a step that hangs or crashes.
    let mut print_row = |row: Row| {
        has_failed |= row.severity == Severity::Failure;
        match stdout.write_all(row.to_string().as_bytes()) {
            // The exit code must reflect every check, even if the reader has closed the pipe.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    };
    for finding in facts.run_checks() {
        print_row(finding.into())?;
    }
    if facts.can_record() {
        for finding in check_counters(&machine::open_backend(Scope::ThisProcess)?) {
            print_row(finding.into())?;
        }
        if args.self_test {
            self_test::run_tests(&mut print_row)?;
        }
    } else if args.self_test {
        let text = self_test::NOT_RUN.into();
        print_row(Row { severity: Severity::Failure, topic: "self-test", text, remedy: None })?;
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
