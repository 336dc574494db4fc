//! What a command found, ready for any format.

use std::fmt;

use crate::engine::budget::Budget;
use crate::engine::finding::{Finding, Level};
use crate::engine::review::Review;
use crate::engine::workload::Workload;
use crate::manifest::Excerpt;

#[derive(Debug, Default)]
pub struct Report {
    pub workloads: Vec<Verdict>,
    pub problems: Vec<Problem>,
    /// Findings that a baseline took out.
    pub known: usize,
}

/// One workload, judged.
#[derive(Debug)]
pub struct Verdict {
    /// The API group, which is empty for a Pod.
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub location: Option<Location>,
    pub standing: Standing,
    pub policies: Vec<String>,
    pub grace: u64,
    pub needed: u64,
    /// The budget with the origin of each figure.
    pub sum: String,
    pub findings: Vec<Placed>,
    /// What injection does to its pods, if it is judged as admitted.
    pub injects: Vec<String>,
    /// The webhook would refuse to create it.
    pub refused: bool,
    /// Running pods that lack what injection would give them. `None` in files, or if that could not be read.
    pub stale_pods: Option<usize>,
    /// Why `kubectl rollout restart` would not replace its pods.
    pub restart_obstacle: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    AsWritten,
    AsAdmitted,
    /// Not judged, for this reason.
    Skipped(&'static str),
}

#[derive(Debug)]
pub struct Placed {
    pub finding: Finding,
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug)]
pub struct Location {
    pub file: String,
    pub line: usize,
    /// The Helm template that the object was rendered from.
    pub template: Option<String>,
}

/// Something that could not be read, or was passed over. An error makes the run incomplete.
#[derive(Clone, Debug)]
pub struct Problem {
    pub level: Level,
    pub message: String,
    pub file: Option<String>,
    pub excerpt: Option<Excerpt>,
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = (&Verdict, &Placed)> {
        self.workloads.iter().flat_map(|verdict| verdict.findings.iter().map(move |placed| (verdict, placed)))
    }

    pub fn count(&self, wanted: impl Fn(&Finding) -> bool) -> usize {
        self.findings().filter(|(_, placed)| wanted(&placed.finding)).count()
    }

    pub fn at_level(&self, level: Level) -> usize {
        self.count(|finding| finding.level == level)
    }

    pub fn is_complete(&self) -> bool {
        self.problems.iter().all(|problem| problem.level != Level::Error)
    }
}

impl Verdict {
    /// With no findings yet.
    pub fn new(workload: &Workload, review: &Review, budget: &Budget, standing: Standing) -> Self {
        let policies = review.settings.policies.iter().filter(|policy| !policy.id.name.is_empty());
        Self {
            group: workload.facts.kind.group().to_owned(),
            kind: workload.facts.kind.name().to_owned(),
            namespace: workload.namespace.to_owned(),
            name: workload.name().to_owned(),
            location: None,
            standing,
            policies: policies.map(|policy| policy.id.to_string()).collect(),
            grace: budget.grace,
            needed: budget.needed,
            sum: budget.to_string(),
            findings: Vec::new(),
            injects: Vec::new(),
            refused: false,
            stale_pods: None,
            restart_obstacle: None,
        }
    }

    /// Adds those that say something new, with no place in a file.
    pub fn add(&mut self, mut findings: Vec<Finding>) {
        findings.retain(|finding| !self.findings.iter().any(|known| known.finding.is_about_the_same(finding)));
        self.findings.extend(findings.into_iter().map(|finding| Placed { finding, excerpt: None }));
    }

    /// Larger for a workload that is worse off.
    pub fn harm(&self) -> impl Ord + use<> {
        let shortfall = self.needed.saturating_sub(self.grace);
        (self.refused, self.at_level(Level::Error), shortfall, self.needs_restart(), self.at_level(Level::Warning))
    }

    pub fn needs_restart(&self) -> bool {
        self.stale_pods.is_some_and(|pods| pods > 0)
    }

    pub fn at_level(&self, level: Level) -> usize {
        self.findings.iter().filter(|placed| placed.finding.level == level).count()
    }

    /// As kubectl takes it: `deployment.apps/web`.
    pub fn resource_name(&self) -> String {
        let (kind, group) = (self.kind.to_lowercase(), &self.group);
        format!("{kind}{}{group}/{}", if group.is_empty() { "" } else { "." }, self.name)
    }

    /// A finding in one paragraph, for formats that show nothing around it.
    pub(super) fn paragraph(&self, finding: &Finding) -> String {
        let template = self.location.as_ref().and_then(|location| location.template.as_ref());
        let template = template.map_or_default(|template| format!(" (from {template})"));
        let repair = repair(finding).map_or_default(|repair| format!(" Fixable: {repair}."));
        format!("{self}{template}: {}. To fix it, {}.{repair}", finding.message, finding.remedy)
    }
}

/// `Deployment shop/web`
impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl Problem {
    pub fn error(message: impl Into<String>) -> Self {
        Self { level: Level::Error, message: message.into(), file: None, excerpt: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { level: Level::Warning, ..Self::error(message) }
    }

    pub fn in_file(self, file: &str, excerpt: Option<Excerpt>) -> Self {
        Self { file: Some(file.to_owned()), excerpt, ..self }
    }
}

/// What would make a finding go away without an edit by hand.
pub(super) fn repair(finding: &Finding) -> Option<String> {
    let repair = finding.repair;
    Some(match (repair.by_fix, repair.by_injection, repair.by_opting_in) {
        (true, true, _) => "by `drainwell fix`, or by injection".into(),
        (true, false, _) => "by `drainwell fix`, but not by injection".into(),
        (false, true, _) => "by injection".into(),
        (false, false, opt_in) => {
            let opt_in = opt_in?;
            format!(
                "by `drainwell fix --inject {}`, or by a policy with {}",
                opt_in.flag_value(),
                opt_in.policy_field()
            )
        }
    })
}
