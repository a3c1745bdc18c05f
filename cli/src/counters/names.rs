//! Names of counters on the command line.

/// The names in one argument. Scripts for rocprofv3 separate them with spaces, and commas are accepted too.
#[derive(Clone)]
pub(crate) struct Names(Vec<String>);

impl Names {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains('(') {
            return Err("a formula needs a name in a file for --extra-defs; accumulate(X, HIGH_RES) is X_ACCUM");
        }
        let words = text.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
        let names: Vec<_> = words.map(String::from).collect();
        if names.is_empty() { Err("the argument has no name") } else { Ok(Self(names)) }
    }

    pub(crate) fn join(arguments: &[Self]) -> Vec<String> {
        arguments.iter().flat_map(|names| names.0.clone()).collect()
    }
}
