//! A cluster's workloads as a table, and what a policy would do to them.

use std::cmp::Reverse;
use std::fmt::Write;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::terminal::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, PLAIN, count, pad, paint, safe};
use super::text::style_of;
use super::{Standing, Verdict};
use crate::engine::finding::Level;

/// A run of text in one style.
pub type Cell = (Style, String);

/// Rows of cells in aligned columns. The last cell of a row may be followed by more, unaligned.
pub fn columns(rows: &[Vec<Cell>], aligned: usize, indent: usize) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| safe(&cell.1).width()).max();
    let widths: Vec<usize> = (0..aligned).map(|column| width(column).unwrap_or(0)).collect();
    let mut out = String::new();
    for row in rows {
        let _ = write!(out, "{:indent$}", "");
        for (column, (style, text)) in row.iter().enumerate() {
            let text = safe(text);
            let _ = match widths.get(column).filter(|_| column + 1 < row.len()) {
                Some(width) => write!(out, "{}", paint(*style, pad(&text, width + 3))),
                None => write!(out, "{}", paint(*style, text)),
            };
        }
        out.push('\n');
    }
    out
}

pub fn sort_worst_first(workloads: &mut [Verdict]) {
    workloads.sort_by_cached_key(|verdict| {
        (Reverse(verdict.harm()), verdict.namespace.clone(), verdict.name.clone(), verdict.kind.clone())
    });
}

pub fn render(workloads: &[Verdict], with_namespace: bool) -> String {
    let header =
        ["NAMESPACE", "WORKLOAD", "GRACE", "NEEDS", "INJECTION", "FINDINGS"].map(|title| (BOLD, title.to_owned()));
    let mut rows = vec![header.to_vec()];
    for verdict in workloads.iter().filter(|verdict| !matches!(verdict.standing, Standing::Skipped(_))) {
        let mut row = vec![
            (PLAIN, verdict.namespace.clone()),
            (PLAIN, format!("{}/{}", verdict.kind.to_lowercase(), verdict.name)),
            (if verdict.grace < verdict.needed { BAD } else { PLAIN }, format!("{}s", verdict.grace)),
            (PLAIN, format!("{}s", verdict.needed)),
            injection(verdict),
        ];
        let findings: Vec<_> =
            verdict.findings.iter().map(|placed| (placed.finding.level, placed.finding.rule.id)).collect();
        for (number, same) in findings.chunk_by(|a, b| a == b).enumerate() {
            let (level, rule) = same[0];
            let lead = if number == 0 { "" } else { "  " };
            let symbol = if level == Level::Error { '✖' } else { '!' };
            let times = if same.len() > 1 { format!(" ×{}", same.len()) } else { String::new() };
            row.push((style_of(level), format!("{lead}{symbol} {rule}{times}")));
        }
        if findings.is_empty() {
            row.push((GOOD, "✔".into()));
        }
        rows.push(row);
    }
    if !with_namespace {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    columns(&rows, 4 + usize::from(with_namespace), 0)
}

fn injection(verdict: &Verdict) -> Cell {
    match verdict.standing {
        _ if verdict.refused => (BAD, "refused if created".into()),
        _ if let Some(pods @ 1..) = verdict.stale_pods => (CAUTION, format!("restart {}", count(pods, "pod"))),
        Standing::AsAdmitted if verdict.injects.is_empty() => (DIM, "nothing to add".into()),
        Standing::AsAdmitted => (GOOD, "injected".into()),
        Standing::AsWritten if verdict.policies.is_empty() => (DIM, "no policy".into()),
        Standing::AsWritten | Standing::Skipped(_) => (DIM, "left alone".into()),
    }
}

/// How each workload would fare under a new policy, beside how it fares now.
pub fn preview(pairs: &[(&Verdict, &Verdict)]) -> String {
    let name = |verdict: &Verdict| (ACCENT, verdict.to_string());
    let mut changed = Vec::new();
    let mut refused = Vec::new();
    for (now, then) in pairs {
        if now.injects != then.injects {
            let steps =
                if then.injects.is_empty() { "nothing is injected any more".into() } else { then.injects.join(", ") };
            changed.push(vec![name(then), (PLAIN, steps)]);
        }
        let denied =
            then.findings.iter().map(|placed| &placed.finding).filter(|finding| then.refused && finding.is_denied);
        refused.extend(
            denied.map(|finding| vec![name(then), (BAD, finding.rule.id.into()), (PLAIN, finding.message.clone())]),
        );
    }
    let refusals = pairs.iter().filter(|(_, then)| then.refused).count();
    format!(
        "{}\n{}\n{}\n{}\n",
        paint(BOLD, format!("The policy would change the new pods of {}", count(changed.len(), "workload"))),
        columns(&changed, 1, 2),
        paint(BOLD, format!("It would refuse {} on creation", count(refusals, "workload"))),
        columns(&refused, 2, 2),
    )
}
