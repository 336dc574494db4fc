//! What the policies make of a running pod, by the same plan that the webhook carries out.

use std::sync::Arc;

use super::interner::Interner;
use super::objects::ObjectRef;
use crate::engine::finding::Level;
use crate::engine::index::{Index, Service};
use crate::engine::object::{Labels, is_drainwell};
use crate::engine::plan::Purpose;
use crate::engine::pod::PodFacts;
use crate::engine::policy::PolicyId;
use crate::engine::review::{Review, Services, Subject};
use crate::engine::routing::{Routing, app_containers};
use crate::engine::selector::Selector;

/// The pods that the API server calls the webhook for.
#[derive(Clone, Default)]
pub struct Coverage {
    /// drainwell's own pods are left out there.
    pub own_namespace: String,
    pub namespaces: Selector,
}

/// All that a pod's verdict depends on. The pods of one ReplicaSet have one between them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The top-level owner, or an ownerless pod itself.
    pub workload: Arc<ObjectRef>,
    pub owner: Option<Arc<ObjectRef>>,
    pub facts: Arc<PodFacts>,
    /// `None` unless images are looked up.
    pub images: Option<Box<ImageFacts>>,
    pub labels: PackedLabels,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageFacts {
    /// The pod as the webhook sees it, which reads no image.
    pub as_admitted: Arc<PodFacts>,
    pub unread: Box<[Box<str>]>,
}

/// Pods that differ in a value, as a StatefulSet's do, still share their keys. No label can hold a comma.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PackedLabels {
    keys: Arc<String>,
    values: Box<str>,
}

impl PackedLabels {
    pub fn pack(labels: &Labels, known_keys: &mut Interner<String>) -> Self {
        let keys = labels.keys().map(|key| &**key).collect::<Vec<_>>().join(",");
        let values = labels.values().map(|value| &**value).collect::<Vec<_>>().join(",");
        Self { keys: known_keys.intern(keys), values: values.into() }
    }

    fn unpack(&self) -> Labels {
        let pairs = self.keys.split_terminator(',').zip(self.values.split(','));
        pairs.map(|(key, value)| (key.into(), value.into())).collect()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub policies: Vec<PolicyId>,
    /// The note for `RestartNeeded`.
    pub restart: Option<String>,
    /// The note for `PolicyViolation`.
    pub violation: Option<String>,
    pub broken_rules: Vec<&'static str>,
    /// A Service selects it for more than its metrics.
    has_service: bool,
    /// Only these are named, so that most workloads can share a verdict.
    odd_services: Box<[(Box<str>, Oddity)]>,
    /// In a routed pod, the container that stops serving first and its pause, where that is known.
    pub shortest_pause: Option<(Box<str>, u32)>,
}

/// How a Service differs from one that spreads traffic over ready pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Oddity {
    pub is_for_metrics: bool,
    is_for_one_pod: bool,
    pub never_drains: bool,
}

impl Oddity {
    fn of(service: &Service, routing: &Routing) -> Self {
        let names_a_pod = |key| matches!(key, "statefulset.kubernetes.io/pod-name" | "apps.kubernetes.io/pod-index");
        Self {
            is_for_metrics: !routing.services.iter().any(|other| std::ptr::eq(*other, service)),
            is_for_one_pod: service.selector.keys().any(names_a_pod),
            never_drains: service.publishes_not_ready && !service.is_headless,
        }
    }
}

impl Verdict {
    /// `None` for a pod that no policy selects, or that admission leaves alone.
    pub fn of(shape: &Shape, index: &Index, coverage: &Coverage) -> Option<Self> {
        let (labels, pod) = (shape.labels.unpack(), &*shape.facts);
        let namespace = &*shape.workload.namespace;
        let is_own = namespace == coverage.own_namespace && is_drainwell(&labels);
        if is_own || !index.may_select(&coverage.namespaces, namespace) {
            return None;
        }
        let review_of =
            |pod| Review::new(Subject { namespace, labels: &labels, pod, workload: None }, index, Services::Complete);
        let review = review_of(pod).filter(|review| review.exemption().is_none())?;
        let informed = review.plan(Purpose::Admission);
        let as_admitted = shape.images.as_ref().and_then(|images| review_of(&images.as_admitted));
        let blind = as_admitted.map(|review| review.plan(Purpose::Admission));
        let plan = blind.as_ref().unwrap_or(&informed);
        // No restart brings an edit that only the image calls for, so the error that it would fix stands.
        let mut errors =
            if plan.is_empty() && !informed.is_empty() { review.findings() } else { review.findings_after(&informed) };
        errors.retain(|finding| finding.level == Level::Error);
        let mut broken_rules: Vec<_> = errors.iter().map(|finding| finding.rule.id).collect();
        broken_rules.sort_unstable();
        broken_rules.dedup();

        let how = match &*shape.workload.kind {
            "Deployment" | "StatefulSet" | "DaemonSet" => "kubectl rollout restart gives it to them",
            _ => "the pods that replace them will have it",
        };
        let pauses = app_containers(pod).filter(|container| review.routing.is_routed && !container.is_sidecar);
        // A container that is excused from the pause counts only where all are.
        let is_excused = |container| review.required_pause(container).is_none();
        let mut pauses: Vec<_> = pauses.collect();
        if !pauses.iter().copied().all(is_excused) {
            pauses.retain(|container| !is_excused(container));
        }
        let pauses = pauses
            .into_iter()
            .filter_map(|container| Some((&container.name, container.known_pause()?.try_into().ok()?)));
        let services = index.services_for(namespace, &labels).into_iter();
        let oddities = services.map(|service| (&service.name, Oddity::of(service, &review.routing)));
        let odd_services = oddities.filter(|(_, oddity)| *oddity != Oddity::default());
        let policies: Vec<_> = review.settings.policies.iter().map(|policy| policy.id.clone()).collect();
        Some(Self {
            restart: (!plan.is_empty()).then(|| {
                let steps = plan.steps().collect::<Vec<_>>().join(", ");
                let policies = policies.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                format!("Running pods lack what is injected under {policies}: {steps}. A pod cannot be changed; {how}.")
            }),
            violation: (!errors.is_empty()).then(|| {
                let each: Vec<_> = errors.iter().map(ToString::to_string).collect();
                format!("Running pods have errors that injection cannot fix. {}", each.join(" "))
            }),
            policies,
            broken_rules,
            has_service: !review.routing.services.is_empty(),
            odd_services: odd_services.map(|(name, oddity)| (name.clone(), oddity)).collect(),
            shortest_pause: pauses.min_by_key(|(_, pause)| *pause).map(|(name, pause)| (name.clone(), pause)),
        })
    }

    pub fn oddity_of(&self, service: &str) -> Oddity {
        self.odd_services.iter().find(|(name, _)| **name == *service).map_or_default(|(_, oddity)| *oddity)
    }

    /// Whether it is an outage when this Service loses its last endpoint. One pod's own Service does at each restart.
    pub fn is_served_by(&self, service: &str) -> bool {
        let oddity = self.oddity_of(service);
        self.has_service && !oddity.is_for_metrics && !oddity.is_for_one_pod
    }

    pub fn is_compliant(&self) -> bool {
        self.restart.is_none() && self.violation.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_come_back_as_they_were_packed() {
        for pairs in [&[][..], &[("a", "")], &[("a", ""), ("b", "1"), ("c", "")]] {
            let labels: Labels = pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            assert_eq!(PackedLabels::pack(&labels, &mut Interner::default()).unpack(), labels);
        }
    }
}
