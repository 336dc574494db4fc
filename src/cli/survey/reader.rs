//! Makes a survey's lists, all at once, and names those that failed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::{join, join_all, join3};
use indicatif::{ProgressBar, ProgressFinish};
use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Pods, REVISION_LABELS, Reach, Scope, Survey};
use crate::api::GROUP;
use crate::api::annotations::INJECTED;
use crate::cluster::Collection;
use crate::engine::index::{Index, IndexedKind, IndexedObject};
use crate::engine::kind::Kind;
use crate::engine::object::Object;
use crate::engine::policy::{Policy, Unknowns};
use crate::engine::review::Services;
use crate::report::Problem;

pub struct Reader<'a> {
    client: Client,
    within: Option<&'a str>,
    previewed: &'a [Policy],
    progress: ProgressBar,
    failures: RefCell<Vec<(&'static str, kube::Error)>>,
    problems: RefCell<Vec<Problem>>,
}

impl<'a> Reader<'a> {
    /// `within` is the namespace to keep to. Progress shows on a terminal until the reader is dropped.
    pub fn new(client: Client, within: Option<&'a str>, previewed: &'a [Policy]) -> Self {
        let progress =
            ProgressBar::new_spinner().with_message("Reading the cluster").with_finish(ProgressFinish::AndClear);
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(100));
        }
        Self { client, within, previewed, progress, failures: RefCell::default(), problems: RefCell::default() }
    }

    pub async fn survey(&self, scope: Scope<'_>, namespace: &str) -> Result<Survey> {
        let kinds: Vec<Kind> = match scope {
            Scope::Workload(kind, _) => vec![kind],
            _ => Kind::ALL.into_iter().filter(|kind| *kind != Kind::Pod).collect(),
        };
        let workloads = join_all(kinds.iter().map(|kind| self.workloads(*kind, scope)));
        let ((index, reach), workloads, (pods, kills)) =
            join3(self.surroundings(), workloads, join(self.pods(), self.kills(scope))).await;

        let mut failures = self.failures.take();
        failures.sort_by_key(|(resource, _)| *resource);
        let failure_of = |resource: &str| Some(&failures.iter().find(|(failed, _)| *failed == resource)?.1);
        let workloads: Vec<Object> = workloads.into_iter().flatten().collect();
        let saw_nothing = workloads.is_empty() && (pods.is_empty() || kinds.len() == 1);
        let mut expected = kinds.iter().filter(|kind| saw_nothing && (**kind != Kind::Rollout || kinds.len() == 1));
        if let Some(error) = expected.find_map(|kind| failure_of(Collection::of_workloads(*kind).resource)) {
            bail!("{}", reason(error));
        }
        let knows_restarts =
            ["pods", "shutdownpolicies", "clustershutdownpolicies"].iter().all(|needed| failure_of(needed).is_none());
        let services = if failure_of("services").is_some() { Services::MayFollow } else { Services::Complete };
        let mut problems = self.problems.take();
        problems.extend(self.name_failures(&failures, &index, &reach));
        if reach.is_nowhere() && index.has_policies() {
            problems
                .push(Problem::warning("the cluster has policies but not drainwell's webhook, so nothing is injected"));
        }
        let namespace = namespace.into();
        Ok(Survey { namespace, index, services, reach, workloads, pods, knows_restarts, kills, problems })
    }

    fn name_failures(&self, failures: &[(&'static str, kube::Error)], index: &Index, reach: &Reach) -> Vec<Problem> {
        let has_cluster_policies = !index.names(IndexedKind::ClusterShutdownPolicy).is_empty()
            || self.previewed.iter().any(Policy::is_cluster_wide);
        let mut problems = Vec::new();
        for (resource, error) in failures {
            let consequence = match *resource {
                "namespaces" if reach.asks_for_labels() => {
                    "drainwell's webhook is taken to cover every one, and policies that select them by label none"
                }
                "namespaces" if has_cluster_policies => "policies that select namespaces by label are not applied",
                "namespaces" => continue,
                "mutatingwebhookconfigurations" => "drainwell's webhook is taken to be installed",
                "services" => "only declared ports show which pods take traffic",
                "ingresses" => "the longer pause for a cloud load balancer may be missed",
                "configmaps" => "timeouts that are set there are unknown",
                "shutdownpolicies" | "clustershutdownpolicies" => "they are not taken into account",
                "pods" => "ownerless pods are left out, and which workloads need a restart is unknown",
                "events" => "recent kills are unknown",
                _ => "only their running pods can be judged",
            };
            problems.push(match error {
                kube::Error::Api(status) if status.code == 403 => {
                    Problem::warning(format!("not allowed to list {resource}, so {consequence}"))
                }
                _ => Problem::error(format!("cannot list {resource}, so {consequence}: {}", reason(error))),
            });
        }
        problems
    }

    /// Says whether the list is complete. A kind that the cluster does not have is an empty list.
    async fn list<T: DeserializeOwned>(&self, collection: Collection, mut each: impl FnMut(T)) -> bool {
        let resource = collection.resource;
        let listed = collection.list(&self.client, |item| {
            self.progress.inc(1);
            if self.progress.position().is_multiple_of(100) {
                self.progress.set_message(format!("Reading {resource}: {} objects so far", self.progress.position()));
            }
            match item.parse() {
                Ok(object) => each(object),
                Err(error) => {
                    let name = item.parse::<Value>().unwrap_or_default()["metadata"]["name"].take();
                    self.problems
                        .borrow_mut()
                        .push(Problem::warning(format!("cannot read {name} of {resource}: {error}")));
                }
            }
        });
        let is_custom = collection.api_version.starts_with(GROUP) || resource == "rollouts";
        match listed.await {
            Ok(_) => true,
            Err(kube::Error::Api(status)) if status.code == 404 && is_custom => true,
            // A 403 comes before a 404, so it does not show that there is anything to miss.
            Err(kube::Error::Api(status)) if status.code == 403 && is_custom && self.lacks(&collection).await => true,
            Err(error) => {
                self.failures.borrow_mut().push((resource, error));
                false
            }
        }
    }

    async fn lacks(&self, collection: &Collection) -> bool {
        let discovered = self.client.list_api_group_resources(&collection.api_version).await;
        match discovered {
            Ok(group) => group.resources.iter().all(|resource| resource.name != collection.resource),
            Err(error) => matches!(error, kube::Error::Api(status) if status.code == 404),
        }
    }

    async fn surroundings(&self) -> (Index, Reach) {
        let index = RefCell::new(Index::default());
        let lists = IndexedKind::ALL.map(|kind| {
            let collection = match (Collection::of_indexed(kind), self.within) {
                (all, Some(name)) if kind == IndexedKind::Namespace => all.matching(&format!("metadata.name={name}")),
                (all, within) => all.within(within.filter(|_| kind.is_namespaced())),
            };
            let index = &index;
            self.list(collection, move |object: IndexedObject| {
                let metadata = &object.metadata;
                if let Err(reason) = index.borrow_mut().insert(kind, &metadata.namespace, &object, Unknowns::Skip) {
                    let message = format!("{kind:?} {} is not in force: {reason}", metadata.name);
                    self.problems.borrow_mut().push(Problem::warning(message));
                }
            })
        });
        join_all(lists).await;
        let index = index.into_inner();
        let has_policies = index.has_policies() || !self.previewed.is_empty();
        (index, if has_policies { self.reach().await } else { Reach::everywhere() })
    }

    /// Policies outlive an uninstall.
    async fn reach(&self) -> Reach {
        let mut configurations = Vec::new();
        let is_known = self.list(Collection::of_mutators(), |configuration| configurations.push(configuration)).await;
        if is_known { Reach::of(configurations) } else { Reach::everywhere() }
    }

    async fn workloads(&self, kind: Kind, scope: Scope<'_>) -> Vec<Object> {
        let mut collection = Collection::of_workloads(kind).within(self.within);
        if let Scope::Workload(_, name) = scope {
            collection = collection.matching(&format!("metadata.name={name}"));
        } else if kind == Kind::ReplicaSet {
            // Old revisions outnumber everything else, and their owner is judged in their place.
            collection.label_selector = Some(REVISION_LABELS.map(|(label, _)| format!("!{label}")).join(","));
        }
        let api_version = collection.api_version.clone();
        let mut objects = Vec::new();
        let typed = |object| Object { api_version: api_version.as_str().into(), kind: kind.name().into(), ..object };
        self.list(collection, |object| objects.push(typed(object))).await;
        objects
    }

    async fn pods(&self) -> Vec<Pods> {
        let running = Collection::of_workloads(Kind::Pod)
            .within(self.within)
            .matching("status.phase!=Succeeded,status.phase!=Failed");
        let (mut groups, mut places) = (Vec::<Pods>::new(), HashMap::<_, usize>::new());
        let add = |pod: Object| {
            let metadata = &pod.metadata;
            let origin = (
                metadata.owner().map_or(&metadata.uid, |owner| &owner.uid).clone(),
                metadata.labels.get("controller-revision-hash").cloned(),
                metadata.annotation(INJECTED).map(str::to_owned),
                // A node owns all of its mirror pods.
                pod.spec.containers.iter().map(|container| container.image.clone()).collect::<Vec<_>>(),
            );
            match places.entry(origin) {
                _ if metadata.deletion_timestamp.is_some() => {}
                Entry::Occupied(place) => groups[*place.get()].count += 1,
                Entry::Vacant(place) => {
                    place.insert(groups.len());
                    groups.push(Pods {
                        example: Object { api_version: "v1".into(), kind: "Pod".into(), ..pod },
                        count: 1,
                    });
                }
            }
        };
        self.list(running, add).await;
        groups
    }

    async fn kills(&self, scope: Scope<'_>) -> Option<Vec<Value>> {
        let Scope::Workload(kind, name) = scope else { return None };
        let about = format!("reason=SIGKILLed,involvedObject.kind={},involvedObject.name={name}", kind.name());
        let mut events = Vec::new();
        let collection = Collection::new("v1", "events").within(self.within).matching(&about);
        self.list(collection, |event| events.push(event)).await.then_some(events)
    }
}

fn reason(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        _ => anyhow::Chain::new(error).last().map_or_default(ToString::to_string),
    }
}
