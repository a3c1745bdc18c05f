//! Runs cargo on a temporary workspace in which the package `tool` embeds the library of the package `plugin`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

const SHARED_AND_RLIB: &str = r#"["cdylib", "rlib"]"#;
const RLIB_ONLY: &str = r#"["rlib"]"#;

struct Workspace(TempDir);

impl Workspace {
    fn new(plugin_crate_types: &str) -> Self {
        let workspace = Self(TempDir::new().unwrap());
        let tool_manifest = format!(
            "[workspace]\n[package]\nname = 'tool'\nedition = '2024'\n[lints.rust]\nwarnings = 'deny'\n\
             [dependencies]\nplugin.path = 'plugin'\nrocscope-embed.path = {:?}\n",
            env!("CARGO_MANIFEST_DIR")
        );
        workspace.write_file("Cargo.toml", &tool_manifest);
        workspace.write_file("src/lib.rs", "pub static LIBRARY: &[u8] = rocscope_embed::shared_library!(plugin);");
        workspace.write_file(
            "src/main.rs",
            "fn main() { std::io::Write::write_all(&mut std::io::stdout(), tool::LIBRARY).unwrap() }",
        );
        let plugin_manifest =
            format!("[package]\nname = 'plugin'\nedition = '2024'\n[lib]\ncrate-type = {plugin_crate_types}\n");
        workspace.write_file("plugin/Cargo.toml", &plugin_manifest);
        workspace.export_symbol("first_symbol");
        workspace
    }

    fn write_file(&self, relative_path: &str, text: &str) {
        let path = self.0.path().join(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn export_symbol(&self, symbol: &str) {
        self.write_file("plugin/src/lib.rs", &format!("#[unsafe(no_mangle)] pub extern \"C\" fn {symbol}() {{}}"));
    }

    fn create_cargo_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args(arguments).arg("--offline").current_dir(&self.0);
        for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            command.env(variable, self.0.path().join("target"));
        }
        command
    }
}

/// Returns the standard output of `command`, which must succeed.
#[track_caller]
fn run_command(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
fn assert_library_has_symbol(library: &[u8], symbol: &str) {
    const ET_DYN: u16 = 3;
    assert!(library.starts_with(b"\x7fELF"), "the {} embedded bytes are not an ELF file", library.len());
    assert_eq!(library[16..18], ET_DYN.to_ne_bytes());
    assert!(library.windows(symbol.len()).any(|bytes| bytes == symbol.as_bytes()), "the library has no {symbol}");
}

#[test]
fn each_build_embeds_the_current_library() {
    let workspace = Workspace::new(SHARED_AND_RLIB);
    assert_library_has_symbol(&run_command(&mut workspace.create_cargo_command(&["run"])), "first_symbol");
    workspace.export_symbol("second_symbol");
    assert_library_has_symbol(&run_command(&mut workspace.create_cargo_command(&["run"])), "second_symbol");
}

#[test]
fn cargo_install_embeds_the_library() {
    let workspace = Workspace::new(SHARED_AND_RLIB);
    run_command(&mut workspace.create_cargo_command(&["install", "--debug", "--path", ".", "--root", "installed"]));
    let library = run_command(&mut Command::new(workspace.0.path().join("installed/bin/tool")));
    assert_library_has_symbol(&library, "first_symbol");
}

#[test]
fn the_library_is_found_through_an_argument_file() {
    let workspace = Workspace::new(SHARED_AND_RLIB);
    let script = "#!/bin/sh\nrustc=$1\nshift\nprintf '%s\\n' \"$@\" >\"$0.$$\"\nexec \"$rustc\" \"@$0.$$\"\n";
    workspace.write_file("wrapper", script);
    let wrapper = workspace.0.path().join("wrapper");
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let library = run_command(workspace.create_cargo_command(&["run"]).env("RUSTC_WORKSPACE_WRAPPER", wrapper));
    assert_library_has_symbol(&library, "first_symbol");
}

#[test]
fn a_missing_library_fails_the_build() {
    let workspace = Workspace::new(RLIB_ONLY);
    let assert_build_fails = |expected_reason: &str| {
        let output = workspace.create_cargo_command(&["build"]).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "the build succeeded:\n{errors}");
        assert!(errors.contains("cannot embed the shared library of `plugin`"), "{errors}");
        assert!(errors.contains(expected_reason), "{errors}");
    };
    // Cargo gives a library only the metadata of its dependencies, and gives an executable their `rlib` files.
    assert_build_fails("no `--extern plugin=PATH.rlib`");
    workspace.write_file("src/lib.rs", "");
    workspace.write_file("src/main.rs", "fn main() { println!(\"{:?}\", rocscope_embed::shared_library!(plugin)) }");
    assert_build_fails(".so: No such file or directory");
}

#[test]
fn cargo_check_and_rustdoc_need_no_library() {
    let workspace = Workspace::new(RLIB_ONLY);
    run_command(&mut workspace.create_cargo_command(&["check"]));
    run_command(&mut workspace.create_cargo_command(&["doc", "--no-deps"]));
}

#[test]
fn a_static_target_needs_no_library() {
    let workspace = Workspace::new(SHARED_AND_RLIB);
    // With `--target`, the flag does not apply to the macro. With `--lib`, no static C library has to be installed.
    let mut command = workspace.create_cargo_command(&["build", "--lib", "--target", "host-tuple"]);
    workspace.write_file("src/lib.rs", "const _: () = assert!(rocscope_embed::shared_library!(plugin).is_empty());");
    run_command(command.env("RUSTFLAGS", "-Ctarget-feature=+crt-static"));
}
