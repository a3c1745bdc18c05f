//! Formulas that are wrong in older releases of ROCm, and that AMD has since corrected.

use rocscope_core::counters::{Catalogue, Source};

use crate::Result;

/// Replaces each wrong formula with the built-in one, and adds the counters that it refers to.
pub(super) fn correct_formulas(catalogue: &mut Catalogue) -> Result<()> {
    let arch = catalogue.arch();
    let Ok(built_in) = Catalogue::built_in(arch) else { return Ok(()) };
    for &(name, corrected_substring) in arch.get_info().formula_errata {
        let is_wrong = matches!(
            catalogue.get(name).map(|counter| counter.definition.source),
            Some(Source::Derived(formula)) if !formula.replace(' ', "").contains(corrected_substring)
        );
        if is_wrong {
            copy_definition(name, &built_in, catalogue)?;
        }
    }
    Ok(())
}

fn copy_definition(name: &str, source_catalogue: &Catalogue, target_catalogue: &mut Catalogue) -> Result<()> {
    let Some(counter) = source_catalogue.get(name) else { return Ok(()) };
    target_catalogue.define(counter.definition)?;
    if let Source::Derived(formula) = counter.definition.source {
        for identifier in formula.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            if target_catalogue.get(identifier).is_none() {
                copy_definition(identifier, source_catalogue, target_catalogue)?;
            }
        }
    }
    Ok(())
}
