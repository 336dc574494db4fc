//! Joins a pod to its policies, Services, Ingresses and ConfigMaps, whether files, lists or watches feed it.

mod surroundings;

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use self::surroundings::Ingress;
pub use self::surroundings::{IndexedKind, IndexedObject, Service, ServicePort};
use super::environment::ConfigMapFacts;
use super::load_balancer::LoadBalancer;
use super::object::Labels;
use super::policy::{Policy, PolicyId, Unknowns};
use super::selector::{Anchor, Scope, Selector, SelectorSet};

pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Default)]
pub struct Index {
    cluster_policies: SelectorSet<Policy>,
    namespaces: HashMap<Box<str>, Namespace>,
}

#[derive(Debug, Default)]
struct Namespace {
    /// `None` until the Namespace object itself has been seen.
    labels: Option<Labels>,
    policies: SelectorSet<Policy>,
    services: SelectorSet<Service>,
    ingresses: HashMap<Box<str>, Ingress>,
    /// For each Service's name, a load balancer for every Ingress that routes to it.
    ingress_routes: HashMap<Box<str>, Vec<LoadBalancer>>,
    config_maps: HashMap<Box<str>, ConfigMapFacts>,
}

impl Index {
    /// Adds or replaces an object, and says whether anything that the engine reads has changed. `namespace` is
    /// not used for kinds that have none. An object that cannot be used is left out, and the error names its field.
    pub fn insert(
        &mut self,
        kind: IndexedKind,
        namespace: &str,
        object: &IndexedObject,
        unknowns: Unknowns,
    ) -> Result<bool, String> {
        let name = &*object.metadata.name;
        let inserted = match kind {
            IndexedKind::ShutdownPolicy | IndexedKind::ClusterShutdownPolicy => {
                let id = PolicyId::new(kind, namespace, name);
                Policy::parse(id, &object.spec, unknowns).map(|policy| self.insert_policy(policy))
            }
            IndexedKind::Service => Service::read(object).map(|service| match service {
                Some(service) => self.entry(namespace).insert_service(service),
                None => self.remove(kind, namespace, name),
            }),
            IndexedKind::Ingress => Ok(match Ingress::read(object) {
                Some(ingress) => self.entry(namespace).insert_ingress(name, ingress),
                None => self.remove(kind, namespace, name),
            }),
            IndexedKind::ConfigMap => {
                let facts = ConfigMapFacts::extract(object.data.iter().map(|(key, value)| (&**key, &**value)));
                let config_maps = &mut self.entry(namespace).config_maps;
                let old = config_maps.insert(name.into(), facts);
                Ok(old.as_ref() != config_maps.get(name))
            }
            IndexedKind::Namespace => {
                let mut labels = object.metadata.labels.clone();
                labels.insert(NAMESPACE_NAME_LABEL.into(), name.into());
                let slot = &mut self.entry(name).labels;
                let old = slot.replace(labels);
                Ok(old != *slot)
            }
        };
        inserted.inspect_err(|_| _ = self.remove(kind, namespace, name))
    }

    pub fn insert_policy(&mut self, policy: Policy) -> bool {
        let set = match &policy.id.namespace {
            Some(namespace) => &mut self.entry(namespace).policies,
            None => &mut self.cluster_policies,
        };
        if set.get(&policy.id.name).is_some_and(|old| **old == policy) {
            return false;
        }
        let policy = Arc::new(policy);
        let anchors = policy.pods.anchors(Scope::Pod).chain(policy.namespaces.anchors(Scope::Namespace));
        set.insert(&policy.id.name, Arc::clone(&policy), anchors);
        true
    }

    /// Says whether it was there.
    pub fn remove(&mut self, kind: IndexedKind, namespace: &str, name: &str) -> bool {
        let namespace = if kind == IndexedKind::Namespace { name } else { namespace };
        let removed = match (kind, self.namespaces.get_mut(namespace)) {
            (IndexedKind::ClusterShutdownPolicy, _) => self.cluster_policies.remove(name),
            (_, None) => false,
            (IndexedKind::ShutdownPolicy, Some(entry)) => entry.policies.remove(name),
            (IndexedKind::Service, Some(entry)) => entry.services.remove(name),
            (IndexedKind::Ingress, Some(entry)) => entry.remove_ingress(name),
            (IndexedKind::ConfigMap, Some(entry)) => entry.config_maps.remove(name).is_some(),
            (IndexedKind::Namespace, Some(entry)) => entry.labels.take().is_some(),
        };
        if self.namespaces.get(namespace).is_some_and(Namespace::is_empty) {
            self.namespaces.remove(namespace);
        }
        removed
    }

    /// The namespace and name of every object of a kind. The namespace is empty for kinds that have none.
    pub fn names(&self, kind: IndexedKind) -> Vec<(&str, &str)> {
        let mut names = Vec::new();
        if kind == IndexedKind::ClusterShutdownPolicy {
            names.extend(self.cluster_policies.names().map(|name| ("", name)));
        }
        for (namespace, entry) in &self.namespaces {
            let within = |name| (&**namespace, name);
            match kind {
                IndexedKind::ShutdownPolicy => names.extend(entry.policies.names().map(within)),
                IndexedKind::Service => names.extend(entry.services.names().map(within)),
                IndexedKind::Ingress => names.extend(entry.ingresses.keys().map(|name| within(name))),
                IndexedKind::ConfigMap => names.extend(entry.config_maps.keys().map(|name| within(name))),
                IndexedKind::Namespace => names.extend(entry.labels.as_ref().map(|_| ("", &**namespace))),
                IndexedKind::ClusterShutdownPolicy => break,
            }
        }
        names
    }

    pub fn has_policies(&self) -> bool {
        !self.cluster_policies.is_empty() || self.namespaces.values().any(|entry| !entry.policies.is_empty())
    }

    /// The policies that select a pod, the one that wins a field first.
    pub fn policies_for(&self, namespace: &str, labels: &Labels) -> Vec<&Policy> {
        let entry = self.namespaces.get(namespace);
        let mut selected: Vec<&Policy> = Vec::new();
        if let Some(entry) = entry {
            selected.extend(entry.policies.candidates(Anchor::of_labels(Scope::Pod, labels)).map(Arc::as_ref));
        }
        if !self.cluster_policies.is_empty() {
            let known = entry.and_then(|entry| entry.labels.as_ref());
            let by_name = || Cow::Owned(Labels::from([(NAMESPACE_NAME_LABEL.into(), namespace.into())]));
            let namespace_labels = known.map_or_else(by_name, Cow::Borrowed);
            // Of a namespace that we have not seen we know the name, and cannot say that it lacks a label.
            let covers = |policy: &&Policy| {
                (known.is_some() || policy.namespaces.keys().all(|key| key == NAMESPACE_NAME_LABEL))
                    && policy.namespaces.matches(&namespace_labels)
            };
            let anchors =
                Anchor::of_labels(Scope::Pod, labels).chain(Anchor::of_labels(Scope::Namespace, &namespace_labels));
            selected.extend(self.cluster_policies.candidates(anchors).map(Arc::as_ref).filter(covers));
        }
        selected.retain(|policy| policy.pods.matches(labels));
        selected.sort_unstable_by(|a, b| a.precedence().cmp(&b.precedence()));
        selected
    }

    /// Whether `selector` matches a namespace. One that we have not seen can be ruled out only by its name.
    pub fn may_select(&self, selector: &Selector, namespace: &str) -> bool {
        match self.namespaces.get(namespace).and_then(|entry| entry.labels.as_ref()) {
            Some(labels) => selector.matches(labels),
            None => selector.allows(NAMESPACE_NAME_LABEL, namespace),
        }
    }

    /// The Services that select a pod, by name.
    pub fn services_for(&self, namespace: &str, labels: &Labels) -> Vec<&Service> {
        let Some(entry) = self.namespaces.get(namespace) else { return Vec::new() };
        let candidates = entry.services.candidates(Anchor::of_labels(Scope::Pod, labels));
        let mut selected: Vec<&Service> =
            candidates.map(Arc::as_ref).filter(|service| service.selector.matches(labels)).collect();
        selected.sort_unstable_by_key(|service| &service.name);
        selected
    }

    pub fn service(&self, namespace: &str, name: &str) -> Option<&Service> {
        self.namespaces.get(namespace)?.services.get(name).map(Arc::as_ref)
    }

    /// The slowest load balancer that reaches pods through this Service.
    pub fn load_balancer_of(&self, namespace: &str, service: &Service) -> Option<LoadBalancer> {
        let routes = self.namespaces.get(namespace).and_then(|entry| entry.ingress_routes.get(&service.name));
        routes.into_iter().flatten().copied().chain(service.load_balancer).max()
    }

    pub fn config_map(&self, namespace: &str, name: &str) -> Option<&ConfigMapFacts> {
        self.namespaces.get(namespace)?.config_maps.get(name)
    }

    fn entry(&mut self, namespace: &str) -> &mut Namespace {
        self.namespaces.entry(namespace.into()).or_default()
    }
}

impl Namespace {
    fn insert_service(&mut self, service: Service) -> bool {
        if self.services.get(&service.name).is_some_and(|old| **old == service) {
            return false;
        }
        let service = Arc::new(service);
        self.services.insert(&service.name, Arc::clone(&service), service.selector.anchors(Scope::Pod));
        true
    }

    fn insert_ingress(&mut self, name: &str, ingress: Ingress) -> bool {
        if self.ingresses.get(name) == Some(&ingress) {
            return false;
        }
        self.remove_ingress(name);
        for service in &ingress.services {
            self.ingress_routes.entry(service.clone()).or_default().push(ingress.load_balancer);
        }
        self.ingresses.insert(name.into(), ingress);
        true
    }

    fn remove_ingress(&mut self, name: &str) -> bool {
        let Some(ingress) = self.ingresses.remove(name) else { return false };
        for service in &ingress.services {
            let Some(routes) = self.ingress_routes.get_mut(service) else { continue };
            if let Some(position) = routes.iter().position(|route| *route == ingress.load_balancer) {
                routes.swap_remove(position);
            }
            if routes.is_empty() {
                self.ingress_routes.remove(service);
            }
        }
        true
    }

    fn is_empty(&self) -> bool {
        self.labels.is_none()
            && self.policies.is_empty()
            && self.services.is_empty()
            && self.ingresses.is_empty()
            && self.config_maps.is_empty()
    }
}
