//! The name of the capture, with placeholders that distinguish the processes of a cluster job.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, process};

use anyhow::{Context, bail};
use rocscope_export::Format;

/// A launcher's own variable takes precedence over Slurm's, which under `sbatch mpirun` numbers the nodes' daemons instead.
const RANK_VARIABLES: [&str; 5] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"];

#[derive(Debug, Clone)]
pub(super) struct FileName {
    pub(super) path: PathBuf,
    /// Whether a directory's name has a placeholder. The user cannot create such a directory in advance.
    pub(super) has_directory_placeholder: bool,
}

impl FileName {
    pub(super) fn is_stdout(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}

impl FromStr for FileName {
    type Err = anyhow::Error;

    fn from_str(template: &str) -> anyhow::Result<Self> {
        if Format::from_path(template).is_ok_and(|format| format != Format::Capture) {
            bail!("record writes a capture (.rscap), which `rocscope convert` turns into this format");
        }
        let path = expand_placeholders(template, &|name| env::var(name).ok())?.into();
        Ok(Self {
            path,
            has_directory_placeholder: template.rsplit_once('/').is_some_and(|(directory, _)| directory.contains('{')),
        })
    }
}

fn expand_placeholders(template: &str, get_variable: &dyn Fn(&str) -> Option<String>) -> anyhow::Result<String> {
    let mut parts = template.split('{');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (placeholder, text) = part.split_once('}').context("a `{` has no matching `}`")?;
        name += &match &*placeholder.to_ascii_lowercase() {
            "host" => rustix::system::uname().nodename().to_string_lossy().replace('/', "_"),
            "pid" => process::id().to_string(),
            "rank" => {
                let rank = RANK_VARIABLES.iter().find_map(|name| get_variable(name)?.trim().parse::<u64>().ok());
                rank.with_context(|| format!("{{rank}} needs one of {}", RANK_VARIABLES.join(", ")))?.to_string()
            }
            _ => bail!("the placeholders are {{host}}, {{pid}} and {{rank}}"),
        };
        name += text;
    }
    anyhow::ensure!(!name.is_empty(), "the name is empty");
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand_with_variables(template: &str, variables: &[(&str, &str)]) -> Option<String> {
        expand_placeholders(template, &|key| {
            variables.iter().find(|(name, _)| *name == key).map(|(_, value)| (*value).into())
        })
        .ok()
    }

    #[test]
    fn launchers_rank_takes_precedence_over_slurms() {
        assert_eq!(expand_with_variables("r{rank}.rscap", &[("SLURM_PROCID", "0")]).unwrap(), "r0.rscap");
        assert_eq!(
            expand_with_variables("{rank}/{RANK}", &[("SLURM_PROCID", "0"), ("OMPI_COMM_WORLD_RANK", "12")]).unwrap(),
            "12/12"
        );
        assert_eq!(expand_with_variables("{rank}", &[("SLURM_PROCID", "0"), ("PMI_RANK", "3")]).unwrap(), "3");
    }

    #[test]
    fn invalid_template_or_rank_is_rejected() {
        for template in ["{rank}.rscap", "{hostname}.rscap", "{pid.rscap", ""] {
            assert_eq!(expand_with_variables(template, &[("PMI_RANK", "../x")]), None, "{template}");
        }
    }
}
