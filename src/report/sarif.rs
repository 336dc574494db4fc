//! SARIF 2.1.0, with the parts that GitHub's code scanning reads.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Placed, Problem, Report, Verdict, json};
use crate::engine::rules::{self, Rule};
use crate::manifest::{Excerpt, STDIN_NAME};

pub fn render(report: &Report) -> String {
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "drainwell",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules::ALL.iter().map(|rule| descriptor(rule)).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.is_complete(),
                "toolExecutionNotifications": report.problems.iter().map(notification).collect::<Value>(),
            }],
        }],
    });
    log["runs"][0]["results"] = report.findings().map(|(verdict, placed)| result(verdict, placed)).collect();
    json::inert(&log)
}

fn descriptor(rule: &Rule) -> Value {
    let page = rule.page();
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": rule.level.name()},
    })
}

fn result(verdict: &Verdict, Placed { finding, excerpt }: &Placed) -> Value {
    let resource = format!("{}/{}", verdict.namespace, verdict.resource_name());
    let physical = match &verdict.location {
        // A stream has no file to point at, but the template that Helm rendered it from is one.
        Some(location) => match location.template.as_ref().filter(|_| location.file == STDIN_NAME) {
            Some(template) => physical(template, None),
            None => physical(&location.file, excerpt.as_ref()),
        },
        None => physical(&resource, None),
    };
    json!({
        "ruleId": finding.rule.id,
        "ruleIndex": rules::ALL.iter().position(|rule| rule.id == finding.rule.id),
        "level": finding.level.name(),
        "message": message(&verdict.paragraph(finding)),
        "locations": [{
            "physicalLocation": physical,
            "logicalLocations": [{"name": verdict.name, "fullyQualifiedName": resource, "kind": "resource"}],
        }],
        "partialFingerprints": {"drainwell/v1": format!("{resource}/{}/{}", finding.subject(), finding.rule.id)},
    })
}

fn notification(problem: &Problem) -> Value {
    let locations =
        problem.file.iter().map(|file| json!({"physicalLocation": physical(file, problem.excerpt.as_ref())}));
    json!({"level": problem.level.name(), "message": message(&problem.message), "locations": locations.collect::<Value>()})
}

/// In a SARIF message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn physical(file: &str, excerpt: Option<&Excerpt>) -> Value {
    let mut region = json!({"startLine": excerpt.map_or(1, |excerpt| excerpt.line)});
    if let Some(Excerpt { column: Some(column), text, marked, .. }) = excerpt {
        region["startColumn"] = json!(column);
        region["endColumn"] = json!(column + text[marked.clone()].chars().count());
    }
    json!({"artifactLocation": {"uri": uri(file)}, "region": region})
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
