//! The controller's reports stay exact, and its requests few, when things around it fail.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fault;
use crate::harness::reports::{self, deaf};
use crate::harness::{ClusterObject, Namespace, api, cluster, operator, wait_until, workload, yaml};

fn writes(result: &str) -> f64 {
    reports::metric("drainwell_event_writes_total", &[&format!("result=\"{result}\"")])
}

fn deaf_pods(namespace: &Namespace, app: &str, count: usize, grace: u32) -> Vec<Value> {
    namespace.create("deployments", &workload::deployment(app, count, deaf(grace)));
    namespace.ready_pods(app, count)
}

fn scale_to_zero(namespace: &Namespace, app: &str) {
    namespace.merge_patch("deployments", app, json!({"spec": {"replicas": 0}}));
}

#[track_caller]
fn assert_each_kill_has_one_event(namespace: &Namespace, pods: &[Value]) {
    let mut expected: Vec<_> = pods.iter().map(|pod| format!("{} SIGKILLed grace-expired", api::name(pod))).collect();
    expected.sort();
    wait_until("every kill to reach the Deployment", || reports::summed_kills(namespace) >= pods.len() as u64);
    reports::catch_up();
    assert_eq!(reports::lines(namespace, "Pod"), expected);
    assert_eq!(reports::summed_kills(namespace), pods.len() as u64);
}

#[test]
fn a_new_leader_reports_the_kills_that_it_saw_as_a_follower() {
    let _cluster = fault::exclusive();
    let namespace = Namespace::new("takeover");
    let pods = deaf_pods(&namespace, "web", 12, 1);
    let (early, late) = pods.split_at(4);
    early.iter().for_each(|pod| namespace.delete("pods", api::name(pod)));
    wait_until("the old leader's reports", || reports::summed_kills(&namespace) == 4);
    let replacements = namespace.ready_pods("web", 12);
    assert!(late.iter().all(|pod| replacements.iter().any(|other| api::name(other) == api::name(pod))));

    // The first death is repaired at once. After the second the kubelet backs off, and nobody leads for a while.
    for _ in 0..2 {
        let leader = reports::leader();
        operator::kill(&leader);
        wait_until("the other replica to lead", || reports::leader() != leader);
        operator::wait_for_rollout();
    }
    let leader = reports::leader();
    scale_to_zero(&namespace, "web");
    operator::kill(&leader);
    assert_each_kill_has_one_event(&namespace, &[early, &replacements].concat());
    assert_ne!(reports::leader(), leader);
}

#[test]
fn slow_watches_recover_after_a_minute_without_the_api_server() {
    let release = fault::exclusive();
    // A follower might lead afterwards, and rightly write what it saw and finds no event for.
    release.install(&["--set", "replicaCount=1"]);
    let namespace = Namespace::with_policy("away", "preStopSeconds: 9");
    let once = workload::with(workload::script("exit 137"), "restartPolicy: Never");
    namespace.create("pods", &workload::pod("old-kill", once));
    namespace.create("pods", &workload::pod("vanishes", deaf(30)));
    namespace.ready_pod("vanishes");
    wait_until("the old kill's report", || !reports::on(&namespace, "Pod").is_empty());
    let selected = || namespace.get("shutdownpolicies", "default").unwrap()["status"]["selectedPods"].take();
    wait_until("the running pod to be counted", || selected() == 1);
    // With its event gone, only the controller's memory keeps the old kill from being reported again.
    namespace.delete("events", api::name(&reports::on(&namespace, "Pod")[0]));
    let restarts = || {
        operator::pods()
            .iter()
            .map(|pod| pod["status"]["containerStatuses"][0]["restartCount"].clone())
            .collect::<Vec<_>>()
    };
    let restarts_before = restarts();
    let lists = || reports::metric("drainwell_watch_lists_total", &["resource=\"pods\""]);
    let lists_before = lists();
    let failures = || reports::metric("drainwell_api_errors_total", &["resource=\"pods\""]);
    let failures_before = failures();
    let url = format!("https://{}:8443/mutate", operator::pods()[0]["status"]["podIP"].as_str().unwrap());
    let review = operator::review(&namespace.name, &workload::replica("web", workload::server())).to_string();
    let ask = || cluster(&["node", "curl", "-sSk", "--noproxy", "*", "--max-time", "60", "--data", &review, &url]).ok();
    let answer_before = ask();
    assert!(answer_before.contains("JSONPatch"), "{answer_before}");

    cluster(&["apiserver", "stop"]).ok();
    let stopped = Instant::now();
    wait_until("a minute without the API server", || {
        assert_eq!(api::call("GET", "/readyz", "").status, 0);
        stopped.elapsed() > Duration::from_secs(60)
    });
    assert_eq!(ask(), answer_before);
    cluster(&["apiserver", "start"]).ok();
    let seconds_away = stopped.elapsed().as_secs_f64();
    let forced = format!("{}/vanishes?gracePeriodSeconds=0", namespace.path("pods"));
    wait_until("the deletion to be accepted", || api::call("DELETE", &forced, "").is_ok());

    wait_until("the deleted pod to leave the cache", || selected() == 0);
    let pods = deaf_pods(&namespace, "web", 2, 1);
    scale_to_zero(&namespace, "web");
    wait_until("new kills to be reported", || reports::summed_kills(&namespace) == pods.len() as u64);
    reports::catch_up();
    let lines = reports::lines(&namespace, "Pod");
    assert!(!lines.iter().any(|line| line.starts_with("old-kill")), "{lines:?}");
    assert_eq!(workload::sleeps(&namespace.admit(&workload::replica("web", workload::server()))), [Some(9)]);
    assert_eq!(restarts(), restarts_before);
    // A restarted API server has no history, so it answers 410 to every watch.
    assert!(lists() > lists_before);
    // The pauses double from a quarter of a second to ten.
    let failures = failures() - failures_before;
    assert!((1.0..12.0 + seconds_away / 4.0).contains(&failures), "{failures} attempts in {seconds_away} s");
}

#[test]
fn slow_a_terminating_namespace_causes_no_retry_storm() {
    let _cluster = fault::exclusive();
    let namespace = Namespace::new("closing");
    deaf_pods(&namespace, "web", 30, 1);
    let attempts = || writes("namespace-closed") + writes("failed");
    let before = attempts();
    api::call("DELETE", &format!("{}/{}", api::path(None, "namespaces"), namespace.name), "").json();

    wait_until("every kill to be counted", || reports::counted_kills(&namespace) >= 30.0);
    wait_until("the queue to empty", || reports::metric("drainwell_events_waiting", &[]) == 0.0);
    assert_eq!(reports::counted_kills(&namespace), 30.0);
    let attempts = attempts() - before;
    assert!((1.0..20.0).contains(&attempts), "{attempts} attempts for 30 kills");
}

#[test]
fn slow_events_that_are_refused_are_retried_seldom_and_written_later() {
    let _cluster = fault::exclusive();
    let namespace = Namespace::new("refused");
    let pods = deaf_pods(&namespace, "web", 30, 1);
    let name = &namespace.name;
    let rule = "{apiGroups: [events.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [events]}";
    let policy = format!("{{matchConstraints: {{resourceRules: [{rule}]}}, validations: [{{expression: 'false'}}]}}");
    let binding = format!(
        "{{policyName: {name}, validationActions: [Deny], \
         matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}}}}}"
    );
    let refusal = [("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding)].map(
        |(resource, spec)| {
            let object = json!({"metadata": {"name": name}, "spec": yaml(&spec)});
            ClusterObject::create(&format!("/apis/admissionregistration.k8s.io/v1/{resource}"), &object)
        },
    );
    let probe = yaml(&format!(
        "{{metadata: {{name: probe}}, eventTime: '2020-01-01T00:00:00.000000Z', type: Normal, reason: Probe, action: Probe, \
         reportingController: test, reportingInstance: test, regarding: {{namespace: {name}}}}}"
    ));
    let path = format!("{}?dryRun=All", namespace.path("events"));
    wait_until("events to be refused", || api::call("POST", &path, &probe).text.contains("ValidatingAdmissionPolicy"));

    let before = writes("failed");
    scale_to_zero(&namespace, "web");
    wait_until("every kill to be counted", || reports::counted_kills(&namespace) >= 30.0);
    // Other namespaces are served meanwhile.
    reports::catch_up();
    let attempts = writes("failed") - before;
    assert!((1.0..20.0).contains(&attempts), "{attempts} attempts for 30 kills");

    drop(refusal);
    assert_each_kill_has_one_event(&namespace, &pods);
    assert_eq!(reports::counted_kills(&namespace), 30.0);
}
