//! Which pods each Service sends traffic to, over all of its slices and both IP families.

use std::sync::Arc;

use foldhash::HashMap;

use super::objects::{EndpointSlice, ObjectRef, Uid};

#[derive(Debug, PartialEq)]
pub enum Change {
    /// A slice has marked the pod as terminating.
    Terminating {
        pod: Uid,
    },
    /// The last Service that routed to the pod has stopped doing so.
    Unrouted {
        pod: Uid,
        service: Arc<ObjectRef>,
    },
    /// These pods were the Service's last ready endpoints. kube-proxy falls back on one that is still serving.
    NoneReady {
        service: Arc<ObjectRef>,
        pods: Vec<Uid>,
        still_serving: bool,
    },
    ReadyAgain {
        service: Uid,
    },
}

struct Slice {
    service: Arc<ObjectRef>,
    headless: bool,
    /// Endpoints that are ready or terminating, ordered by pod.
    endpoints: Box<[Endpoint]>,
    listing: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Endpoint {
    /// A hand-made slice may name no pod.
    pod: Option<Uid>,
    ready: bool,
    serving: bool,
    terminating: bool,
}

impl Slice {
    fn ready(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().filter(|endpoint| endpoint.ready)
    }

    fn routed_pods(&self) -> impl Iterator<Item = &Uid> {
        self.ready().filter(|_| !self.headless).filter_map(|endpoint| endpoint.pod.as_ref())
    }

    fn shows_terminating(&self, pod: &Option<Uid>) -> bool {
        let found = self.endpoints.binary_search_by(|endpoint| endpoint.pod.cmp(pod));
        found.is_ok_and(|at| self.endpoints[at].terminating)
    }
}

#[derive(Default)]
struct Service {
    slices: usize,
    ready: usize,
}

#[derive(Default)]
pub struct Endpoints {
    slices: HashMap<Uid, Slice>,
    services: HashMap<Uid, Service>,
    /// In how many slices a pod is ready.
    routes: HashMap<Uid, u32>,
    listing: u32,
}

impl Endpoints {
    pub fn apply(&mut self, slice: EndpointSlice) -> Vec<Change> {
        let Some(service) = slice.service() else { return self.remove(&slice.metadata.uid) };
        let headless = slice.is_headless();
        let mut endpoints: Box<[Endpoint]> = (slice.endpoints.into_iter())
            .map(|endpoint| Endpoint {
                ready: endpoint.conditions.ready.unwrap_or(true),
                serving: endpoint.conditions.serving.or(endpoint.conditions.ready).unwrap_or(true),
                terminating: endpoint.conditions.terminating.unwrap_or(false),
                pod: endpoint.target_ref.map(|target| self.shared(target.uid)),
            })
            .filter(|endpoint| endpoint.ready || endpoint.terminating)
            .collect();
        endpoints.sort_unstable();
        let kept = Slice { service: Arc::new(service), headless, endpoints, listing: self.listing };
        self.replace(&slice.metadata.uid, Some(kept))
    }

    pub fn remove(&mut self, slice: &Uid) -> Vec<Change> {
        self.replace(slice, None)
    }

    pub fn begin_listing(&mut self) {
        self.listing = self.listing.wrapping_add(1);
    }

    pub fn end_listing(&mut self) {
        let stale = self.slices.iter().filter(|(_, slice)| slice.listing != self.listing);
        for uid in stale.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
            self.remove(&uid);
        }
    }

    pub fn routes_to(&self, pod: &Uid) -> bool {
        self.routes.contains_key(pod)
    }

    pub fn has_service(&self, service: &Uid) -> bool {
        self.services.contains_key(service)
    }

    fn shared(&self, pod: Uid) -> Uid {
        self.routes.get_key_value(&pod).map_or(pod, |(known, _)| known.clone())
    }

    /// Adds the new slice before it takes away the old, so what both hold never counts as lost.
    fn replace(&mut self, uid: &Uid, new: Option<Slice>) -> Vec<Change> {
        let mut changes = Vec::new();
        let old = self.slices.remove(uid);
        if let Some(new) = new {
            for endpoint in new.endpoints.iter().filter(|endpoint| endpoint.terminating) {
                if !old.as_ref().is_some_and(|old| old.shows_terminating(&endpoint.pod)) {
                    changes.extend(endpoint.pod.clone().map(|pod| Change::Terminating { pod }));
                }
            }
            new.routed_pods().for_each(|pod| *self.routes.entry(pod.clone()).or_default() += 1);
            let service = self.services.entry(new.service.uid.clone()).or_default();
            let ready = new.ready().count();
            if service.ready == 0 && ready > 0 {
                changes.push(Change::ReadyAgain { service: new.service.uid.clone() });
            }
            service.slices += 1;
            service.ready += ready;
            self.slices.insert(uid.clone(), new);
        }
        let Some(old) = old else { return changes };
        for pod in old.routed_pods() {
            let Some(routes) = self.routes.get_mut(pod) else { continue };
            *routes -= 1;
            if *routes == 0 {
                self.routes.remove(pod);
                changes.push(Change::Unrouted { pod: pod.clone(), service: old.service.clone() });
            }
        }
        if let Some(service) = self.services.get_mut(&old.service.uid) {
            let ready = old.ready().count();
            service.slices -= 1;
            service.ready -= ready;
            if ready > 0 && service.ready == 0 {
                let pods = old.ready().filter_map(|endpoint| endpoint.pod.clone()).collect();
                let still_serving = self.slices.get(uid).is_some_and(|new| new.endpoints.iter().any(|it| it.serving));
                changes.push(Change::NoneReady { service: old.service.clone(), pods, still_serving });
            }
            if service.slices == 0 {
                self.services.remove(&old.service.uid);
            }
        }
        changes
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// `pods` are names; one that ends in `!` is terminating.
    pub fn slice(uid: &str, service: &str, pods: &[&str]) -> EndpointSlice {
        let endpoint = |pod: &&str| {
            let conditions = json!({"ready": !pod.ends_with('!'), "serving": true, "terminating": pod.ends_with('!')});
            json!({"conditions": conditions, "targetRef": {"uid": pod.trim_end_matches('!')}})
        };
        let owner = json!({"apiVersion": "v1", "kind": "Service", "name": service, "uid": service, "controller": true});
        serde_json::from_value(json!({
            "metadata": {"uid": uid, "namespace": "shop", "ownerReferences": [owner]},
            "endpoints": pods.iter().map(endpoint).collect::<Vec<_>>(),
        }))
        .unwrap()
    }

    fn words(changes: Vec<Change>) -> Vec<String> {
        let word = |change| match change {
            Change::Terminating { pod } => format!("{pod} terminating"),
            Change::Unrouted { pod, service } => format!("{pod} left {}", service.name),
            Change::NoneReady { service, pods, .. } => format!("{} lost {}", service.name, pods.join("+")),
            Change::ReadyAgain { service } => format!("{service} ready"),
        };
        changes.into_iter().map(word).collect()
    }

    #[test]
    fn a_pod_is_routed_until_every_family_and_service_drops_it() {
        let mut endpoints = Endpoints::default();
        for (uid, service) in [("v4", "web"), ("v6", "web"), ("other", "admin")] {
            endpoints.apply(slice(uid, service, &["a"]));
        }
        assert_eq!(words(endpoints.apply(slice("v4", "web", &["a!"]))), ["a terminating"]);
        assert_eq!(words(endpoints.apply(slice("v6", "web", &["a!"]))), ["a terminating", "web lost a"]);
        assert_eq!(words(endpoints.apply(slice("other", "admin", &[]))), ["a left admin", "admin lost a"]);
        assert_eq!(words(endpoints.apply(slice("v6", "web", &["b", "a!"]))), ["web ready"]);
    }

    #[test]
    fn a_service_is_ready_while_any_slice_is() {
        let mut endpoints = Endpoints::default();
        endpoints.apply(slice("one", "web", &["a"]));
        endpoints.apply(slice("two", "web", &["b"]));
        assert_eq!(words(endpoints.apply(slice("one", "web", &["a!"]))), ["a terminating", "a left web"]);
        assert_eq!(words(endpoints.apply(slice("two", "web", &["c", "b!"]))), ["b terminating", "b left web"]);
    }

    #[test]
    fn a_relist_forgets_slices_that_went_meanwhile() {
        let mut endpoints = Endpoints::default();
        endpoints.apply(slice("one", "web", &["a"]));
        endpoints.apply(slice("two", "admin", &["b"]));
        endpoints.begin_listing();
        endpoints.apply(slice("one", "web", &["a"]));
        endpoints.end_listing();
        assert!(endpoints.has_service(&"web".into()) && !endpoints.has_service(&"admin".into()));
        assert_eq!(endpoints.routes.len(), 1);
    }
}
