//! The structure of the workspace: the public API of each library, and the imports between modules.

mod imports;
mod public_api;

use std::path::Path;

fn get_workspace_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
