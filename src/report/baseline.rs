//! The findings that a repository has accepted for now, so that only new ones fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Report, Verdict, json};
use crate::engine::finding::{Finding, Level};
use crate::manifest::{Input, STDIN_NAME, Source};

/// No line number is in it, so edits elsewhere in a file do not make a finding new.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Identity {
    file: String,
    workload: String,
    container: String,
    rule: String,
}

/// A finding that has become worse in either way is new.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Severity {
    is_error: bool,
    short_by_seconds: u64,
}

#[derive(Serialize, Deserialize)]
struct Accepted {
    #[serde(flatten)]
    identity: Identity,
    #[serde(flatten)]
    severity: Severity,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    findings: Vec<Accepted>,
}

pub struct Baseline {
    /// Files are named from here, so that it does not matter where the command is run.
    folder: PathBuf,
    accepted: BTreeMap<Identity, Severity>,
}

impl Baseline {
    fn empty(path: &Path) -> Self {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        Self { folder: folder.canonicalize().unwrap_or_default(), accepted: BTreeMap::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let failure = || format!("cannot read the baseline {} (--write-baseline makes one)", path.display());
        let source = Source::read(&Input::Named(path.into())).with_context(failure)?;
        let contents: Contents = serde_json::from_str(source.text()).with_context(failure)?;
        let accepted = contents.findings.into_iter().map(|accepted| (accepted.identity, accepted.severity)).collect();
        Ok(Self { accepted, ..Self::empty(path) })
    }

    /// Accepts all of the report's findings.
    pub fn write(path: &Path, report: &Report) -> Result<Self> {
        let mut baseline = Self::empty(path);
        for verdict in report.workloads.iter().filter(|verdict| !verdict.findings.is_empty()) {
            let file = baseline.file_of(verdict);
            for finding in verdict.findings.iter().map(|placed| &placed.finding) {
                let worst = baseline.accepted.entry(identity(&file, verdict, finding)).or_default();
                worst.is_error |= finding.level == Level::Error;
                worst.short_by_seconds = worst.short_by_seconds.max(finding.shortfall);
            }
        }
        let findings =
            baseline.accepted.clone().into_iter().map(|(identity, severity)| Accepted { identity, severity });
        std::fs::write(path, json::inert(&Contents { findings: findings.collect() }))
            .with_context(|| format!("cannot write the baseline {}", path.display()))?;
        Ok(baseline)
    }

    /// Takes the accepted findings out of the report.
    pub fn hide(&self, report: &mut Report) {
        for verdict in report.workloads.iter_mut().filter(|verdict| !verdict.findings.is_empty()) {
            let file = self.file_of(verdict);
            for placed in std::mem::take(&mut verdict.findings) {
                let finding = &placed.finding;
                let covers = |accepted: &Severity| {
                    (accepted.is_error || finding.level != Level::Error)
                        && accepted.short_by_seconds >= finding.shortfall
                };
                if self.accepted.get(&identity(&file, verdict, finding)).is_some_and(covers) {
                    report.known += 1;
                } else {
                    verdict.findings.push(placed);
                }
            }
        }
    }

    fn file_of(&self, verdict: &Verdict) -> String {
        let name = verdict.location.as_ref().map_or("", |location| &location.file);
        let Some(path) = Path::new(name).canonicalize().ok().filter(|_| name != STDIN_NAME) else { return name.into() };
        let shared = self.folder.iter().zip(&path).take_while(|(ours, theirs)| ours == theirs).count();
        let up = self.folder.iter().skip(shared).map(|_| "..".as_ref());
        up.chain(path.iter().skip(shared)).collect::<PathBuf>().to_string_lossy().into_owned()
    }
}

fn identity(file: &str, verdict: &Verdict, finding: &Finding) -> Identity {
    Identity {
        file: file.to_owned(),
        workload: verdict.to_string(),
        container: finding.subject().to_owned(),
        rule: finding.rule.id.to_owned(),
    }
}
