//! Blanks the lines of a definition file that cannot affect one architecture's catalogue.
//!
//! A third of the lines in ROCm's files are such lines, and the YAML parser's time is proportional to the node count.

use rocscope_core::Arch;

/// Returns `text` with these lines emptied, so that line numbers in errors are unchanged:
///
/// - `properties: []`, which no reader uses.
/// - In a block list under `architectures:`, each plain item after the first that names another architecture than
///   `arch`. The first item stays, so that the list does not become null.
pub(super) fn blank_unused_lines(text: &str, arch: Arch) -> String {
    let mut output = String::with_capacity(text.len());
    let mut follows_list_key = false;
    // The indentation and dash of the list's first item.
    let mut item_prefix = None;
    // The indentation of the key whose text is being read. The lines that are indented further continue that text.
    let mut text_key_indent = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        if text_key_indent.is_some_and(|key_indent| content.is_empty() || indent > key_indent) {
            output.push_str(line);
            continue;
        }
        let entry = content.strip_prefix("- ").unwrap_or(content);
        let is_text_key = entry.starts_with("description:") || entry.starts_with("expression:");
        text_key_indent = is_text_key.then_some(indent + content.len() - entry.len());
        let mut is_unused = content == "properties: []";
        if let Some(name) = content.strip_prefix("- ")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            let prefix = line.trim_ascii_end().strip_suffix(name);
            if follows_list_key {
                item_prefix = prefix;
            } else if prefix == item_prefix {
                is_unused = name.parse() != Ok(arch);
            }
        } else {
            item_prefix = None;
        }
        follows_list_key = matches!(content, "- architectures:" | "architectures:");
        output.push_str(if is_unused { "\n" } else { line });
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_for_gfx942(text: &str) -> String {
        blank_unused_lines(text, "gfx942".parse().unwrap())
    }

    #[test]
    fn other_architectures_are_blanked_except_the_first() {
        let text = "properties: []\n- architectures:\n  - gfx10\n  - gfx90a\r\n  - GFX942\n  - gfx950\n  event: 4\n";
        assert_eq!(filter_for_gfx942(text), "\n- architectures:\n  - gfx10\n\n  - GFX942\n\n  event: 4\n");
    }

    #[test]
    fn other_lists_and_items_with_yaml_syntax_are_unchanged() {
        for text in [
            "affected_architectures:\n- gfx940\n- gfx941\n",
            "architectures: &all\n- gfx940\n- gfx941\n",
            "architectures:\n- gfx940\n- &other gfx941\n- gfx90a/gfx942\n",
            "architectures:\n  - gfx940\n- gfx941\n",
            "- description: |\n    architectures:\n    - one\n    - two\n\n    properties: []\n",
        ] {
            assert_eq!(filter_for_gfx942(text), text);
        }
    }
}
