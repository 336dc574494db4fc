//! The ways that a container can end, and what is reported of them.
//!
//! Restarts are in `tests/faults`, where the kubelet's events and statuses do not queue behind those of other tests.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::reports::{self, deaf};
use crate::harness::workload::{self, with, with_container};
use crate::harness::{Namespace, api, eventually_within, operator, wait_until};

const EXITS_ON_SIGTERM: &str = "trap 'exit 0' TERM; echo listening; sleep 3600 & wait";

fn with_deaf_sidecar(script: &str) -> Value {
    let mut spec = with(workload::script(script), "terminationGracePeriodSeconds: 4");
    spec["initContainers"] = with_container(deaf(4), "{name: proxy, restartPolicy: Always}")["containers"].take();
    spec
}

#[test]
fn each_way_of_ending_gets_exactly_its_report() {
    let namespace = Namespace::new("endings");
    let hook = "lifecycle: {preStop: {exec: {command: [sh, -c, 'until test -e /idle; do sleep 1; done']}}}";
    // The shell stays a moment, so that the runtime sees the kernel's notice before it sees the exit.
    let glutton = workload::script("awk 'BEGIN { s = \"x\"; while (1) s = s s }'; sleep 2; exit 137");
    let pods = [
        ("clean", workload::script(EXITS_ON_SIGTERM)),
        ("clean-143", workload::script(&EXITS_ON_SIGTERM.replace("exit 0", "exit 143"))),
        ("deaf", deaf(3)),
        ("shell", with_container(deaf(3), "command: [sh, -c, 'sleep 3600 | cat; echo done']")),
        ("hook", with_container(deaf(3), hook)),
        ("sidecar", with_deaf_sidecar(EXITS_ON_SIGTERM)),
        ("shortened", deaf(60)),
        ("evicted", deaf(3)),
        ("forced", deaf(30)),
        ("no-grace", deaf(0)),
        ("never-started", with_container(deaf(3), "{image: localhost/absent, imagePullPolicy: Never}")),
        ("own-137", with(workload::script("exit 137"), "restartPolicy: Never")),
        ("memory", with(with_container(glutton, "resources: {limits: {memory: 32Mi}}"), "restartPolicy: Never")),
        ("deadline", deaf(3)),
    ];
    for (name, spec) in pods {
        namespace.create("pods", &workload::pod(name, spec));
    }
    let job = json!({"spec": with(with_deaf_sidecar("sleep 1"), "restartPolicy: Never")});
    namespace.create("jobs", &json!({"metadata": {"name": "job"}, "spec": {"template": job}}));

    let first_state = |pod| namespace.get("pods", pod).unwrap()["status"]["containerStatuses"][0]["state"].take();
    for pod in ["clean", "clean-143", "sidecar"] {
        namespace.wait_for_log(pod, "listening");
    }
    for pod in ["deaf", "shell", "hook", "shortened", "evicted", "forced", "no-grace", "deadline"] {
        namespace.ready_pod(pod);
    }
    wait_until("the image to be missed", || first_state("never-started")["waiting"]["reason"] == "ErrImageNeverPull");
    for pod in ["clean", "clean-143", "deaf", "shell", "hook", "sidecar", "no-grace", "never-started"] {
        namespace.delete("pods", pod);
    }
    namespace.delete("pods", "shortened?gracePeriodSeconds=3");
    namespace.delete("pods", "forced?gracePeriodSeconds=0");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}});
    namespace.create("pods/evicted/eviction", &eviction);
    namespace.merge_patch("pods", "deadline", json!({"spec": {"activeDeadlineSeconds": 1}}));

    let job_pod = api::list(&format!("{}?labelSelector=job-name", namespace.path("pods"))).remove(0);
    let expected = [
        "deadline SIGKILLed deadline",
        "deaf SIGKILLed grace-expired",
        "evicted SIGKILLed grace-expired",
        "forced ForceDeleted",
        "hook SIGKILLed prestop-overran",
        &format!("{} SIGKILLed grace-expired", api::name(&job_pod)),
        "own-137 SIGKILLed unknown",
        "shell SIGKILLed grace-expired",
        "shortened SIGKILLed grace-shortened",
        "sidecar SIGKILLed grace-expired",
    ];
    wait_until("the kernel to kill the glutton", || first_state("memory")["terminated"]["reason"] == "OOMKilled");
    wait_until("the deleted pods to go", || namespace.list("pods").len() == 4);
    wait_until("every report", || reports::lines(&namespace, "Pod").len() >= expected.len());
    reports::catch_up();
    assert_eq!(reports::lines(&namespace, "Pod"), expected);
    assert_eq!(reports::lines(&namespace, "Job"), ["job SIGKILLed grace-expired"]);
    assert_eq!(reports::counted_kills(&namespace), 9.0);
}

#[test]
fn an_eviction_by_the_node_is_the_cause_only_for_what_still_ran() {
    let namespace = Namespace::new("hoarder");
    let hoard = workload::script("sleep 10; dd if=/dev/zero of=/scratch/file bs=1M count=2; exec sleep 3600");
    let mut hoard = with_container(hoard, "volumeMounts: [{name: scratch, mountPath: /scratch}]");
    let spec = with_container(workload::script("exit 137"), "name: early");
    let mut spec = with(spec, "{restartPolicy: Never, volumes: [{name: scratch, emptyDir: {sizeLimit: 1Mi}}]}");
    spec["containers"].as_array_mut().unwrap().push(hoard["containers"][0].take());
    namespace.create("pods", &workload::pod("hoarder", spec));

    // The kubelet measures a volume every one to two minutes.
    let pod = eventually_within(Duration::from_mins(5), "the eviction", || {
        namespace.get("pods", "hoarder").filter(|pod| pod["status"]["reason"] == "Evicted")
    });
    // The kubelet clears an evicted pod's containers away, at times before it has read how they ended.
    let app = api::items(&pod["status"]["containerStatuses"]).iter().find(|it| it["name"] == "app").unwrap();
    let exit = ["state", "lastState"].iter().find_map(|state| app[state].get("terminated"));
    let expected = match exit.and_then(|exit| exit["reason"].as_str()) {
        Some("Error") => &["hoarder SIGKILLed node-eviction", "hoarder SIGKILLed unknown"][..],
        Some("ContainerStatusUnknown") => &["hoarder SIGKILLed unknown"],
        _ => panic!("{app}"),
    };
    wait_until("the reports", || reports::on(&namespace, "Pod").len() >= expected.len());
    assert_eq!(reports::lines(&namespace, "Pod"), expected);
}

#[test]
fn a_pod_that_is_lost_with_its_node_is_reported() {
    let namespace = Namespace::new("lost-node");
    namespace.create("pods", &workload::pod("orphan", with(deaf(30), "nodeName: reclaimed")));
    let status = "status: {phase: Running, containerStatuses: [{name: app, state: {running: {}}, image: app, imageID: '', \
                  ready: true, restartCount: 0}]}";
    namespace.merge_patch("pods", "orphan/status", workload::yaml(status));
    wait_until("the garbage collector and a report", || !reports::on(&namespace, "Pod").is_empty());
    assert_eq!(reports::lines(&namespace, "Pod"), ["orphan ForceDeleted"]);
    assert!(reports::note(&reports::on(&namespace, "Pod")[0]).contains("Its node is gone"));
}

#[test]
fn fifty_kills_at_once_are_each_reported_once_and_summed_up_on_the_deployment() {
    let namespace = Namespace::with_policy("fifty", "inject: {gracePeriod: false}");
    // With no history kept, the ReplicaSet is deleted while its pods are still stopping.
    namespace.apply(with(workload::deployment("web", 50, deaf(2)), "spec: {revisionHistoryLimit: 0}"));
    namespace.ready_pods("web", 50);
    let emptied = json!({"spec": {"replicas": 0, "template": {"metadata": {"annotations": {"version": "2"}}}}});
    namespace.merge_patch("deployments", "web", emptied);

    wait_until("fifty kills on the Deployment", || reports::summed_kills(&namespace) >= 50);
    let status = || namespace.get("shutdownpolicies", "default").unwrap()["status"].take();
    wait_until("fifty kills in the policy's status", || status()["kills"].as_u64() >= Some(50));
    reports::catch_up();
    let mut on_pods = reports::lines(&namespace, "Pod");
    assert!(on_pods.len() == 50 && on_pods.iter().all(|line| line.ends_with("SIGKILLed grace-expired")), "{on_pods:?}");
    on_pods.dedup();
    assert_eq!((on_pods.len(), reports::summed_kills(&namespace), reports::counted_kills(&namespace)), (50, 50, 50.0));
    assert_eq!((&status()["kills"], &status()["lastKill"]["cause"]), (&json!(50), &json!("grace-expired")));

    let logs: String = operator::replicas().iter().map(|replica| operator::log(replica)).collect();
    assert_eq!(logs.lines().filter(|line| line.contains("SIGKILLed") && line.contains(&namespace.name)).count(), 50);
    let described = namespace.kubectl(&["describe", "deployment", "web"]).ok();
    assert_eq!(described.matches("grace-expired: app was killed").count(), 1, "{described}");
}
