//! Finds import cycles among sibling modules, at every depth. A re-exported name counts for the module that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

use crate::get_workspace_directory;

/// The names from the crate's root to a module or an item.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    /// The path of each imported name, as it is written.
    imports: BTreeMap<String, ItemPath>,
    /// Every path in the module's code, as it is written.
    references: BTreeSet<ItemPath>,
    /// The name of each child module, with the files in its `cfg_attr(..., path = "...")` attributes.
    children: BTreeMap<String, Vec<String>>,
    is_in_inline_module: bool,
}

impl Module {
    fn add_imports(&mut self, tree: &UseTree, mut path: ItemPath) {
        let name = match tree {
            UseTree::Path(prefix) => {
                path.push(prefix.ident.to_string());
                return self.add_imports(&prefix.tree, path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_imports(item, path.clone());
                }
                return;
            }
            UseTree::Glob(_) => "*".to_owned(),
            UseTree::Name(name) if name.ident == "self" => path.last().unwrap().clone(),
            UseTree::Name(name) => {
                path.push(name.ident.to_string());
                name.ident.to_string()
            }
            UseTree::Rename(rename) => {
                path.push(rename.ident.to_string());
                rename.rename.to_string()
            }
        };
        if !self.is_in_inline_module {
            self.imports.insert(name, path.clone());
        }
        self.add_reference(path);
    }

    fn add_reference(&mut self, mut path: ItemPath) {
        if self.is_in_inline_module && path[0] == "super" {
            path.remove(0);
        }
        self.references.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_imports(&item.tree, Vec::new());
    }

    /// Unit tests may import anything, and other inline modules count as part of their file.
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident == "tests" {
            return;
        }
        if item.content.is_none() {
            let files = self.children.entry(item.ident.to_string()).or_default();
            for list in item.attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok()) {
                files.extend(list.tokens.to_string().split('"').filter(|text| text.ends_with(".rs")).map(String::from));
            }
        }
        let was_in_inline_module = std::mem::replace(&mut self.is_in_inline_module, true);
        visit::visit_item_mod(self, item);
        self.is_in_inline_module = was_in_inline_module;
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add_reference(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ItemPath, Module>);

impl Crate {
    fn parse_files(root_file: &Path) -> Self {
        let mut modules = BTreeMap::<ItemPath, Module>::new();
        let mut pending = vec![(ItemPath::new(), root_file.to_owned())];
        while let Some((module_path, file)) = pending.pop() {
            let module = modules.entry(module_path.clone()).or_default();
            module.visit_file(
                &syn::parse_file(&fs::read_to_string(&file).unwrap())
                    .unwrap_or_else(|error| panic!("{file:?}: {error}")),
            );
            for (child, attribute_files) in &module.children {
                let child_path = [&module_path[..], std::slice::from_ref(child)].concat();
                let stem = root_file.with_file_name(child_path.join("/"));
                let mut candidates = vec![stem.with_extension("rs"), stem.join("mod.rs")];
                candidates.extend(attribute_files.iter().map(|name| file.with_file_name(name)));
                candidates.retain(|candidate| candidate.exists());
                assert!(!candidates.is_empty(), "the module {child_path:?} has no file");
                pending.extend(candidates.into_iter().map(|candidate| (child_path.clone(), candidate)));
            }
        }
        Self(modules)
    }

    /// Returns the module that defines what `path` names within `scope`. For a path outside the crate it is the module
    /// that imports it.
    fn resolve_path(&self, scope: &[String], path: &[String]) -> ItemPath {
        let mut current = scope.to_vec();
        for segment in path {
            let module = &self.0[&current];
            match segment.as_str() {
                "crate" => current.clear(),
                "super" => current.truncate(current.len().saturating_sub(1)),
                "self" => {}
                _ if module.children.contains_key(segment) => current.push(segment.clone()),
                _ => match module.imports.get(segment) {
                    Some(import) if import[0] != *segment => {
                        current = self.resolve_path(&current, import);
                        // Further segments name a module's items only if the import is that module.
                        if current.last() != import.last() {
                            break;
                        }
                    }
                    _ => break,
                },
            }
        }
        current
    }

    /// Returns the imports between siblings that are part of a cycle, each with one file's module as an example.
    fn find_cyclic_imports(&self) -> Vec<String> {
        let mut edges = BTreeMap::new();
        for (source, module) in &self.0 {
            for reference in &module.references {
                let target = self.resolve_path(source, reference);
                if let Some(depth) = source.iter().zip(&target).position(|(first, second)| first != second) {
                    let example = format!("{} uses {}", source.join("::"), reference.join("::"));
                    edges.insert((source[..=depth].to_vec(), target[..=depth].to_vec()), example);
                }
            }
        }
        let is_reachable = |start: &ItemPath, goal: &ItemPath| {
            let (mut visited, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(node) = pending.pop() {
                if visited.insert(node) {
                    pending.extend(edges.keys().filter(|(source, _)| source == node).map(|(_, target)| target));
                }
            }
            visited.contains(goal)
        };
        let cyclic_edges = edges.iter().filter(|((source, target), _)| is_reachable(target, source));
        cyclic_edges.map(|(_, example)| example.clone()).collect()
    }
}

#[test]
fn a_cycle_through_a_re_export_and_a_submodule_is_found() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("second")).unwrap();
    for (name, source) in [
        ("lib.rs", "mod first; mod second; mod third; pub use first::First;"),
        ("first.rs", "pub struct First(crate::second::Second);"),
        ("second/mod.rs", "mod inner; pub struct Second;"),
        ("second/inner.rs", "use crate::First;"),
        ("third.rs", "use crate::{First, second::Second};"),
    ] {
        fs::write(directory.path().join(name), source).unwrap();
    }
    let cyclic_imports = Crate::parse_files(&directory.path().join("lib.rs")).find_cyclic_imports();
    assert_eq!(cyclic_imports, ["first uses crate::second::Second", "second::inner uses crate::First"]);
}

#[test]
fn no_crate_has_an_import_cycle() {
    let mut cyclic_imports = Vec::new();
    for directory in ["core", "backend-kfd", "backend-mock", "export", "cli", "cli/inject", "tests"] {
        let root_name = if directory == "cli" { "main.rs" } else { "lib.rs" };
        let root_file = get_workspace_directory().join(directory).join("src").join(root_name);
        for import in Crate::parse_files(&root_file).find_cyclic_imports() {
            cyclic_imports.push(format!("{directory}: {import}"));
        }
    }
    assert!(cyclic_imports.is_empty(), "these imports form cycles:\n{}", cyclic_imports.join("\n"));
}
