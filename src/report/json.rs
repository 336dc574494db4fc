//! The JSON format.

use std::fmt::Write;

use serde::Serialize;

use super::terminal::is_active;
use super::{Placed, Report, Standing, Verdict};
use crate::engine::finding::Level;

#[derive(Serialize)]
struct Root<'a> {
    workloads: Vec<Workload<'a>>,
    problems: Vec<Problem<'a>>,
    summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Workload<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<&'a str>,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a str>,
    as_admitted: bool,
    policies: &'a [String],
    budget: Budget<'a>,
    injects: &'a [String],
    refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pods_to_restart: Option<usize>,
    findings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Budget<'a> {
    grace_seconds: u64,
    needed_seconds: u64,
    sum: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding<'a> {
    rule: &'a str,
    level: &'a str,
    container: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    field: &'a str,
    message: &'a str,
    remedy: &'a str,
    fixable: bool,
    injectable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    fixable_with: Option<&'a str>,
    refused: bool,
}

#[derive(Serialize)]
struct Problem<'a> {
    level: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
    message: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    workloads: usize,
    errors: usize,
    warnings: usize,
    in_baseline: usize,
}

pub fn render(report: &Report) -> String {
    let problems = report.problems.iter().map(|problem| Problem {
        level: problem.level.name(),
        file: problem.file.as_deref(),
        line: problem.excerpt.as_ref().map(|excerpt| excerpt.line),
        message: &problem.message,
    });
    inert(&Root {
        workloads: report.workloads.iter().map(workload).collect(),
        problems: problems.collect(),
        summary: Summary {
            workloads: report.workloads.len(),
            errors: report.at_level(Level::Error),
            warnings: report.at_level(Level::Warning),
            in_baseline: report.known,
        },
    })
}

fn workload(verdict: &Verdict) -> Workload<'_> {
    let location = verdict.location.as_ref();
    let findings = verdict.findings.iter().map(|Placed { finding, excerpt }| Finding {
        rule: finding.rule.id,
        level: finding.level.name(),
        container: finding.container.as_deref().unwrap_or_default(),
        line: excerpt.as_ref().map(|excerpt| excerpt.line),
        field: &finding.field,
        message: &finding.message,
        remedy: &finding.remedy,
        fixable: finding.repair.by_fix,
        injectable: finding.repair.by_injection,
        fixable_with: finding.repair.by_opting_in.map(|opt_in| opt_in.flag_value()),
        refused: verdict.refused && finding.is_denied,
    });
    Workload {
        file: location.map_or("", |location| &location.file),
        line: location.map(|location| location.line),
        template: location.and_then(|location| location.template.as_deref()),
        kind: &verdict.kind,
        namespace: &verdict.namespace,
        name: &verdict.name,
        skipped: if let Standing::Skipped(reason) = verdict.standing { Some(reason) } else { None },
        as_admitted: verdict.standing == Standing::AsAdmitted,
        policies: &verdict.policies,
        budget: Budget { grace_seconds: verdict.grace, needed_seconds: verdict.needed, sum: &verdict.sum },
        injects: &verdict.injects,
        refused: verdict.refused,
        pods_to_restart: verdict.stale_pods,
        findings: findings.collect(),
    }
}

/// Pretty JSON that is also safe to show: JSON itself escapes only the first 32 control characters.
pub(super) fn inert(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("these types have only string keys") + "\n";
    if json.is_ascii() && !json.contains('\x7f') && !json.contains("##[") {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_active(character) || character == '[' && escaped.ends_with("##") {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
