//! Findings as a compiler would print them.

use std::fmt::Write;

use anstyle::Style;
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::model::repair;
use super::terminal::{ACCENT, BAD, BOLD, CAUTION, DIM, FRAME, GOOD, count, fit, known_width, paint, safe, wrap};
use super::{Placed, Problem, Report, Standing, Verdict};
use crate::engine::finding::{Level, OptIn};
use crate::manifest::Excerpt;

/// The most of a source line that is shown, and the most of that which comes before the field.
const SNIPPET_COLUMNS: usize = 140;
const LEAD_CHARACTERS: usize = 48;

pub fn style_of(level: Level) -> Style {
    match level {
        Level::Error => BAD,
        Level::Warning => CAUTION,
    }
}

/// Lines are broken for a terminal only, so that each message in a log is one line to search for.
struct Page {
    out: String,
    width: Option<usize>,
}

impl Page {
    fn new() -> Self {
        Self { out: String::new(), width: known_width() }
    }

    fn paragraph(&mut self, text: &str, style: Style, used: usize) {
        let text = safe(text);
        let lines = self.width.map_or_else(|| vec![&*text], |width| wrap(&text, width.saturating_sub(used).max(20)));
        for (number, line) in lines.into_iter().enumerate() {
            let _ = writeln!(self.out, "{:1$}{2}", "", if number == 0 { 0 } else { used }, paint(style, line));
        }
    }

    fn headline(&mut self, level: Level, label: &str, message: &str) {
        let _ = write!(self.out, "{}: ", paint(style_of(level), label));
        self.paragraph(message, BOLD, label.len() + 2);
    }

    /// Returns the width of the gutter.
    fn place(&mut self, file: &str, excerpt: Option<&Excerpt>, subject: &str, level: Level) -> usize {
        let gutter = excerpt.map_or(1, |excerpt| excerpt.line.max(1).ilog10() as usize + 1);
        let _ = write!(self.out, "{:gutter$}{} {}", "", paint(FRAME, "-->"), safe(file));
        for number in excerpt.into_iter().flat_map(|excerpt| [Some(excerpt.line), excerpt.column]).flatten() {
            let _ = write!(self.out, ":{number}");
        }
        if !subject.is_empty() {
            let _ = write!(self.out, "  {}", paint(ACCENT, safe(subject)));
        }
        self.out.push('\n');
        if let Some(excerpt) = excerpt.filter(|excerpt| !excerpt.text.is_empty()) {
            self.snippet(excerpt, gutter, level);
        }
        gutter
    }

    fn snippet(&mut self, Excerpt { line, text, marked, .. }: &Excerpt, gutter: usize, level: Level) {
        let shown = |text: &str| safe(&text.replace('\t', " ")).into_owned();
        let room = self.width.unwrap_or(SNIPPET_COLUMNS).min(SNIPPET_COLUMNS) - gutter - 3;
        let cut = text[..marked.start].char_indices().rev().nth(LEAD_CHARACTERS.min(room / 2)).map(|(cut, _)| cut);
        // On one line of JSON, what stands around the mark may be the values of variables.
        let cut = if text[..marked.start].contains('}') { Some(marked.start) } else { cut };
        let variables = ["\"env\":", " env: ["].iter().filter_map(|key| text[marked.start..].find(key)).min();
        let text = &text[..variables.map_or(text.len(), |at| marked.start + at)];
        let marked = marked.start..marked.end.min(text.len());
        let (ellipsis, start) = cut.map_or(("", 0), |cut| ("…", cut));
        let lead = ellipsis.width() + shown(&text[start..marked.start]).width();
        let carets = "^".repeat(shown(&text[marked.clone()]).width().min(room.saturating_sub(lead)).max(1));
        let code = ellipsis.to_owned() + &shown(&text[start..]);
        let bar = paint(FRAME, "|");
        let _ = writeln!(self.out, "{:gutter$} {bar}", "");
        let _ = writeln!(self.out, "{} {bar} {}", paint(FRAME, line), fit(&code, room));
        let _ = writeln!(self.out, "{:gutter$} {bar} {:lead$}{}", "", "", paint(style_of(level), carets));
    }

    fn remark(&mut self, gutter: usize, label: &str, style: Style, text: &str) {
        let _ = write!(self.out, "{:gutter$} {} {}: ", "", paint(FRAME, "="), paint(style.bold(), label));
        self.paragraph(text, Style::new(), gutter + label.len() + 5);
    }

    fn finding(&mut self, verdict: &Verdict, Placed { finding, excerpt }: &Placed) {
        self.headline(finding.level, &format!("{}[{}]", finding.level.name(), finding.rule.id), &finding.message);
        let gutter = match &verdict.location {
            Some(location) => self.place(&location.file, excerpt.as_ref(), &verdict.to_string(), finding.level),
            None => self.place(&verdict.to_string(), None, "", finding.level),
        };
        if let Some(template) = verdict.location.as_ref().and_then(|location| location.template.as_ref()) {
            self.remark(gutter, "template", BOLD, template);
        }
        self.remark(gutter, "help", BOLD, &finding.remedy);
        match repair(finding) {
            Some(repair) => self.remark(gutter, "fixable", GOOD, &repair),
            None => self.remark(gutter, "fixable", BOLD, "only by hand"),
        }
        if verdict.refused && finding.is_denied {
            self.remark(gutter, "refused", BAD, "the webhook would not let this be created");
        }
        self.out.push('\n');
    }
}

pub fn findings(report: &Report) -> String {
    let pages = report.workloads.par_iter().fold(Page::new, |mut page, verdict| {
        verdict.findings.iter().for_each(|placed| page.finding(verdict, placed));
        page
    });
    pages.map(|page| page.out).collect()
}

pub fn problems(problems: &[Problem]) -> String {
    let mut page = Page::new();
    // A chart has many templates, and one piece of advice for all of them.
    for same in problems.chunk_by(|a, b| a.message == b.message && a.excerpt.is_none() && b.excerpt.is_none()) {
        let Problem { level, message, file, .. } = &same[0];
        page.headline(*level, if *level == Level::Error { "error" } else { "notice" }, message);
        for (file, excerpt) in same.iter().filter_map(|problem| Some((problem.file.as_ref()?, &problem.excerpt))) {
            page.place(file, excerpt.as_ref(), "", *level);
        }
        if file.is_some() {
            page.out.push('\n');
        }
    }
    page.out
}

/// "2 errors and 1 warning", or "no findings".
pub fn tally(report: &Report) -> String {
    let part = |level: Level| {
        let number = report.at_level(level);
        (number > 0).then(|| paint(style_of(level), count(number, level.name())).to_string())
    };
    match (part(Level::Error), part(Level::Warning)) {
        (Some(errors), Some(warnings)) => format!("{errors} and {warnings}"),
        (Some(one), None) | (None, Some(one)) => one,
        (None, None) => paint(GOOD.bold(), "no findings").to_string(),
    }
}

/// "Checked 3 workloads: 1 error.", and the remarks.
pub fn summary(report: &Report, verb: &str) -> String {
    let judged = report.workloads.iter().filter(|verdict| !matches!(verdict.standing, Standing::Skipped(_))).count();
    format!("{verb} {}: {}.\n{}", count(judged, "workload"), tally(report), remarks(report))
}

/// What can be done about the findings, and what they leave out.
pub fn remarks(report: &Report) -> String {
    let mut skipped: Vec<&str> = Vec::new();
    for verdict in &report.workloads {
        if let Standing::Skipped(reason) = verdict.standing {
            skipped.push(reason);
        }
    }
    let mut out = String::new();
    let mut remark = |number: usize, text: String| {
        if number > 0 {
            let _ = writeln!(out, "  {text}");
        }
    };
    let refused = report.workloads.iter().filter(|verdict| verdict.refused).count();
    remark(refused, format!("The webhook would refuse to create {}.", count(refused, "workload")));
    // A cluster has no files to fix.
    let is_live = report.workloads.iter().all(|verdict| verdict.location.is_none());
    let fixable = report.count(|finding| if is_live { finding.repair.by_injection } else { finding.repair.by_fix });
    let means = if is_live { "Injection under a policy" } else { "`drainwell fix`" };
    remark(fixable, format!("{} repairs {fixable}.", paint(GOOD, means)));
    let opt_ins = report.findings().filter_map(|(_, placed)| placed.finding.repair.by_opting_in);
    let mut opt_ins: Vec<&str> = opt_ins.map(if is_live { OptIn::policy_field } else { OptIn::flag_value }).collect();
    let number = opt_ins.len();
    opt_ins.sort_unstable();
    opt_ins.dedup();
    let means = if is_live {
        format!("A policy with {}", opt_ins.join(" and "))
    } else {
        format!("`drainwell fix --inject {}`", opt_ins.join(","))
    };
    remark(number, format!("{} repairs {number}{}.", paint(GOOD, means), if fixable > 0 { " more" } else { "" }));
    remark(report.known, format!("The baseline hides {}.", count(report.known, "known finding")));
    skipped.sort_unstable();
    for same in skipped.chunk_by(|a, b| a == b) {
        remark(same.len(), format!("Not judged: {} ({}).", count(same.len(), "workload"), same[0]));
    }
    let unread = report.problems.iter().filter(|problem| problem.level == Level::Error).count();
    remark(unread, paint(BAD, format!("The result is incomplete: {} above.", count(unread, "failure"))).to_string());
    let passed_over = report.problems.len() - unread;
    remark(passed_over, format!("Some things were passed over: see the {} above.", count(passed_over, "notice")));
    if let Some((_, first)) = report.findings().next() {
        remark(1, paint(DIM, format!("To read about a rule: drainwell explain {}", first.finding.rule.id)).to_string());
    }
    out
}
