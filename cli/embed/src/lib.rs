//! Embeds the shared library that the tool injects, because `cargo install` installs only executables.
//!
//! Cargo builds every crate type of a dependency, and gives the shared library the directory and file stem of the
//! `rlib`. Artifact dependencies are unstable, so only the compiler's command line has that path. A procedural macro
//! runs in the compiler's process and can read it.

use std::path::Path;
use std::{env, fs};

use proc_macro::{Literal, TokenStream};

const EMPTY_SLICE: &str = "b\"\".as_slice()";

/// `shared_library!(name)` expands to the contents of the `cdylib` of the dependency `name`, as a `&[u8]`.
///
/// A missing library is a compile error, with two exceptions in which the slice is empty: no code is generated
/// (`cargo check`, clippy, rustdoc, rust-analyzer), or the target links statically and so has no shared libraries.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let arguments = read_compiler_arguments();
    let expression = match find_shared_library(&name.to_string(), &arguments) {
        Ok(path) => format!("::core::include_bytes!({}).as_slice()", Literal::string(&path)),
        Err(_) if is_metadata_only(&arguments) => EMPTY_SLICE.to_owned(),
        Err(reason) => {
            let message = Literal::string(&format!("cannot embed the shared library of `{name}`: {reason}"));
            format!(
                "{{
                    #[allow(unexpected_cfgs)]
                    let bytes: &[u8] = ::core::cfg_select! {{
                        any(doc, rust_analyzer, target_feature = \"crt-static\") => {{ {EMPTY_SLICE} }}
                        _ => {{ ::core::compile_error!({message}) }}
                    }};
                    bytes
                }}"
            )
        }
    };
    expression.parse().expect("`expression` is valid Rust")
}

/// Returns the compiler's arguments. Cargo passes them as `@FILE`, one per line, if the command line is too long.
fn read_compiler_arguments() -> Vec<String> {
    let mut arguments = Vec::new();
    for argument in env::args_os() {
        let argument = argument.to_string_lossy();
        if let Some(path) = argument.strip_prefix('@')
            && let Ok(text) = fs::read_to_string(path)
        {
            arguments.extend(text.lines().map(str::to_owned));
        } else {
            arguments.push(argument.into_owned());
        }
    }
    arguments
}

/// Returns the value of each `OPTION VALUE` and `OPTION=VALUE` in `arguments`.
fn get_option_values<'a>(arguments: &'a [String], option: &str) -> impl Iterator<Item = &'a str> {
    arguments.array_windows().filter_map(move |[previous, argument]| {
        if previous == option { Some(argument.as_str()) } else { argument.strip_prefix(option)?.strip_prefix('=') }
    })
}

/// Returns whether `--emit` is present and requests no generated code. Without `--emit`, the compiler links.
fn is_metadata_only(arguments: &[String]) -> bool {
    let mut outputs = get_option_values(arguments, "--emit").flat_map(|list| list.split(',')).peekable();
    outputs.peek().is_some() && outputs.all(|output| output.starts_with("dep-info") || output.starts_with("metadata"))
}

/// Returns the absolute path of the shared library of the crate `name`, or the reason why there is none.
fn find_shared_library(name: &str, arguments: &[String]) -> Result<String, String> {
    let rlib = get_option_values(arguments, "--extern").find_map(|value| {
        // The syntax is `[MODIFIERS:]NAME=PATH`.
        let (key, path) = value.split_once('=')?;
        (key.rsplit(':').next() == Some(name) && path.ends_with(".rlib")).then_some(path)
    });
    let Some(rlib) = rlib else {
        return Err(format!("the compiler's command line has no `--extern {name}=PATH.rlib`"));
    };
    let path = Path::new(rlib).with_extension("so");
    let absolute_path = path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))?;
    absolute_path.into_os_string().into_string().map_err(|path| format!("the path {} is not UTF-8", path.display()))
}
