//! A cluster that is not as the operator expects.

use std::time::Duration;

use serde_json::json;

use crate::chart_copy::ChartCopy;
use crate::fault;
use crate::harness::workload::*;
use crate::harness::*;

#[test]
fn an_unusable_stored_policy_says_so_and_the_others_keep_working() {
    let cluster = fault::exclusive();
    cluster.reinstall_afterwards();
    let namespace = Namespace::with_policy("unusable", "{}");

    // As if a release with a laxer schema had stored them.
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    ChartCopy::new().change_schema(|spec| *spec = anything.clone()).upgrade("helm", &[]).ok();
    let unusable = [
        ("unparsable", "{priority: 9, preStopSeconds: soon}", "preStopSeconds"),
        (
            "bad-selector",
            "{priority: 9, preStopSeconds: 9, selector: {matchExpressions: [{key: a, operator: Like}]}}",
            "selector",
        ),
        ("bad-probe", "{priority: 9, inject: {probes: true}, probes: {liveness: {periodSeconds: 5}}}", "liveness"),
    ];
    for (name, spec, _) in unusable {
        wait_until("the laxer schema", || namespace.try_apply(policy("ShutdownPolicy", name, yaml(spec))).success);
    }

    for (name, _, field) in unusable {
        wait_until(&format!("the status of {name} to name {field}"), || {
            let policy = namespace.get("shutdownpolicies", name).unwrap();
            let conditions = api::items(&policy["status"]["conditions"]);
            conditions.iter().any(|it| it["status"] == "False" && it["message"].to_string().contains(field))
        });
    }
    operator::catch_up();
    assert_eq!(sleep_and_grace(&namespace.admit(&replica("web", server()))), (Some(5), 35));

    // A replica that starts now meets them in its first list.
    api::call("DELETE", &format!("{}/{}", operator::path("pods"), operator::replicas()[0]), "").json();
    wait_until("a new replica to be ready", || operator::replicas().len() == 2);
    operator::catch_up();
    namespace.merge_patch("shutdownpolicies", "unparsable", json!({"spec": {"preStopSeconds": 8}}));
    namespace.kubectl(&["wait", "--for=condition=Ready", "shutdownpolicy/unparsable", "--timeout=120s"]).ok();
    namespace.kubectl(&["delete", "shutdownpolicies", "--all"]).ok();
}

/// Takes a resource out of the roles, starts new replicas, and waits for one of them to name what it lacks.
fn withhold(resource: &str, from: &str, to: &str) -> String {
    let before = operator::replicas();
    let chart = ChartCopy::new().replace("templates/rbac.yaml", from, to);
    chart.upgrade("helm", &[&format!("--set=podAnnotations.without={resource}")]).ok();
    let names_it = |text: String| text.lines().any(|line| line.contains(resource) && line.contains("list"));
    eventually(&format!("a log line and a metric that name `list` and `{resource}`"), || {
        let pods = operator::pods();
        let mut new = pods.iter().map(|pod| api::name(pod).to_owned()).filter(|name| !before.contains(name));
        new.find(|replica| names_it(operator::log(replica)) && names_it(operator::metrics(replica)))
    })
}

#[test]
fn slow_admission_goes_on_without_a_permission_that_it_does_not_need() {
    let cluster = fault::exclusive();
    cluster.reinstall_afterwards();
    withhold("endpointslices", "resources: [endpointslices]", "resources: [nothing]");

    operator::wait_for_rollout();
    let namespace = Namespace::with_policy("permission", "{}");
    assert_eq!(sleeps(&namespace.admit(&replica("web", server()))), [Some(5)]);
}

#[test]
fn slow_a_replica_that_cannot_read_pods_gives_up_the_lease_until_it_can() {
    let cluster = fault::exclusive();
    cluster.reinstall_afterwards();
    withhold("pods", "configmaps, pods, events", "configmaps, events");
    operator::wait_for_rollout();

    let gave_up = |replica: &String| operator::log(replica).contains("no longer leading");
    eventually_within(Duration::from_mins(4), "the Lease to be given up", || {
        let lease = api::get(&format!("{}/drainwell", operator::path("leases")))?;
        (lease["spec"]["holderIdentity"].is_null() && operator::replicas().iter().any(gave_up)).then_some(())
    });
    ChartCopy::new().upgrade("helm", &["--set=podAnnotations.without=pods"]).ok();
    reports::catch_up();
}

#[test]
fn slow_a_replica_that_cannot_read_policies_waits_until_it_can() {
    let cluster = fault::exclusive();
    cluster.reinstall_afterwards();
    let namespace = Namespace::with_policy("permission", "{}");
    let waiting = withhold("shutdownpolicies", "[shutdownpolicies, clustershutdownpolicies]", "[nothing]");

    assert!(!operator::replicas().contains(&waiting));
    assert_eq!(sleeps(&namespace.admit(&replica("web", server()))), [Some(5)], "the old replicas still serve");

    ChartCopy::new().upgrade("helm", &[]).ok();
    operator::wait_for_rollout();
    assert!(operator::replicas().contains(&waiting));
}

#[test]
fn slow_a_replica_that_cannot_read_namespaces_is_not_ready() {
    let cluster = fault::exclusive();
    cluster.reinstall_afterwards();
    let waiting = withhold("namespaces", "resources: [namespaces]", "resources: [nothing]");
    let readyz = format!("{}/{waiting}:8080/proxy/readyz", operator::path("pods"));
    wait_until("it to have listed the rest", || operator::metrics(&waiting).contains("lists_total{resource=\"pods\""));
    assert!(!api::call("GET", &readyz, "").is_ok());
}

#[test]
fn the_operator_refuses_a_server_that_is_too_old() {
    let listener = api::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let version = json!({
        "major": "1", "minor": "29+", "gitVersion": "v1.29.4-eks-036c24b", "gitCommit": "", "gitTreeState": "",
        "buildDate": "", "goVersion": "", "compiler": "", "platform": "",
    });
    let routes = axum::Router::new().route("/version", axum::routing::get(async move || version.to_string()));
    api::RUNTIME.spawn(axum::serve(listener, routes).into_future());

    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = json!({
        "current-context": "old",
        "contexts": [{"name": "old", "context": {"cluster": "old"}}],
        "clusters": [{"name": "old", "cluster": {"server": server}}],
    });
    serde_json::to_writer(&kubeconfig, &config).unwrap();
    let mut operator = tokio::process::Command::new(env!("CARGO_BIN_EXE_drainwell"));
    operator.args(["run", "--webhook-port=0", "--metrics-port=0"]).kill_on_drop(true);
    operator.env("KUBECONFIG", kubeconfig.path()).env("POD_NAME", "test").env("POD_NAMESPACE", "test");
    let exit = async { tokio::time::timeout(std::time::Duration::from_secs(60), operator.output()).await };
    let output = api::RUNTIME.block_on(exit).expect("it should have exited").unwrap();

    let error = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{error}");
    assert!(["1.29", "1.30", "sleep"].iter().all(|word| error.contains(word)), "{error}");
}
