//! The options that `list`, `plan` and `eval` share.

use rocscope_core::Arch;

use super::definitions::Definitions;

#[derive(clap::Args)]
pub(super) struct Target {
    /// The GPU's architecture, such as gfx942
    #[arg(long)]
    pub(super) arch: Arch,
    #[command(flatten)]
    pub(super) definitions: Definitions,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}
