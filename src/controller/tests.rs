//! The controller's state, fed by hand.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use super::detector::Output;
use super::endpoints::tests::slice;
use super::events;
use super::incident::Incident;
use super::leader::Role;
use super::metrics::Metrics;
use super::objects::{Owner, Pod};
use super::state::State;
use super::status::Outcome;
use crate::api::status::PolicyStatus;
use crate::cluster::{Event, StoredPolicy};
use crate::engine::image::ImageConfig;
use crate::engine::index::{Index, IndexedKind};
use crate::engine::kind::Kind;
use crate::engine::policy::{Policy, PolicyId, Unknowns};

struct World {
    state: State,
    index: Index,
    now: Timestamp,
}

fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true}])
}

/// A serving pod with no pause, of the ReplicaSet `APP-1`.
fn pod(app: &str, number: usize) -> Value {
    let name = format!("{app}-1-{number}");
    json!({
        "metadata": {
            "namespace": "shop", "name": name, "uid": name, "labels": {"app": app},
            "ownerReferences": owned_by("apps/v1", "ReplicaSet", &format!("{app}-1")),
        },
        "spec": {"containers": [{"name": "app", "ports": [{"containerPort": 80}]}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "app", "state": {"running": {}}}]},
    })
}

/// Its container ended with 137 at the start of time.
fn killed(mut pod: Value) -> Value {
    let exit =
        json!({"exitCode": 137, "reason": "Error", "finishedAt": "1970-01-01T00:00:00Z", "containerID": "c://1"});
    pod["status"]["containerStatuses"][0]["state"] = json!({"terminated": exit});
    pod
}

fn deleted(mut pod: Value) -> Value {
    pod["metadata"]["deletionTimestamp"] = json!("1970-01-01T00:00:00Z");
    pod["metadata"]["deletionGracePeriodSeconds"] = json!(30);
    pod
}

impl World {
    fn new() -> Self {
        let coverage = super::Coverage { own_namespace: "drainwell-system".into(), ..Default::default() };
        let state = State::new(coverage, Metrics::register(&mut Registry::default()));
        Self { state, index: Index::default(), now: Timestamp::UNIX_EPOCH }
    }

    fn with_policy() -> Self {
        let mut world = Self::new();
        world.index.insert_policy(Policy::default());
        world.see_status("1", PolicyStatus::default());
        world
    }

    fn see_status(&mut self, version: &str, status: PolicyStatus) {
        let stored =
            StoredPolicy { uid: "1".into(), version: version.into(), generation: Some(3), status, problem: None };
        self.state.statuses.apply(PolicyId::default(), Some(stored));
    }

    fn send(&mut self, event: fn(Pod) -> Event<Pod>, pod: Value) {
        self.state.pod(event(serde_json::from_value(pod).unwrap()), &self.index, None, self.now);
    }

    fn relist(&mut self, pods: impl IntoIterator<Item = Value>) {
        self.state.pod(Event::Init, &self.index, None, self.now);
        pods.into_iter().for_each(|pod| self.send(Event::InitApply, pod));
        self.state.pod(Event::InitDone, &self.index, None, self.now);
    }

    fn replica_set(&mut self, event: fn(Owner) -> Event<Owner>, app: &str) {
        let owners = owned_by("apps/v1", "Deployment", app);
        let object = json!({"metadata": {"namespace": "shop", "uid": format!("{app}-1"), "ownerReferences": owners}});
        self.state.owner(Kind::ReplicaSet, event(serde_json::from_value(object).unwrap()), &self.index);
    }

    /// The kubelet's word that it began to stop the container 30 s before the start of time.
    fn killing(&mut self, uid: &str, message: &str) {
        let event = json!({
            "involvedObject": {"uid": uid, "fieldPath": "spec.containers{app}"},
            "lastTimestamp": "1969-12-31T23:59:30Z", "reason": "Killing", "message": message,
        });
        self.state.kubelet_event(Event::Apply(serde_json::from_value(event).unwrap()), self.now);
    }

    fn pass(&mut self, seconds: i64) {
        self.now += k8s_openapi::jiff::SignedDuration::from_secs(seconds);
        self.state.detector.tick(true, self.now);
    }

    fn incidents(&mut self) -> Vec<Incident> {
        let incident = |output| if let Output::Incident(incident) = output { Some(incident) } else { None };
        self.state.detector.outputs.drain(..).filter_map(incident).collect()
    }

    fn causes(&mut self) -> Vec<String> {
        self.incidents().iter().map(|kill| kill.note.split(':').next().unwrap().to_owned()).collect()
    }

    /// The status that is written now, if any is.
    fn status(&mut self) -> Option<PolicyStatus> {
        self.write_status(Outcome::Stored("2".into()))
    }

    fn write_status(&mut self, outcome: Outcome) -> Option<PolicyStatus> {
        let sums = &mut self.state.detector.pods.census.sums;
        self.state.statuses.mark_stale(sums.changed.drain());
        let write = self.state.statuses.due(&sums.policies, self.now, 1).pop()?;
        let status = write.status.clone();
        self.state.statuses.finished(write, outcome, self.now);
        Some(status)
    }
}

#[test]
fn a_kill_goes_to_the_deployment_whenever_its_replica_set_comes_and_goes() {
    let mut world = World::new();
    world.send(Event::Apply, pod("web", 0));
    world.replica_set(Event::Apply, "web");
    world.replica_set(Event::Delete, "web");
    let mut last = killed(deleted(pod("web", 0)));
    last["metadata"]["labels"]["changed"] = json!("late");
    world.send(Event::Delete, last);
    let [kill] = &world.incidents()[..] else { panic!("expected one incident") };
    assert_eq!((&*kill.workload.kind, &*kill.workload.name), ("Deployment", "web"));
    assert!(world.state.detector.pods.len() == 0 && !world.state.detector.pods.has_workload("web"));
}

#[test]
fn a_relist_repeats_no_kill_and_calls_no_vanished_pod_forced() {
    let mut world = World::new();
    world.relist([killed(deleted(pod("web", 0))), pod("web", 1)]);
    assert_eq!(world.incidents().len(), 1);
    world.relist([killed(deleted(pod("web", 0)))]);
    world.pass(60);
    assert!(world.incidents().is_empty());
    assert_eq!(world.state.detector.pods.len(), 1);
}

#[test]
fn a_kill_waits_for_the_evidence_of_a_busy_kubelet() {
    let mut world = World::new();
    (0..4).for_each(|number| world.send(Event::Apply, killed(pod("web", number))));
    world.pass(29);
    assert!(world.incidents().is_empty());

    world.killing("web-1-0", "Container app failed startup probe, will be restarted");
    let mut evicted = killed(pod("web", 1));
    evicted["status"]["reason"] = json!("Evicted");
    world.send(Event::Apply, evicted);
    world.killing("web-1-1", "Stopping container app");
    world.killing("web-1-2", "Container app definition changed, will be restarted");
    assert_eq!(world.causes(), ["probe-restart", "node-eviction", "grace-expired"]);
    world.pass(1);
    assert_eq!(world.causes(), ["unknown"]);
}

#[test]
fn an_eviction_does_not_explain_an_exit_that_was_waiting() {
    let mut world = World::new();
    let mut pod = killed(pod("web", 0));
    world.send(Event::Apply, pod.clone());
    world.pass(20);
    // With no container left to stop, the reason comes before the sandbox goes.
    pod["status"]["reason"] = json!("Evicted");
    world.send(Event::Apply, pod.clone());
    pod["status"]["conditions"] =
        json!([{"type": "PodReadyToStartContainers", "status": "False", "lastTransitionTime": "1970-01-01T00:00:20Z"}]);
    world.send(Event::Apply, pod);
    world.pass(10);
    assert_eq!(world.causes(), ["unknown"]);
}

#[test]
fn an_exit_that_comes_with_the_eviction_needs_no_event() {
    let mut world = World::new();
    world.send(Event::Apply, pod("web", 0));
    let mut evicted = killed(pod("web", 0));
    evicted["status"]["reason"] = json!("Evicted");
    world.send(Event::Apply, evicted.clone());
    world.send(Event::Delete, evicted);
    assert_eq!(world.causes(), ["node-eviction"]);
}

#[test]
fn an_exit_that_came_too_soon_for_the_kubelet_waits_only_if_it_has_a_probe() {
    let mut world = World::new();
    for (number, probe) in [(0, "readinessProbe"), (1, "livenessProbe"), (2, "startupProbe")] {
        let mut pod = killed(pod("web", number));
        pod["status"]["containerStatuses"][0]["state"]["terminated"]["startedAt"] = json!("1969-12-31T23:59:32Z");
        pod["spec"]["containers"][0][probe] = json!({"tcpSocket": {"port": 80}});
        world.send(Event::Apply, pod);
    }
    world.pass(3);
    let [kill] = &world.incidents()[..] else { panic!("expected one incident") };
    assert_eq!(&*kill.subject.name, "web-1-0");
    world.pass(27);
    assert_eq!(world.causes(), ["unknown"; 2]);
}

#[test]
fn an_announced_kill_waits_only_a_moment_for_the_pods_reason() {
    let mut world = World::new();
    for number in 0..2 {
        world.killing(&format!("web-1-{number}"), "Stopping container app");
        world.send(Event::Apply, killed(pod("web", number)));
    }
    world.pass(2);
    let mut late = killed(pod("web", 0));
    late["status"]["reason"] = json!("DeadlineExceeded");
    world.send(Event::Apply, late);
    world.pass(1);
    assert_eq!(world.causes(), ["deadline", "grace-expired"]);
}

#[test]
fn a_crash_loop_loses_no_kill_that_is_waiting_for_evidence() {
    let mut world = World::new();
    for run in 1..=3 {
        let mut pod = killed(pod("web", 0));
        pod["status"]["containerStatuses"][0]["state"]["terminated"]["containerID"] = json!(format!("c://{run}"));
        world.send(Event::Apply, pod);
        world.pass(1);
    }
    world.pass(27);
    assert_eq!(world.causes(), ["unknown"]);
    world.send(Event::Delete, pod("web", 0));
    assert_eq!(world.causes().iter().filter(|cause| *cause == "unknown").count(), 2);
}

#[test]
fn pods_that_were_read_before_their_config_map_are_judged_again() {
    let mut world = World::with_policy();
    let mut pod = pod("web", 0);
    let container = &mut pod["spec"]["containers"][0];
    container["command"] = json!(["gunicorn", "wsgi"]);
    container["envFrom"] = json!([{"configMapRef": {"name": "web"}}]);
    container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": 5}}});
    world.relist([pod.clone()]);
    assert_eq!(world.status().unwrap().restart_needed_pods, Some(1));

    let settings = json!({"metadata": {"name": "web"}, "data": {"GUNICORN_CMD_ARGS": "--graceful-timeout 10"}});
    let settings = serde_json::from_str(&settings.to_string()).unwrap();
    world.index.insert(IndexedKind::ConfigMap, "shop", &settings, Unknowns::Skip).unwrap();
    world.state.detector.pods.outdate_all();
    world.relist([pod]);
    world.pass(1);
    assert_eq!(world.status().unwrap().restart_needed_pods, Some(0));
}

#[test]
fn a_hook_is_timed_by_when_it_failed_and_not_by_when_that_was_heard() {
    for (failed_at, reports) in [("1970-01-01T00:00:00Z", 1), ("1970-01-01T00:00:04Z", 0)] {
        let mut world = World::with_policy();
        let service = json!({"metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}}});
        let service = serde_json::from_str(&service.to_string()).unwrap();
        world.index.insert(IndexedKind::Service, "shop", &service, Unknowns::Skip).unwrap();
        let mut pod = pod("web", 0);
        pod["spec"]["containers"][0]["lifecycle"] = json!({"preStop": {"exec": {"command": ["sleep", "5"]}}});
        world.state.slice(Event::Following(true), world.now);
        world.state.slice(Event::Apply(slice("one", "web", &["web-1-0", "other"])), world.now);
        pod = deleted(pod);
        pod["metadata"]["deletionTimestamp"] = json!("1970-01-01T00:00:30Z");
        world.send(Event::Apply, pod.clone());
        world.pass(1);
        world.state.slice(Event::Apply(slice("one", "web", &["other"])), world.now);
        pod["status"].take();
        world.send(Event::Delete, pod);
        world.pass(20);
        let event = json!({
            "involvedObject": {"uid": "web-1-0", "fieldPath": "spec.containers{app}"},
            "lastTimestamp": failed_at, "reason": "FailedPreStopHook",
        });
        world.state.kubelet_event(Event::Apply(serde_json::from_value(event).unwrap()), world.now);
        let reasons: Vec<_> = world.incidents().iter().map(|incident| incident.reason.name()).collect();
        assert_eq!(reasons, vec!["StoppedWhileRouted"; reports]);
    }
}

#[test]
fn a_static_pod_goes_by_the_kubelets_name_for_it() {
    let mut world = World::new();
    let mut mirror = pod("etcd", 0);
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "5f3a9c"});
    world.killing("5f3a9c", "Container app failed liveness probe, will be restarted");
    world.send(Event::Apply, killed(mirror.clone()));
    world.send(Event::Delete, mirror);
    let [kill] = &world.incidents()[..] else { panic!("expected one incident") };
    assert!(kill.note.starts_with("probe-restart") && &*kill.subject.uid == "5f3a9c", "{kill:?}");
}

#[test]
fn status_follows_the_pods_and_is_written_only_when_it_changes() {
    let mut world = World::with_policy();
    for app in 0..12 {
        world.replica_set(Event::Apply, &format!("app{app}"));
        (0..=app).for_each(|number| world.send(Event::Apply, pod(&format!("app{app}"), number)));
    }
    let status = world.status().unwrap();
    assert_eq!(
        (status.observed_generation, status.selected_pods, status.restart_needed_pods),
        (Some(3), Some(78), Some(78))
    );
    let worst = status.worst_workloads.unwrap();
    assert_eq!((worst.len(), &*worst[0].name, worst[0].restart_needed_pods), (10, "app11", 12));

    world.pass(60);
    world.send(Event::Delete, killed(deleted(pod("app11", 0))));
    world.send(Event::Apply, pod("app11", 99));
    assert_eq!(world.status(), None);

    let kill = world.incidents().remove(0);
    world.state.statuses.count(&kill);
    let status = world.status().unwrap();
    assert_eq!((status.kills, &*status.last_kill.unwrap().pod), (Some(1), "shop/app11-1-0"));

    world.relist([]);
    let status = world.status().unwrap();
    assert_eq!((status.selected_pods, status.kills), (Some(0), Some(1)));
    let conditions: Vec<_> =
        status.conditions.iter().flatten().map(|it| (&*it.status, it.last_transition_time.0.as_second())).collect();
    assert_eq!(conditions, [("True", 0), ("True", 60)]);
}

fn kill_under_the_policy() -> Incident {
    Incident { policies: vec![PolicyId::default()], ..Incident::example("shop", "web") }
}

#[test]
fn a_kill_is_counted_once_whatever_became_of_a_write_that_failed() {
    // The watch shows our own write, no write, or another leader's kill.
    for (outcome, stored, total) in [(Outcome::Unknown, 1, 1), (Outcome::Unknown, 0, 1), (Outcome::Outdated, 1, 2)] {
        let mut world = World::with_policy();
        world.state.statuses.count(&kill_under_the_policy());
        world.write_status(outcome).unwrap();
        world.see_status("2", PolicyStatus { kills: Some(stored), ..PolicyStatus::default() });
        assert_eq!(world.status().unwrap().kills, Some(total));
    }
}

#[test]
fn a_deposed_leader_leaves_to_the_next_only_the_kills_whose_events_it_could_not_write() {
    for (outcome, kills) in [(events::Outcome::Failed, 0), (events::Outcome::Written, 1)] {
        let World { state, now, .. } = &mut World::with_policy();
        state.set_role(Role::Leader, *now);
        state.outbox.push(kill_under_the_policy(), *now);
        let write = state.outbox.next(*now).unwrap();
        state.outbox.finished(write, outcome, *now);
        state.route(*now);
        state.set_role(Role::Follower, *now);
        assert_eq!(state.statuses.due(&Default::default(), *now, 1)[0].status.kills, Some(kills));
    }
}

#[test]
fn a_workload_is_told_once_and_our_own_pods_never() {
    let mut world = World::with_policy();
    world.replica_set(Event::Apply, "web");
    let mut own = pod("drainwell", 0);
    own["metadata"]["namespace"] = json!("drainwell-system");
    own["metadata"]["labels"] = json!({"app.kubernetes.io/name": "drainwell"});
    world.relist([pod("web", 0), pod("web", 1), own]);
    let mut reports = Vec::new();
    for number in 2..10 {
        reports.extend(world.state.detector.pods.census.sums.take_reports(world.now, 100));
        world.send(Event::Apply, pod("web", number));
        world.pass(1);
    }
    let [report] = &reports[..] else { panic!("{reports:?}") };
    assert_eq!((report.reason.name(), &*report.subject.kind), ("RestartNeeded", "Deployment"));
    assert!(report.note.contains("preStop 5s on app"), "{}", report.note);
}

#[test]
fn what_only_an_image_reveals_is_a_violation_and_no_reason_to_restart() {
    let mut world = World::with_policy();
    let injected = |number| {
        let mut pod = pod("web", number);
        pod["spec"]["terminationGracePeriodSeconds"] = json!(35);
        pod["spec"]["containers"][0] =
            json!({"name": "app", "image": "web:1", "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}});
        serde_json::from_value::<Pod>(pod).unwrap()
    };
    (0..3).for_each(|number| world.state.pod(Event::Apply(injected(number)), &world.index, Some(&|_| None), world.now));
    assert_eq!(world.status().unwrap().compliant_pods, Some(3));
    assert!(world.state.detector.pods.outdated(&|_| None).is_empty());

    let entrypoint = ["gunicorn", "--graceful-timeout=60", "app:app"].map(String::from).to_vec();
    let config = Arc::new(ImageConfig { entrypoint, ..ImageConfig::default() });
    let lookup = |_: &str| Some(config.clone());
    let pods = &mut world.state.detector.pods;
    let [(_, alike)] = &pods.outdated(&lookup)[..] else { panic!("one pod should stand for all three") };
    pods.learn(alike, &injected(0).split().0, &world.index, &lookup);
    assert!(pods.outdated(&lookup).is_empty());
    assert_eq!(pods.census.sums.pods_by_broken_rule["grace-too-short"], 3);
    let status = world.status().unwrap();
    assert_eq!((status.violating_pods, status.restart_needed_pods), (Some(3), Some(0)));
}
