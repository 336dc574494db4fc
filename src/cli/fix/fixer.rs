//! Fixes one file: plans for each workload, edits the text, and works out what is left.

use std::ops::Range;

use json_patch::Patch;
use rayon::prelude::*;

use super::{Args, Extra};
use crate::cli::files::{Context, File, Parsed};
use crate::cli::images::Images;
use crate::cli::judge::{self, UNSELECTED};
use crate::engine::finding::Finding;
use crate::engine::object::Object;
use crate::engine::plan::Purpose;
use crate::engine::policy::Policy;
use crate::engine::workload::Workload;
use crate::manifest::edit::{self, Declined, Splice};
use crate::manifest::{Input, Source};
use crate::report::terminal::{ACCENT, GOOD, paint, safe};
use crate::report::{Placed, Problem, Standing, Verdict, diff};

pub struct Fixer<'a> {
    pub args: &'a Args,
    pub context: Context<'a>,
    pub images: &'a Images,
    /// `--ignore`, as a policy.
    pub ignoring: &'a Policy,
}

pub enum Output {
    None,
    Diff(String),
    Stream(Vec<u8>),
}

pub struct FileResult {
    pub output: Output,
    /// A line for each workload that changed.
    pub fixed: Vec<String>,
    pub left: Vec<Verdict>,
    pub problems: Vec<Problem>,
}

/// How much of a workload's plan is tried. Each time that its edit is declined, it steps back.
#[derive(Clone)]
enum Reach {
    Everything,
    /// Identical probes often share an anchor. That is no reason to go without the pause.
    WithoutOptIns(Declined),
    Nothing(Option<Declined>),
}

/// One workload's fix.
struct Attempt {
    verdict: Verdict,
    steps: Vec<String>,
    left: Vec<(Finding, Range<usize>)>,
    declined: Option<Declined>,
}

impl Fixer<'_> {
    pub fn file(&self, file: &File) -> FileResult {
        let source = file.source;
        let attempt_all = |reach: Reach| -> (Vec<_>, Vec<_>) {
            file.documents.par_iter().map(|parsed| self.document(source, parsed, &reach)).unzip()
        };
        let (mut attempts, splices) = attempt_all(Reach::Everything);
        let splices: Vec<Splice> = splices.into_iter().flatten().collect();
        let mut result = FileResult { output: Output::None, fixed: Vec::new(), left: Vec::new(), problems: Vec::new() };
        let edited = self.edit(file, &splices).unwrap_or_else(|problem| {
            result.problems.push(*problem);
            (attempts, _) = attempt_all(Reach::Nothing(None));
            None
        });
        result.output = match &edited {
            Some(edited) if self.args.diff => {
                let [old, new] = [source, edited].map(|it| [it.bom(), it.text()].concat());
                Output::Diff(diff::unified(&source.name, &old, &new))
            }
            _ if source.input == Input::Stdin && !self.args.diff => {
                Output::Stream(edited.as_ref().unwrap_or(source).bytes())
            }
            _ => Output::None,
        };

        // What is left is shown where it now stands.
        let written = edited.as_ref().filter(|_| !self.args.diff);
        let shift = edit::Shift::of(if written.is_some() { &splices } else { &[] });
        let excerpt = |span: Range<usize>| Some(written.unwrap_or(source).excerpt(shift.apply(span)));
        for Attempt { mut verdict, steps, left, declined } in attempts.into_iter().flatten() {
            let is_fixed = !steps.is_empty();
            if is_fixed {
                let (verb, name) = (if self.args.diff { "would fix" } else { "fixed" }, verdict.to_string());
                let (verb, name, file) = (paint(GOOD.bold(), verb), paint(ACCENT, safe(&name)), safe(&source.name));
                result.fixed.push(format!("{verb} {name} in {file}: {}\n", safe(&steps.join(", "))));
            }
            if let Some(Declined { offset, reason }) = declined {
                let problem = Problem::warning(format!(
                    "{verdict} was {} fixed: {reason}",
                    if is_fixed { "only partly" } else { "not" }
                ));
                result.problems.push(problem.in_file(&source.name, excerpt(offset..offset)));
            }
            verdict.findings =
                left.into_iter().map(|(finding, span)| Placed { finding, excerpt: excerpt(span) }).collect();
            result.left.push(verdict);
        }
        result
    }

    /// The edited source, already written if it should be. `None` if there is nothing to change.
    fn edit(&self, file: &File, splices: &[Splice]) -> Result<Option<Source>, Box<Problem>> {
        let source = file.source;
        let refusal = |reason: &str, offset: Option<usize>| {
            // The line may be one of a Secret.
            let excerpt = offset.map(|offset| source.excerpt(offset..offset).without_text());
            Box::new(Problem::error(format!("this file was not changed: {reason}")).in_file(&source.name, excerpt))
        };
        if splices.is_empty() {
            return Ok(None);
        }
        if file.is_broken {
            return Err(refusal("part of it could not be read", None));
        }
        if let Some(offset) = source.first_invalid() {
            return Err(refusal("it is not valid UTF-8, so bytes would be lost; save it as UTF-8", Some(offset)));
        }
        let edited = source.edited(splices).ok_or_else(|| refusal("two edits overlap", None))?;
        if let Some(path) = source.input.path().filter(|_| !self.args.diff) {
            source.replace(path, &edited).map_err(|error| refusal(&error.to_string(), None))?;
        }
        Ok(Some(edited))
    }

    fn document(&self, source: &Source, parsed: &Parsed, reach: &Reach) -> (Vec<Attempt>, Vec<Splice>) {
        let mut reaches = vec![reach.clone(); parsed.workloads.len()];
        loop {
            let plans = parsed.workloads.par_iter().zip(&reaches).map(|((entry, object), reach)| {
                let (mut attempt, patch) = self.plan(object, reach, |field| parsed.document.locate(entry, field))?;
                attempt.verdict.location = Some(parsed.location(source, entry));
                Some((attempt, patch))
            });
            let plans: Vec<_> = plans.collect();
            let patch_at = |place: usize| {
                let (_, patch) = plans[place].as_ref().filter(|(_, patch)| !patch.is_empty())?;
                Some((place, (&parsed.workloads[place].0, patch)))
            };
            let (places, patches): (Vec<_>, Vec<_>) = (0..plans.len()).filter_map(patch_at).unzip();
            let (splices, outcomes) = edit::apply(&parsed.document, &patches);
            if outcomes.iter().all(Result::is_ok) {
                return (plans.into_iter().flatten().map(|(attempt, _)| attempt).collect(), splices);
            }
            for (place, outcome) in places.into_iter().zip(outcomes) {
                match (outcome, &reaches[place]) {
                    (Ok(()), _) => {}
                    (Err(declined), Reach::Everything) => reaches[place] = Reach::WithoutOptIns(declined),
                    (Err(declined), _) => reaches[place] = Reach::Nothing(Some(declined)),
                }
            }
        }
    }

    fn plan(&self, object: &Object, reach: &Reach, locate: impl Fn(&str) -> Range<usize>) -> Option<(Attempt, Patch)> {
        let Context { index, services, .. } = self.context;
        let workload =
            Workload::read(object, self.context.namespace_of(object), index, &|image| self.images.get(image))?;
        let (mut review, is_selected) = judge::review(&workload, index, services);
        let standing = if is_selected { Standing::AsWritten } else { Standing::Skipped(UNSELECTED) };
        let verdict = Verdict::new(&workload, &review, &review.budget(), standing);
        let (declined, opts_in) = match reach.clone() {
            Reach::Everything => (None, true),
            Reach::WithoutOptIns(declined) => (Some(declined), false),
            Reach::Nothing(declined) => (declined, false),
        };
        let mut attempt = Attempt { verdict, steps: Vec::new(), left: Vec::new(), declined };
        if !is_selected {
            return Some((attempt, Patch::default()));
        }
        let settings = &mut review.settings;
        settings.inject.probes = opts_in && (settings.inject.probes || self.args.inject.contains(&Extra::Probes));
        settings.inject.exec_form =
            opts_in && (settings.inject.exec_form || self.args.inject.contains(&Extra::ExecForm));
        let tenants = settings.policies.iter().filter(|policy| settings.is_locked && !policy.is_cluster_wide()).count();
        settings.policies.insert(tenants, self.ignoring);

        let (mut left, patch) = if matches!(reach, Reach::Nothing(_)) {
            (review.findings(), Patch::default())
        } else {
            let plan = review.plan(Purpose::File);
            attempt.steps = plan.steps().collect();
            (review.findings_after(&plan), plan.patch(&review, &workload).operations())
        };
        review.mark_repairs(&mut left);
        for mut finding in left {
            // No advice to run what has just been tried.
            finding.repair.by_fix = false;
            finding.repair.by_injection &= !opts_in;
            finding.repair.by_opting_in.take_if(|_| !opts_in);
            let span = locate(&finding.field);
            attempt.left.push((finding, span));
        }
        Some((attempt, patch))
    }
}
