//! Combines the detections of all processes into one finding for each problem.

use alloc::string::String;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::evidence::{Evidence, Problem};
use super::rules::{Detection, ThrashingStats, detect_health_problems, detect_loss, detect_process_problems};
use super::text::{Subject, describe_evidence, get_title_and_remedy};
use crate::Pid;
use crate::summary::statistics::{Gaps, HostReport, ProcessReport};
use crate::summary::totals::{Totals, add_saturating};

/// A problem, with its evidence and a remedy. The strings have no control characters.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Finding {
    /// The category.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub problem: Problem,
    /// The problem as one line of English.
    pub title: &'static str,
    /// The index of the host that the evidence comes from.
    pub host: Option<usize>,
    /// The process that the evidence comes from: the one for which the problem cost the most time.
    pub pid: Option<Pid>,
    /// The number of processes that have the problem.
    pub processes: u64,
    /// The time that the problem cost in all processes, or 0 if it is not measured in time.
    pub ns: u64,
    /// The measurements that triggered the finding.
    pub evidence_data: Evidence,
    /// `evidence_data` in English.
    pub evidence: String,
    /// The recommended action, in English.
    pub remedy: &'static str,
}

// The records in `Evidence::Health` have no floating-point field.
impl Eq for Finding {}

impl Finding {
    fn new(detection: Detection, host: Option<usize>, subject: &Subject) -> Self {
        let (title, remedy) = get_title_and_remedy(detection.problem);
        Self {
            problem: detection.problem,
            title,
            host,
            pid: subject.pid,
            processes: subject.process_count,
            ns: detection.ns,
            evidence_data: detection.evidence,
            evidence: describe_evidence(&detection.evidence, subject),
            remedy,
        }
    }
}

/// One problem in all the processes so far. `detection`, `host_index` and `subject` are those of the worst process.
#[derive(Debug)]
struct ProblemEntry {
    detection: Detection,
    host_index: usize,
    subject: Subject,
    total_ns: u64,
}

#[derive(Debug, Default)]
pub(in crate::summary) struct FindingCollector {
    entries: Vec<ProblemEntry>,
}

impl FindingCollector {
    pub(in crate::summary) fn add_process(
        &mut self,
        host_index: usize,
        process: &ProcessReport,
        thrashing_stats: &ThrashingStats,
    ) {
        for detection in detect_process_problems(process, thrashing_stats) {
            let Some(entry) = self.entries.iter_mut().find(|entry| entry.detection.problem == detection.problem) else {
                let subject = Subject::new(process, 1);
                self.entries.push(ProblemEntry { detection, host_index, subject, total_ns: detection.ns });
                continue;
            };
            add_saturating(&mut entry.total_ns, detection.ns);
            entry.subject.process_count += 1;
            // For equal times, the lowest host index and pid win.
            if (detection.ns, entry.host_index, entry.subject.pid) > (entry.detection.ns, host_index, process.pid) {
                entry.detection = detection;
                entry.host_index = host_index;
                entry.subject = Subject::new(process, entry.subject.process_count);
            }
        }
    }

    /// Returns the health findings, then those of processes in descending order of time, then the loss finding.
    pub(in crate::summary) fn into_findings(self, hosts: &[HostReport], totals: &Totals, gaps: &Gaps) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (host_index, detection) in detect_health_problems(hosts) {
            findings.push(Finding::new(detection, Some(host_index), &Subject::default()));
        }
        let health_finding_count = findings.len();
        for ProblemEntry { detection, host_index, subject, total_ns } in self.entries {
            findings.push(Finding::new(Detection { ns: total_ns, ..detection }, Some(host_index), &subject));
        }
        findings[health_finding_count..].sort_by_key(|finding| (Reverse(finding.ns), finding.title));
        if let Some(detection) = detect_loss(totals, gaps) {
            findings.push(Finding::new(detection, None, &Subject::default()));
        }
        findings
    }
}
