//! Compares each library's public API with its listing in `tests/api`. `.ci/checks/api --update` rewrites the listings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use rocscope_tests::parts;

use crate::get_workspace_directory;

/// The derived and automatic traits on which dependent code commonly relies.
const LISTED_TRAITS: [&str; 9] = ["Clone", "Copy", "Default", "Eq", "Hash", "Ord", "PartialEq", "Send", "Sync"];

fn list_items(json_path: &Path, omits_generated_impls: bool) -> Vec<String> {
    let builder = public_api::Builder::from_rustdoc_json(json_path)
        .omit_blanket_impls(true)
        .omit_auto_trait_impls(omits_generated_impls)
        .omit_auto_derived_impls(omits_generated_impls);
    builder.build().unwrap().items().map(ToString::to_string).collect()
}

/// Returns a line for each item, and then a line for each type with its `LISTED_TRAITS`.
fn format_listing(json_path: &Path) -> String {
    let mut traits_by_type = BTreeMap::<String, BTreeSet<&str>>::new();
    for item in list_items(json_path, false) {
        if item.starts_with("impl")
            && let Some((header, type_and_bounds)) = item.split_once(" for ")
            && !header.contains('!')
            && let Some(name) = LISTED_TRAITS.iter().find(|name| header.ends_with(&format!("::{name}")))
        {
            let type_name = type_and_bounds.split(['<', ' ']).next().unwrap();
            traits_by_type.entry(type_name.to_owned()).or_default().insert(name);
        }
    }
    let mut lines = list_items(json_path, true);
    for (type_name, traits) in traits_by_type {
        lines.push(format!("{type_name}: {}", Vec::from_iter(traits).join(" + ")));
    }
    lines.join("\n") + "\n"
}

#[test]
#[ignore = "needs rustdoc's JSON output"]
fn the_public_api_of_each_library_matches_its_listing() {
    let json_directory = parts::get_installed_path("ROCSCOPE_RUSTDOC_JSON");
    let mut differences = Vec::new();
    for library in ["rocscope_core", "rocscope_backend_kfd", "rocscope_backend_mock", "rocscope_export"] {
        let actual = format_listing(&json_directory.join(format!("{library}.json")));
        let listing_path = get_workspace_directory().join(format!("tests/api/{library}.txt"));
        if env::var_os("ROCSCOPE_UPDATE_API").is_some() {
            fs::write(&listing_path, &actual).unwrap();
        }
        let expected = fs::read_to_string(&listing_path).unwrap();
        let [expected, actual] = [&expected, &actual].map(|listing| BTreeSet::from_iter(listing.lines()));
        differences.extend(expected.difference(&actual).map(|line| format!("- {line}")));
        differences.extend(actual.difference(&expected).map(|line| format!("+ {line}")));
    }
    assert!(
        differences.is_empty(),
        "the public API has changed; if that is intended, run `.ci/checks/api --update`\n{}",
        differences.join("\n")
    );
}
