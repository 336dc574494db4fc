//! The rows of an audit: which objects get one, and how each is judged.

use std::collections::HashMap;

use crate::cli::images::Images;
use crate::cli::judge;
use crate::cli::survey::{Owner, Pods, Reach};
use crate::engine::index::Index;
use crate::engine::kind::Kind;
use crate::engine::object::Object;
use crate::engine::review::{Exemption, Services};
use crate::engine::workload::Workload;
use crate::report::{Standing, Verdict};

pub struct Subject<'a> {
    /// The workload. Where it has no template that we could read, one pod of each sort that it has made.
    pub objects: Vec<&'a Object>,
    /// What those pods stand for. Their own names do not last.
    owner: Option<Owner<'a>>,
    pods: Vec<&'a Pods>,
}

/// Objects that no listed workload owns, and the other owners of pods, each with the pods that it has made.
pub fn gather<'a>(workloads: &'a [Object], pods: &'a [Pods]) -> Vec<Subject<'a>> {
    let with_template = workloads.iter().filter_map(|object| {
        let kind = Kind::of(&object.api_version, &object.kind).filter(|kind| kind.pod_of(object).is_some())?;
        Some((object, (&*object.metadata.namespace, Owner::of_kind(kind, &object.metadata.name))))
    });
    let (workloads, names): (Vec<&Object>, Vec<_>) = with_template.unzip();
    let listed: HashMap<_, usize> = names.into_iter().zip(0..).collect();
    let parent_of = |object: &'a Object| {
        listed.get(&(&*object.metadata.namespace, Owner::named_by(object.metadata.owner()?))).copied()
    };
    let alone = |object: &'a Object| Subject { objects: vec![object], owner: None, pods: Vec::new() };
    let mut subjects: Vec<Subject> = workloads.iter().copied().map(alone).collect();
    let mut unlisted: HashMap<_, usize> = HashMap::new();
    for group in pods {
        let name = group.owner().map(|owner| (&*group.example.metadata.namespace, owner));
        let place = match name {
            Some(name) if let Some(&owner) = listed.get(&name) => parent_of(workloads[owner]).unwrap_or(owner),
            Some(name) if let Some(&place) = unlisted.get(&name) => {
                subjects[place].objects.push(&group.example);
                place
            }
            _ => {
                unlisted.extend(name.map(|name| (name, subjects.len())));
                subjects.push(Subject { owner: group.owner(), ..alone(&group.example) });
                subjects.len() - 1
            }
        };
        subjects[place].pods.push(group);
    }
    subjects.retain(|subject| parent_of(subject.objects[0]).is_none());
    subjects
}

impl Subject<'_> {
    fn restart_obstacle(&self) -> Option<&'static str> {
        let Object { kind, spec, .. } = self.objects[0];
        let is_on_delete = spec.strategy.as_ref().is_some_and(|strategy| strategy.r#type == "OnDelete");
        match &**kind {
            "Deployment" if spec.paused == "true" => Some("it is paused"),
            "StatefulSet" | "DaemonSet" if is_on_delete => Some("under OnDelete, only deleting a pod replaces it"),
            "Deployment" | "StatefulSet" | "DaemonSet" => None,
            _ if self.owner.is_some_and(|owner| owner.group == "apps") => Some("only its pods could be read"),
            _ => Some("`kubectl rollout restart` does not take it"),
        }
    }
}

pub struct Auditor<'a> {
    pub index: &'a Index,
    pub services: Services,
    pub reach: &'a Reach,
    pub knows_restarts: bool,
    pub images: &'a Images,
    pub all_namespaces: bool,
}

impl Auditor<'_> {
    pub fn judge(&self, subject: &Subject) -> Option<Verdict> {
        let mut each: Vec<Verdict> = subject.objects.iter().filter_map(|object| self.judge_one(object)).collect();
        let is_injected = each.iter().any(|verdict| verdict.standing == Standing::AsAdmitted);
        each.sort_by_key(|verdict| (!matches!(verdict.standing, Standing::Skipped(_)), verdict.harm()));
        let mut worst = each.pop()?;
        for milder in each.into_iter().rev() {
            worst.add(milder.findings.into_iter().map(|placed| placed.finding).collect());
        }
        if let Some(Owner { group, kind, name }) = subject.owner {
            (worst.group, worst.kind, worst.name) = (group.into(), kind.into(), name.into());
        }
        let stale = subject.pods.iter().filter(|group| is_injected && group.are_stale(self.index));
        worst.stale_pods = Some(stale.map(|group| group.count).sum()).filter(|&pods| pods > 0 || self.knows_restarts);
        worst.restart_obstacle = subject.restart_obstacle();
        Some(worst)
    }

    fn judge_one(&self, object: &Object) -> Option<Verdict> {
        let namespace = &*object.metadata.namespace;
        let workload = Workload::read(object, namespace, self.index, &|image| self.images.get(image))?;
        let (review, is_selected) = judge::review(&workload, self.index, self.services);
        let standing = match review.exemption() {
            Some(exemption @ Exemption::OptedOut) => Standing::Skipped(exemption.reason()),
            Some(exemption @ Exemption::KubeSystem) if self.all_namespaces => Standing::Skipped(exemption.reason()),
            None if is_selected && self.reach.covers(&workload, self.index) => Standing::AsAdmitted,
            _ => Standing::AsWritten,
        };
        Some(judge::verdict(&workload, &review, self.index, standing))
    }
}
