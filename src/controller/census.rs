//! Counts pods by policy and verdict. A pod that comes or goes changes a few sums, and a change to
//! the index has each distinct shape in its namespace judged again, not each pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::incident::{Incident, Reason};
use super::interner::Interner;
use super::objects::ObjectRef;
use super::verdict::{Coverage, Shape, Verdict};
use crate::engine::index::Index;
use crate::engine::policy::PolicyId;

/// Objects that are applied together arrive by separate watches, so a verdict must last before it is told.
const SETTLES: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub selected: u32,
    pub compliant: u32,
    pub restart_needed: u32,
    pub violating: u32,
}

impl Counts {
    fn add(&mut self, verdict: &Verdict, pods: i32) {
        let add = |count: &mut u32, applies: bool| *count = count.saturating_add_signed(if applies { pods } else { 0 });
        add(&mut self.selected, true);
        add(&mut self.compliant, verdict.is_compliant());
        add(&mut self.restart_needed, verdict.restart.is_some());
        add(&mut self.violating, verdict.violation.is_some());
    }
}

#[derive(Default)]
pub struct Tally {
    pub counts: Counts,
    /// Only the pods that are not compliant.
    pub offenders: HashMap<Arc<ObjectRef>, Counts>,
}

struct Group {
    pods: u32,
    /// Those that have neither finished nor been deleted.
    active: i32,
    verdict: Option<Arc<Verdict>>,
}

#[derive(Default)]
pub struct Census {
    coverage: Coverage,
    groups: HashMap<Arc<str>, HashMap<Arc<Shape>, Group>>,
    verdicts: Interner<Verdict>,
    pub sums: Sums,
}

type Fault = (Arc<ObjectRef>, Arc<Verdict>);

#[derive(Default)]
pub struct Sums {
    pub policies: HashMap<PolicyId, Tally>,
    /// Each pod once, however many policies select it.
    pub all: Counts,
    /// The policies whose tally has changed since the caller last emptied this.
    pub changed: HashSet<PolicyId>,
    pub pods_by_broken_rule: BTreeMap<&'static str, i64>,
    faults: HashMap<Fault, i32>,
    /// With the time at which each was first asked for.
    untold: HashMap<Fault, Option<Timestamp>>,
}

impl Census {
    pub fn new(coverage: Coverage) -> Self {
        Self { coverage, ..Self::default() }
    }

    /// Adds a pod that is not active, and returns the copy of its shape to keep.
    pub fn join(&mut self, shape: Shape, index: &Index) -> Arc<Shape> {
        let groups = self.groups.entry(shape.workload.namespace.clone()).or_default();
        let shape = groups.get_key_value(&shape).map_or_else(|| Arc::new(shape), |(known, _)| known.clone());
        let group = groups.entry(shape.clone()).or_insert_with(|| {
            let verdict = Verdict::of(&shape, index, &self.coverage);
            Group { pods: 0, active: 0, verdict: verdict.map(|verdict| self.verdicts.intern(verdict)) }
        });
        group.pods += 1;
        shape
    }

    /// Removes a pod that is not active.
    pub fn leave(&mut self, shape: &Shape) {
        let Some(groups) = self.groups.get_mut(&shape.workload.namespace) else { return };
        let Some(group) = groups.get_mut(shape) else { return };
        group.pods -= 1;
        if group.pods == 0 {
            groups.remove(shape);
        }
        if groups.is_empty() {
            self.groups.remove(&shape.workload.namespace);
        }
    }

    pub fn add_active(&mut self, shape: &Shape, pods: i32) {
        if let Some(group) = self.groups.get_mut(&shape.workload.namespace).and_then(|groups| groups.get_mut(shape)) {
            group.active += pods;
            self.sums.add(&shape.workload, group.verdict.as_ref(), pods);
        }
    }

    pub fn verdict(&self, shape: &Shape) -> Option<&Arc<Verdict>> {
        self.groups.get(&shape.workload.namespace)?.get(shape)?.verdict.as_ref()
    }

    pub fn shared_name(&self, namespace: &str) -> Arc<str> {
        self.groups.get_key_value(namespace).map_or_else(|| namespace.into(), |(name, _)| name.clone())
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(|namespace| &**namespace)
    }

    pub fn shapes_in(&self, namespace: &str) -> impl Iterator<Item = Arc<Shape>> {
        self.groups.get(namespace).into_iter().flat_map(HashMap::keys).cloned()
    }

    pub fn judge_again(&mut self, shape: &Shape, index: &Index) {
        let Some(group) = self.groups.get_mut(&shape.workload.namespace).and_then(|groups| groups.get_mut(shape))
        else {
            return;
        };
        let verdict = Verdict::of(shape, index, &self.coverage).map(|verdict| self.verdicts.intern(verdict));
        if verdict != group.verdict {
            self.sums.add(&shape.workload, verdict.as_ref(), group.active);
            self.sums.add(&shape.workload, group.verdict.as_ref(), -group.active);
            group.verdict = verdict;
        }
    }
}

impl Sums {
    fn add(&mut self, workload: &Arc<ObjectRef>, verdict: Option<&Arc<Verdict>>, pods: i32) {
        let Some(verdict) = verdict.filter(|_| pods != 0) else { return };
        self.all.add(verdict, pods);
        for policy in &verdict.policies {
            let tally = self.policies.entry(policy.clone()).or_default();
            tally.counts.add(verdict, pods);
            if !verdict.is_compliant() {
                let counts = tally.offenders.entry(workload.clone()).or_default();
                counts.add(verdict, pods);
                if counts.selected == 0 {
                    tally.offenders.remove(workload);
                }
            }
            if tally.counts.selected == 0 {
                self.policies.remove(policy);
            }
            self.changed.insert(policy.clone());
        }
        for rule in &verdict.broken_rules {
            *self.pods_by_broken_rule.entry(rule).or_default() += i64::from(pods);
        }
        if !verdict.is_compliant() {
            let fault = (workload.clone(), verdict.clone());
            let count = self.faults.entry(fault.clone()).or_default();
            *count += pods;
            if *count == 0 {
                self.faults.remove(&fault);
                self.untold.remove(&fault);
            } else if *count == pods {
                self.untold.insert(fault, None);
            }
        }
    }

    /// The reports that are due, at most `limit` workloads' worth. Each is handed out once for as long as it stands.
    pub fn take_reports(&mut self, now: Timestamp, limit: usize) -> Vec<Incident> {
        let due = self.untold.extract_if(|_, since| now.duration_since(*since.get_or_insert(now)) >= SETTLES);
        let mut reports = Vec::new();
        for ((workload, verdict), _) in due.take(limit) {
            let notes = [(Reason::RestartNeeded, &verdict.restart), (Reason::PolicyViolation, &verdict.violation)];
            reports.extend(notes.into_iter().filter_map(|(reason, note)| {
                Some(Incident {
                    reason,
                    subject: (*workload).clone(),
                    workload: workload.clone(),
                    container: None,
                    occurrence: note.clone()?,
                    likeness: String::new(),
                    at: now,
                    note: note.clone()?,
                    policies: Vec::new(),
                })
            }));
        }
        reports
    }
}
