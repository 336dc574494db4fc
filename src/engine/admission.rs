//! What admission does with an object: the patch, and whether its findings are refused or only said.

use super::finding::Finding;
use super::index::Index;
use super::kind::Kind;
use super::object::{Metadata, Object};
use super::plan::{Patch, Purpose};
use super::review::{Review, Services};
use super::rules::grace_too_short;
use super::strategy::Downtime;
use super::workload::{Workload, pod_labels};
use crate::api::annotations::IGNORE;

#[derive(Debug, Default)]
pub struct Decision {
    /// A policy selects the pod, and it is not exempt.
    pub is_covered: bool,
    /// Only ever for a Pod.
    pub patch: Option<Patch>,
    /// What remains after injection and is not refused.
    pub tolerated: Vec<Finding>,
    pub refused: Vec<Finding>,
    /// How to get the refused findings admitted anyway, as a sentence.
    pub way_around: String,
}

/// `old` is the stored object, on an update.
pub fn decide(object: &Object, old: Option<&Object>, namespace: &str, index: &Index) -> Decision {
    decide_covered(object, old, namespace, index).unwrap_or_default()
}

fn decide_covered(object: &Object, old: Option<&Object>, namespace: &str, index: &Index) -> Option<Decision> {
    let kind = Kind::of(&object.api_version, &object.kind)?;
    let metadata = &object.metadata;
    // Nobody reads what we say of an object that a controller makes, and refusing it would block a rollout.
    let is_judged = metadata.owner().is_none() && metadata.deletion_timestamp.is_none();
    let is_injected = kind == Kind::Pod && old.is_none();
    if !is_judged && !is_injected {
        return None;
    }
    // Most pods of a cluster may have no policy, and should not pay for having their scripts read.
    let policies = index.policies_for(namespace, &pod_labels(kind, object, kind.pod_of(object)?));
    if policies.is_empty() {
        return None;
    }
    let workload = Workload::read(object, namespace, index, &|_| None)?;
    let review = Review::under(policies, workload.subject(), index, Services::MayFollow);
    if review.exemption().is_some() {
        return None;
    }
    let plan = review.plan(Purpose::Admission);
    let mut decision = Decision { is_covered: true, ..Default::default() };
    if is_injected && !plan.is_empty() {
        decision.patch = Some(plan.patch(&review, &workload));
    }
    if !is_judged {
        return Some(decision);
    }

    let findings = review.findings_after(&plan);
    let may_refuse = findings.iter().any(|finding| finding.is_denied) && !replaces_what_is_gone(metadata, old);
    let stored = old.filter(|_| may_refuse).and_then(|old| stored_findings(old, &workload, index)).unwrap_or_default();
    let was_there = |finding: &Finding| {
        let covers = |old: &Finding| old.is_denied && old.shortfall >= finding.shortfall;
        stored.iter().any(|old| old.is_about_the_same(finding) && covers(old))
    };
    (decision.refused, decision.tolerated) =
        findings.into_iter().partition(|finding| may_refuse && finding.is_denied && !was_there(finding));
    if !decision.refused.is_empty() {
        decision.way_around = way_around(&review, &decision.refused, plan.pod.grace);
    }
    Some(decision)
}

/// A hook is deleted before it is created again, and a restore has nothing to fall back on.
fn replaces_what_is_gone(metadata: &Metadata, old: Option<&Object>) -> bool {
    const RESTORE: &str = "velero.io/restore-name";
    // Velero leaves its label on for good.
    let is_new = |restore| old.is_none_or(|old| old.metadata.labels.get(RESTORE) != Some(restore));
    ["helm.sh/hook", "argocd.argoproj.io/hook"].iter().any(|hook| metadata.annotation(hook).is_some())
        || metadata.labels.get(RESTORE).is_some_and(is_new)
}

fn stored_findings(old: &Object, new: &Workload, index: &Index) -> Option<Vec<Finding>> {
    let mut workload = Workload::read(old, new.namespace, index, &|_| None)?;
    // Judged at the new size, so that scaling alone never makes a new finding.
    let kind = workload.facts.kind;
    workload.facts.downtime = Downtime::of(kind, old, kind.pod_of(old)?, new.object.spec.replicas);
    let review = Review::new(workload.subject(), index, Services::MayFollow)?;
    Some(review.findings_after(&review.plan(Purpose::Admission)))
}

fn way_around(review: &Review, refused: &[Finding], planned_grace: u64) -> String {
    let mut ids: Vec<&str> = refused.iter().map(|finding| finding.rule.id).collect();
    ids.sort_unstable();
    ids.dedup();
    let settings = &review.settings;
    match settings.policies.iter().find(|policy| policy.allow_overrides.is_some()).filter(|_| settings.is_locked) {
        Some(lock) => format!(
            "The {} allows no overrides: to admit it anyway, its owner can set {} to Warn under spec.rules.",
            lock.id,
            ids.join(" and "),
        ),
        None => {
            let place = if review.kind() == Kind::Pod { "pod" } else { "pod template" };
            // Ignoring the rule also stops its fix.
            let loses_grace = ids.contains(&grace_too_short::RULE.id) && planned_grace > review.subject.pod.grace;
            let also = loses_grace.then(|| format!(", and set its terminationGracePeriodSeconds to {planned_grace}"));
            let (ids, also) = (ids.join(","), also.unwrap_or_default());
            format!("To admit it anyway, annotate the {place} with {IGNORE}: \"{ids}\"{also}.")
        }
    }
}
