//! The kubelet sends its events in turn, so on a busy node they come long after what they tell of.

use std::assert_matches;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::fault;
use crate::harness::reports::{self, deaf};
use crate::harness::{ClusterObject, Namespace, api, wait_until, webhook, workload};

/// The API server holds each such event until a call has timed out, and the kubelet's others queue behind it.
fn delay_events(namespace: &Namespace, reason: &str, seconds: u32) -> ClusterObject {
    let silent = webhook::serve(axum::Router::new().fallback(std::future::pending::<()>));
    let delay = json!({"metadata": {"name": namespace.name}, "webhooks": [{
        "name": "delay.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": silent, "failurePolicy": "Ignore", "timeoutSeconds": seconds,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["events"], "operations": ["CREATE"]}],
        "matchConditions": [{"name": "reason", "expression": format!("object.reason == '{reason}'")}],
    }]});
    ClusterObject::create(&api::path(None, "mutatingwebhookconfigurations"), &delay)
}

/// The seconds that each such event took to be stored. It gets its creation time after the mutating webhooks.
fn delays(namespace: &Namespace, reason: &str) -> Vec<i64> {
    let time = |stamp: &Value| stamp.as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    let events = api::list(&format!("/api/v1/namespaces/{}/events?fieldSelector=reason={reason}", namespace.name));
    events.iter().map(|event| time(&event["metadata"]["creationTimestamp"]) - time(&event["firstTimestamp"])).collect()
}

/// A pod spec whose script finds `/state/ran` in every run but its first.
fn restarting(script: &str) -> Value {
    let spec = workload::with_container(workload::script(script), "volumeMounts: [{name: state, mountPath: /state}]");
    workload::with(spec, "{terminationGracePeriodSeconds: 2, volumes: [{name: state, emptyDir: {}}]}")
}

#[test]
fn each_restart_gets_its_cause() {
    let _cluster = fault::exclusive();
    let namespace = Namespace::new("restarts");
    let _delay = delay_events(&namespace, "Killing", 12);
    let reported = |count| wait_until("a report", || reports::on(&namespace, "Pod").len() >= count);

    let own = restarting("test -e /state/ran && exec sleep 3600; touch /state/ran; sleep 3; exit 137");
    namespace.create("pods", &workload::pod("own-137", workload::with(own, "terminationGracePeriodSeconds: 30")));
    let probe = "livenessProbe: {exec: {command: [test, -e, /state/well]}, initialDelaySeconds: 5, \
                 periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}";
    let sick_once = restarting("test -e /state/ran && touch /state/well; touch /state/ran; exec sleep 3600");
    namespace.create("pods", &workload::pod("probed", workload::with_container(sick_once, probe)));
    namespace.create("pods", &workload::pod("updated", deaf(3)));
    namespace.ready_pod("updated");
    reported(2);
    namespace.kubectl(&["set", "image", "pod/updated", "app=localhost/absent"]).ok();
    reported(3);
    reports::catch_up();
    assert_eq!(
        reports::lines(&namespace, "Pod"),
        ["own-137 SIGKILLed unknown", "probed SIGKILLed probe-restart", "updated SIGKILLed grace-expired"]
    );
    assert_eq!(reports::counted_kills(&namespace), 3.0);
    assert_matches!(delays(&namespace, "Killing")[..], [(10..), (10..)]);
}

#[test]
fn a_hook_that_fails_at_once_leaves_its_pod_routed() {
    let _cluster = fault::exclusive();
    let namespace = Namespace::new("broken-hook");
    let _delay = delay_events(&namespace, "FailedPreStopHook", 6);
    // The image has no shell.
    let hook = "lifecycle: {preStop: {exec: {command: [sh, -c, sleep 5]}}}";
    namespace.apply(workload::service("web"));
    namespace.apply(workload::deployment("web", 2, workload::with_container(workload::server(), hook)));
    namespace.set_policy("default", "{inject: {preStop: false}}");

    // A kubelet that is slow to begin gives the pod a pause after all, and then the next pod is tried.
    let mut stopped = Vec::new();
    wait_until("a report", || {
        if delays(&namespace, "FailedPreStopHook").len() == stopped.len() {
            let pod = namespace.routed_pods("web", 2).remove(0);
            namespace.delete("pods", &pod);
            stopped.push(format!("{pod} StoppedWhileRouted"));
        }
        !reports::on(&namespace, "Pod").is_empty()
    });
    reports::catch_up();
    let mut lines = reports::lines(&namespace, "Pod");
    assert!(lines.iter().all(|line| stopped.contains(line)), "{lines:?}");
    lines.dedup();
    let told = reports::on(&namespace, "Pod");
    assert!(told.len() == lines.len() && told.iter().all(|it| reports::note(it).contains("hook failed")), "{told:?}");
    assert!(delays(&namespace, "FailedPreStopHook").iter().all(|&seconds| seconds >= 5));
}
