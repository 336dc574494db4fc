//! What `check` and `audit` share: how a workload becomes a verdict, and a report an exit code.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::Outcome;
use crate::engine::admission;
use crate::engine::finding::{Finding, Level};
use crate::engine::index::Index;
use crate::engine::plan::Purpose;
use crate::engine::policy::Policy;
use crate::engine::review::{Review, Services};
use crate::engine::rules;
use crate::engine::workload::Workload;
use crate::report::baseline::Baseline;
use crate::report::terminal::{self, count};
use crate::report::{Format, Report, Standing, Verdict, text};

pub const UNSELECTED: &str = "no policy selects it";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Warning,
    Error,
    Never,
}

impl FailOn {
    pub fn outcome(self, report: &Report) -> Outcome {
        let fails = |finding: &Finding| self == Self::Warning || self == Self::Error && finding.level == Level::Error;
        match report.count(fails) {
            _ if !report.is_complete() => Outcome::Incomplete,
            0 => Outcome::Fine,
            _ => Outcome::Failed,
        }
    }
}

pub fn rule_ids() -> PossibleValuesParser {
    PossibleValuesParser::new(rules::ALL.iter().map(|rule| PossibleValue::new(rule.id)))
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,

    /// Leave out a rule's findings; `drainwell explain` lists the rules
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_ids(), hide_possible_values = true)]
    ignore: Vec<String>,

    /// The mildest finding that makes the exit code 1
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t = FailOn::Error)]
    pub fail_on: FailOn,

    /// Report only findings that are new or worse since this baseline was written
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    /// Accept all of today's findings, by writing them to a baseline
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    pub write_baseline: Option<PathBuf>,
}

impl ReportArgs {
    /// Filters the report and prints it. `as_text` lays it out for people.
    pub fn conclude(&self, mut report: Report, as_text: impl FnOnce(&Report) -> String) -> Result<Outcome> {
        for verdict in &mut report.workloads {
            verdict.findings.retain(|placed| !self.ignore.iter().any(|rule| rule == placed.finding.rule.id));
        }
        if let Some(path) = &self.baseline {
            Baseline::read(path)?.hide(&mut report);
        }
        // A baseline of part of the input would drop what the old one accepts in the rest.
        match &self.write_baseline {
            Some(path) if report.is_complete() => {
                Baseline::write(path, &report)?.hide(&mut report);
                let name = path.to_string_lossy();
                terminal::eprint(&format!("Wrote {} to {}.\n", count(report.known, "finding"), terminal::safe(&name)));
            }
            Some(_) => terminal::eprint("The baseline was not written, since part of the input could not be read.\n"),
            None => {}
        }
        terminal::eprint(&text::problems(&report.problems));
        match self.format.render(&report) {
            Some(rendered) => terminal::print_bytes(rendered.as_bytes())?,
            None => terminal::print(&as_text(&report))?,
        }
        Ok(self.fail_on.outcome(&report))
    }
}

/// The review under the policies that select the workload, or else under an empty one.
pub fn review<'a>(workload: &'a Workload, index: &'a Index, services: Services) -> (Review<'a>, bool) {
    static EMPTY: LazyLock<Policy> = LazyLock::new(Policy::default);
    match Review::new(workload.subject(), index, services) {
        Some(review) => (review, true),
        None => (Review::under(vec![&EMPTY], workload.subject(), index, services), false),
    }
}

/// Findings have no place in a file yet.
pub fn verdict(workload: &Workload, review: &Review, index: &Index, standing: Standing) -> Verdict {
    let (mut verdict, mut findings) = match standing {
        Standing::Skipped(_) => (Verdict::new(workload, review, &review.budget(), standing), Vec::new()),
        Standing::AsWritten => (Verdict::new(workload, review, &review.budget(), standing), review.findings()),
        Standing::AsAdmitted => {
            let plan = review.plan(Purpose::Admission);
            let verdict = Verdict::new(workload, review, &review.budget_after(&plan), standing);
            (Verdict { injects: plan.steps().collect(), ..verdict }, review.findings_after(&plan))
        }
    };
    review.mark_repairs(&mut findings);
    verdict.add(findings);
    if standing == Standing::AsAdmitted && review.settings.may_deny() {
        // The webhook reads no image and expects Services to follow, so it may refuse what was not found here.
        let refused = admission::decide(workload.object, None, workload.namespace, index).refused;
        verdict.refused = !refused.is_empty();
        verdict.add(refused);
    }
    verdict
}
