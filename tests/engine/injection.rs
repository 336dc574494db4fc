use serde_json::json;

use crate::fixture::*;

const EXEC_SLEEP: &str = "lifecycle: {preStop: {exec: {command: [sleep, '15']}}}";
const OWN_GRACE: &str = "livenessProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 6}";

fn admitted(policy: &str, container: &str) -> (Option<u64>, u64) {
    timing(&World::with_policy(policy).admit(&pod(container)))
}

#[test]
fn a_pause_never_takes_time_from_the_app() {
    assert_eq!(admitted("{}", "{}"), (Some(5), 35));
    assert_eq!(admitted("{appTimeoutSeconds: 10}", "{}"), (Some(5), 30));
    assert_eq!(admitted("{appTimeoutSeconds: 60}", "{}"), (Some(5), 70));
    assert_eq!(admitted("{}", "lifecycle: {preStop: {sleep: {seconds: 2}}}"), (Some(5), 33));
    assert_eq!(admitted("{}", "lifecycle: {preStop: {sleep: {seconds: 9}}}"), (Some(9), 30));
    assert_eq!(admitted("{}", EXEC_SLEEP), (Some(15), 45));
}

#[test]
fn the_pause_shrinks_where_the_grace_period_cannot_grow() {
    assert_eq!(admitted("{maxGracePeriodSeconds: 32}", "{}"), (Some(2), 32));
    assert_eq!(admitted("{maxGracePeriodSeconds: 20}", "{}"), (None, 30));
    assert_eq!(admitted("{maxGracePeriodSeconds: 38, appTimeoutSeconds: 30}", "{}"), (Some(3), 38));
    assert_eq!(admitted("{inject: {gracePeriod: false}}", "{}"), (None, 30));
    assert_eq!(admitted("{inject: {gracePeriod: false}, appTimeoutSeconds: 22}", "{}"), (Some(3), 30));
    assert_eq!(admitted("{maxGracePeriodSeconds: 40}", EXEC_SLEEP), (None, 30), "a sleep that may work is not cut");

    let world = World::with_policy("{}");
    let immediate = merged(pod("{}"), "spec: {terminationGracePeriodSeconds: 0}");
    assert_eq!(world.admit(&immediate), immediate);
    assert!(world.left_by_injection(&immediate)[0].message.contains("a grace period of 0 is never overridden"));
}

#[test]
fn a_probes_own_grace_period_grows_by_the_pause() {
    let own = |policy| {
        let pod = World::with_policy(policy).admit(&pod(OWN_GRACE));
        (
            sleep(&pod, 0),
            pod["spec"]["containers"][0]["livenessProbe"]["terminationGracePeriodSeconds"].as_u64().unwrap(),
        )
    };
    assert_eq!(own("{}"), (Some(5), 11));
    assert_eq!(own("{appTimeoutSeconds: 4, inject: {gracePeriod: false}}"), (None, 6));
}

#[test]
fn other_hooks_and_lifecycle_fields_are_kept() {
    let world = World::with_policy("{}");
    for hook in ["httpGet: {port: 80}", "tcpSocket: {port: 80}", "exec: {command: [nginx, -s, quit]}"] {
        let pod = pod(&format!("lifecycle: {{preStop: {{{hook}}}}}"));
        assert_eq!(world.admit(&pod), pod);
    }
    let job = merged(pod(EXEC_SLEEP), "spec: {restartPolicy: Never}");
    assert_eq!(world.admit(&job), job);
    let started = world.admit(&pod("lifecycle: {postStart: {exec: {command: [warm]}}}"));
    let expected = json!({"postStart": {"exec": {"command": ["warm"]}}, "preStop": {"sleep": {"seconds": 5}}});
    assert_eq!(started["spec"]["containers"][0]["lifecycle"], expected);
}

#[test]
fn a_sidecar_added_later_gets_a_pause_but_the_grace_period_grows_once() {
    let world = World::with_policy("{}");
    let second = world.admit(&with_container(world.admit(&pod("{}")), "{name: mesh, image: mesh}"));
    assert_eq!((sleep(&second, 1), timing(&second)), (Some(5), (Some(5), 35)));
    assert_eq!(
        second["metadata"]["annotations"]["drainwell.dev/injected"],
        "preStop 5s on app; preStop 5s on mesh; grace 30s to 35s; under policy shop/web"
    );
}

#[test]
fn a_proxy_that_sleeps_to_outlast_the_app_keeps_its_lead() {
    let sleeps = |policy, hook: &str| {
        let proxy = format!("{{name: sql, image: cloud-sql-proxy, lifecycle: {{preStop: {hook}}}}}");
        let world = World::with_policy(policy);
        let admitted = world.admit(&with_container(pod("command: [gunicorn, a, --graceful-timeout, '20']"), &proxy));
        assert_eq!(world.admit(&admitted), admitted);
        (sleep(&admitted, 0), sleep(&admitted, 1))
    };
    assert_eq!(sleeps("{}", "{sleep: {seconds: 22}}"), (Some(5), Some(27)));
    assert_eq!(sleeps("{preStopSeconds: 30}", "{exec: {command: [sleep, '25']}}"), (Some(30), Some(55)));
    assert_eq!(sleeps("{}", "null"), (Some(5), Some(5)));
    assert_eq!(sleeps("{rules: {sidecar-exits-first: Ignore}}", "{sleep: {seconds: 22}}"), (Some(5), Some(22)));
}

#[test]
fn istios_stub_gets_no_hook_unless_it_is_a_gateway() {
    let world = World::with_policy("{}");
    let admitted = world.admit(&with_container(pod("{}"), "{name: istio-proxy, image: auto}"));
    assert_eq!((sleep(&admitted, 0), sleep(&admitted, 1)), (Some(5), None));
    assert_eq!(world.findings(&admitted), [""; 0]);
    assert_eq!(sleep(&world.admit(&pod("{name: istio-proxy, image: auto}")), 0), Some(5));
}

#[test]
fn exempt_pods_are_left_alone() {
    let owned_by = |api: &str, kind: &str| {
        merged(
            pod("{}"),
            &format!("metadata: {{ownerReferences: [{{apiVersion: {api}, kind: {kind}, controller: true}}]}}"),
        )
    };
    let world = World::with_policy("{extraOwnerKinds: [CloneSet]}");
    for pod in [
        owned_by("postgresql.cnpg.io/v1", "Cluster"),
        owned_by("apps.kruise.io/v1beta1", "StatefulSet"),
        annotated(pod("{}"), "{kubernetes.io/config.mirror: abc}"),
        annotated(pod("{}"), "{drainwell.dev/ignore: all}"),
    ] {
        assert_eq!(world.admit(&pod), pod);
    }
    assert_eq!(timing(&world.admit(&owned_by("apps.kruise.io/v1alpha1", "CloneSet"))), (Some(5), 35));
    assert_eq!(World::with_policy("{selector: {matchLabels: {app: other}}}").admit(&pod("{}")), pod("{}"));
}

#[test]
fn an_applied_pod_keeps_what_its_manifest_states() {
    let world = World::with_policy("{}");
    let applied = |container, spec: &str| {
        annotated(
            ownerless(pod(container)),
            &format!(r#"{{kubectl.kubernetes.io/last-applied-configuration: '{{"spec":{spec}}}'}}"#),
        )
    };
    let managed = |fields: &str| {
        let entry = format!("{{operation: Apply, fieldsV1: {{'f:spec': {fields}}}}}");
        merged(ownerless(pod("{}")), &format!("metadata: {{managedFields: [{entry}]}}"))
    };
    assert_eq!(timing(&world.admit(&applied("{}", "{}"))), (Some(5), 35));
    assert_eq!(timing(&world.admit(&applied("{}", r#"{"terminationGracePeriodSeconds":30}"#))), (None, 30));
    assert_eq!(timing(&world.admit(&applied(EXEC_SLEEP, "{}"))), (None, 30));
    assert_eq!(timing(&world.admit(&applied(OWN_GRACE, "{}"))), (None, 30));
    assert_eq!(timing(&world.admit(&managed("{}"))), (Some(5), 35));
    assert_eq!(timing(&world.admit(&managed("{'f:terminationGracePeriodSeconds': {}}"))), (None, 30));
    assert_eq!(timing(&world.fix(&applied(EXEC_SLEEP, r#"{"terminationGracePeriodSeconds":30}"#))), (Some(15), 45));
}

#[test]
fn ignoring_a_rule_stops_its_fix() {
    assert_eq!(admitted("{rules: {prestop-missing: Ignore}}", "{}"), (None, 30));
    assert_eq!(admitted("{rules: {prestop-needs-binary: Ignore}}", EXEC_SLEEP), (None, 30));
    assert_eq!(admitted("{rules: {grace-too-short: Ignore}}", "command: [gunicorn, app]"), (Some(5), 35));
    assert_eq!(admitted("{preStopSeconds: 0}", "{}"), (None, 30));
    let two = annotated(with_container(pod("{}"), "{name: logs}"), "{drainwell.dev/ignore: prestop-missing@logs}");
    let two = World::with_policy("{}").admit(&two);
    assert_eq!((sleep(&two, 0), sleep(&two, 1)), (Some(5), None));
}

#[test]
fn ignoring_one_containers_budget_leaves_the_others_theirs() {
    let world = World::with_policy("{}");
    let ordinary = with_container(pod("lifecycle: {preStop: {sleep: {seconds: 5}}}"), "{name: slow}");
    let sidecar = merged(pod("{}"), "spec: {initContainers: [{name: slow, restartPolicy: Always}]}");
    let annotations =
        "{drainwell.dev/app-timeout-seconds: 'app=60,slow=300', drainwell.dev/ignore: grace-too-short@slow}";
    for pod in [ordinary, sidecar].map(|pod| annotated(pod, annotations)) {
        assert!(world.findings(&pod).contains(&"error:grace-too-short".into()));
        assert_eq!(timing(&world.admit(&pod)), (Some(5), 70));
        assert!(world.left_by_injection(&pod).is_empty());
    }
}

#[test]
fn the_annotation_is_left_out_where_it_would_make_the_pod_invalid() {
    let mut pod = pod("{}");
    pod["metadata"]["annotations"] = json!({"large": "x".repeat((256 << 10) - 20)});
    let admitted = World::with_policy("{}").admit(&pod);
    assert!(timing(&admitted) == (Some(5), 35) && admitted["metadata"] == pod["metadata"]);
}

#[test]
fn an_injected_probe_brings_no_error_of_its_own() {
    for (templates, container) in [
        ("{readiness: {httpGet: {port: 80}, failureThreshold: 6}, liveness: {httpGet: {port: 80}}}", "{}"),
        ("{liveness: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 10}}", "command: [gunicorn, app]"),
    ] {
        let world = World::with_policy(&format!("{{inject: {{probes: true}}, probes: {templates}}}"));
        assert!(world.admit(&pod(container)).to_string().contains("livenessProbe"));
        assert_eq!(labels(&world.left_by_injection(&pod(container))), [""; 0], "{templates}");
    }
}

#[test]
fn without_declared_ports_a_template_goes_to_the_container_that_is_probed() {
    let world =
        World::with_policy("{inject: {probes: true}, probes: {liveness: {tcpSocket: {port: 80}}}}").service("{}");
    let logs = pod("{name: logs, ports: null, readinessProbe: null}");
    let admitted = world.admit(&with_container(logs, "{name: app, readinessProbe: {httpGet: {port: 80}}}"));
    assert_eq!([0, 1].map(|it| admitted["spec"]["containers"][it]["livenessProbe"].is_object()), [false, true]);
}

#[test]
fn exec_form_is_opt_in() {
    let command = |policy| {
        World::with_policy(policy).admit(&pod("command: [sh, -c, 'cd /app && server']"))["spec"]["containers"][0]["command"][2].clone()
    };
    assert_eq!(command("{}"), "cd /app && server");
    assert_eq!(command("{inject: {execForm: true}}"), "cd /app && exec server");
}

#[test]
fn only_a_routed_pod_gets_a_tcp_probe() {
    let probe =
        |world: World, container| world.admit(&pod(container))["spec"]["containers"][0]["readinessProbe"].clone();
    let world = || World::with_policy("{inject: {probes: true}}");
    let named = "{readinessProbe: null, ports: [{name: metrics, containerPort: 9}, {name: web, containerPort: 8080}]}";
    let tcp = |port| json!({"tcpSocket": {"port": port}});
    assert_eq!(probe(world(), named), json!(null));
    assert_eq!(probe(world().service("spec: {ports: [{port: 9}, {port: 80, targetPort: web}]}"), named), tcp(8080));
    assert_eq!(probe(world().service("{}"), "{readinessProbe: null, ports: null}"), tcp(80));
    assert_eq!(probe(world().service("spec: {ports: [{port: 53, protocol: UDP}]}"), named), json!(null));
    assert_eq!(probe(world().service("spec: {clusterIP: None}"), named), json!(null));
    assert_eq!(
        probe(world().service("{}"), "{readinessProbe: null, ports: null, command: [celery, worker]}"),
        json!(null)
    );
    let debuggable = world().service("spec: {ports: [{name: debug, port: 5005}, {name: http, port: 8080}]}");
    assert_eq!(probe(debuggable, "{readinessProbe: null, ports: [{containerPort: 5005}]}"), tcp(8080));
}

#[test]
fn templates_go_only_where_they_can_pass() {
    let policy =
        "{inject: {probes: true}, probes: {readiness: {httpGet: {port: web}}, liveness: {tcpSocket: {port: 80}}}}";
    let world = World::with_policy(policy);
    let container = |change| world.admit(&pod(change))["spec"]["containers"][0].clone();
    let fitting = container("{readinessProbe: null, ports: [{name: web, containerPort: 80}]}");
    assert_eq!(fitting["readinessProbe"], json!({"httpGet": {"port": "web"}}));
    assert_eq!(fitting["livenessProbe"], json!({"tcpSocket": {"port": 80}}));
    assert_eq!(container("readinessProbe: null").get("readinessProbe"), None);
    assert_eq!(container("ports: null").get("livenessProbe"), None);
}

#[test]
fn a_network_template_skips_a_worker_and_its_sidecar() {
    let world =
        World::with_policy("{inject: {probes: true}, probes: {liveness: {httpGet: {port: 8080}}}}").service("{}");
    let worker = pod("{readinessProbe: null, ports: null, command: [sidekiq]}");
    let sidecar = "spec: {initContainers: [{name: otel, restartPolicy: Always, ports: [{containerPort: 4317}]}]}";
    for pod in [worker.clone(), merged(worker, sidecar)] {
        assert!(!world.admit(&pod).to_string().contains("livenessProbe"), "{pod}");
    }
}

#[test]
fn a_template_leaves_a_slow_starter_its_time() {
    let world = World::with_policy("{inject: {probes: true}, probes: {liveness: {tcpSocket: {port: 80}}}}");
    for (container, kept) in [
        (
            "livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 180, timeoutSeconds: 10, \
             terminationGracePeriodSeconds: 120}",
            "{initialDelaySeconds: 180, timeoutSeconds: 10, terminationGracePeriodSeconds: 125}",
        ),
        (
            "{livenessProbe: {httpGet: {port: 80}, failureThreshold: 30}, readinessProbe: {failureThreshold: 30}}",
            "initialDelaySeconds: 270",
        ),
        ("readinessProbe: {initialDelaySeconds: 180}", "initialDelaySeconds: 180"),
        ("{readinessProbe: {initialDelaySeconds: 180}, startupProbe: {httpGet: {port: 80}}}", "{}"),
    ] {
        let liveness = world.admit(&pod(container))["spec"]["containers"][0]["livenessProbe"].take();
        assert_eq!(liveness, merged(json!({"tcpSocket": {"port": 80}}), kept), "{container}");
    }
}

#[test]
fn identical_probes_are_separated() {
    let liveness = |policy, container| {
        World::with_policy(policy).admit(&pod(container))["spec"]["containers"][0]["livenessProbe"].clone()
    };
    let same = "livenessProbe: {httpGet: {port: 80}}";
    assert_eq!(liveness("{inject: {probes: true}}", same), json!({"httpGet": {"port": 80}, "failureThreshold": 6}));
    let templated = "{inject: {probes: true}, probes: {liveness: {tcpSocket: {port: 80}}}}";
    assert_eq!(liveness(templated, same), json!({"tcpSocket": {"port": 80}}));
    let far_apart = "{livenessProbe: {httpGet: {port: 80}}, readinessProbe: {failureThreshold: 100}}";
    assert_eq!(liveness("{inject: {probes: true}}", far_apart), json!({"httpGet": {"port": 80}}));
}

#[test]
fn an_added_probe_is_never_identical_to_the_other() {
    let world = World::with_policy("{inject: {probes: true}}").service("{}");
    for pace in ["", "periodSeconds: 5", "periodSeconds: 1", "periodSeconds: 1, failureThreshold: 1"] {
        let pod = pod(&format!("{{readinessProbe: null, livenessProbe: {{tcpSocket: {{port: 80}}, {pace}}}}}"));
        assert_eq!(world.findings(&world.admit(&pod)), [""; 0], "{pace}");
    }
    let world =
        World::with_policy("{inject: {probes: true}, probes: {liveness: {httpGet: {port: 80}, periodSeconds: 1}}}");
    assert_eq!(world.findings(&world.admit(&pod("{}"))), [""; 0]);
}

#[test]
fn a_remedy_stays_within_the_limit() {
    let findings =
        World::with_policy("{maxGracePeriodSeconds: 35}").left_by_injection(&pod("command: [gunicorn, app]"));
    assert_eq!(labels(&findings), ["error:prestop-missing", "error:grace-too-short", "error:grace-over-limit"]);
    assert!(findings[1].remedy.ends_with("within the limit of 35 s"));
}
