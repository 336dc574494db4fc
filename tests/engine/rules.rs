use drainwell::engine::finding::OptIn;

use crate::fixture::*;

const PAUSED: &str = "lifecycle: {preStop: {sleep: {seconds: 5}}}";

/// The findings on a routed pod that is in order but for `change`.
fn found(change: &str) -> Vec<String> {
    let mut pod = pod(PAUSED);
    json_patch::merge(&mut pod["spec"]["containers"][0], &yaml(change));
    World::with_policy("{}").service("{}").findings(&pod)
}

fn hook(handler: &str) -> String {
    format!("lifecycle: {{preStop: {{sleep: null, {handler}}}}}")
}

#[test]
fn a_container_has_at_most_one_finding_on_its_pause() {
    assert_eq!(found("{}"), [""; 0]);
    assert_eq!(found("lifecycle: null"), ["error:prestop-missing"]);
    assert_eq!(found("lifecycle: {preStop: {sleep: {seconds: 4}}}"), ["error:prestop-too-short"]);
    assert_eq!(found(&hook("tcpSocket: {port: 80}")), ["error:prestop-broken"]);
    assert_eq!(found(&hook("httpGet: {port: 80, path: /actuator/shutdown}")), ["error:prestop-broken"]);
    assert_eq!(found(&hook("exec: {command: [sleep, infinity]}")), ["warning:prestop-broken"]);
    assert_eq!(found(&hook("exec: {command: [sh, -c, 'touch /stop; sleep infinity']}")), [""; 0]);
    assert_eq!(found(&hook("exec: {command: ['sleep 10']}")), ["error:prestop-too-short"]);
    assert_eq!(found(&hook("exec: {command: [/drain.sh]}")), [""; 0]);
    assert_eq!(found(&hook("exec: {command: [sleep, '5']}")), ["warning:prestop-needs-binary"]);
}

#[test]
fn a_hook_that_stops_the_app_by_its_own_name_or_signal_is_no_pause() {
    let in_image = |image, script| {
        found(&format!("{{image: {image}, {}}}", hook(&format!("exec: {{command: [sh, -c, '{script}']}}"))))
    };
    for (image, script) in [("nginx", "pkill -QUIT nginx; sleep 15"), ("haproxy", "kill -USR1 1; sleep 15")] {
        assert_eq!(in_image(image, script), ["error:prestop-too-short"], "{script}");
        assert_eq!(in_image("shop", script), [""; 0], "{script}");
    }
}

#[test]
fn a_lost_signal_is_only_a_warning_where_the_hook_drains_without_it() {
    let stopped_by = |stop| {
        let script = format!("sleep 5; {stop}; while pgrep nginx; do sleep 1; done");
        found(&format!(
            "{{command: [sh, -c, 'setup && nginx'], {}}}",
            hook(&format!("exec: {{command: [sh, -c, '{script}']}}"))
        ))
    };
    assert_eq!(stopped_by("nginx -s quit"), ["warning:shell-loses-signal"]);
    assert_eq!(stopped_by("kill -QUIT 1"), ["error:shell-loses-signal"]);
}

#[test]
fn the_port_of_a_workers_database_proxy_takes_no_traffic() {
    let findings = |containers: &str| {
        let pod = merged(pod("{}"), &format!("spec: {{containers: [{containers}]}}"));
        World::with_policy("{}").findings(&pod).contains(&"error:prestop-missing".to_owned())
    };
    let proxy = "{name: db, image: pgbouncer, ports: [{containerPort: 5432}]}";
    assert!(findings(proxy));
    assert!(!findings(&format!("{{name: worker, image: shop}}, {proxy}")));
}

#[test]
fn missing_only_our_load_balancer_default_is_a_warning() {
    let world = World::with_policy("{}").service("metadata: {annotations: {cloud.google.com/neg-status: '{}'}}");
    let paused = |seconds| {
        let pod = pod(&format!("lifecycle: {{preStop: {{sleep: {{seconds: {seconds}}}}}}}"));
        world.findings(&merged(pod, "spec: {terminationGracePeriodSeconds: 90}"))
    };
    assert_eq!(paused(10), ["warning:prestop-too-short"]);
    assert_eq!(paused(2), ["error:prestop-too-short"]);
}

#[test]
fn grace_periods_are_judged_against_the_sum_and_the_limit() {
    let own_grace = "livenessProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 6}";
    assert_eq!(found(own_grace), ["error:grace-too-short"]);
    assert_eq!(World::with_policy("{maxGracePeriodSeconds: 20}").findings(&pod(PAUSED)), ["error:grace-over-limit"]);
    let worker = merged(pod("ports: null"), "spec: {terminationGracePeriodSeconds: 1}");
    assert_eq!(World::with_policy("{}").findings(&worker), ["warning:grace-too-short"]);
}

#[test]
fn a_misplaced_grace_period_is_moved() {
    let world = World::with_policy("{}");
    let unset = merged(pod(PAUSED), "spec: {terminationGracePeriodSeconds: null}");
    let misplaced = merged(deployment(unset.clone()), "spec: {terminationGracePeriodSeconds: 20}");
    assert_eq!(world.findings(&misplaced), ["error:grace-misplaced"]);
    assert_eq!(world.fix(&misplaced), deployment(merged(unset, "spec: {terminationGracePeriodSeconds: 20}")));
    let zero = merged(misplaced, "spec: {terminationGracePeriodSeconds: 0}");
    assert_eq!(world.fix(&zero)["spec"]["template"]["spec"].get("terminationGracePeriodSeconds"), None);
    let both = merged(deployment(pod(PAUSED)), "spec: {terminationGracePeriodSeconds: 20}");
    assert_eq!(world.fix(&both), deployment(pod(PAUSED)));
}

#[test]
fn readiness_is_an_error_only_where_traffic_is_certain() {
    let unprobed = || pod(&format!("{{{PAUSED}, readinessProbe: null}}"));
    let world = World::with_policy("{}");
    assert_eq!(world.findings(&unprobed()), [""; 0]);
    assert_eq!(labels(&world.decide(&deployment(unprobed()), None).tolerated), ["warning:readiness-missing"]);
    let world = world.service("{}");
    assert_eq!(world.findings(&unprobed()), ["error:readiness-missing"]);
    let probed = |name| format!("{{name: {name}, {PAUSED}, readinessProbe: {{tcpSocket: {{port: 1}}}}}}");
    assert_eq!(world.findings(&with_container(unprobed(), &probed("front"))), [""; 0]);
    assert_eq!(world.findings(&with_container(unprobed(), &probed("istio-proxy"))), ["error:readiness-missing"]);
}

#[test]
fn probes_are_compared_by_what_they_check() {
    let beside = |liveness: &str| {
        let world = World::with_policy("{}");
        world.findings(&pod(&format!(
            "{{{PAUSED}, ports: [{{name: web, containerPort: 80}}], livenessProbe: {liveness}}}"
        )))
    };
    assert_eq!(beside("{httpGet: {port: web, path: /, scheme: HTTP}, periodSeconds: 5}"), ["error:probes-identical"]);
    assert_eq!(beside("{httpGet: {port: 80}, failureThreshold: 4}"), [""; 0]);
    assert_eq!(beside("{httpGet: {port: 80, path: /live}}"), [""; 0]);
    assert_eq!(beside("{tcpSocket: {port: 80}}"), [""; 0]);
    let probe = "{grpc: {port: 9}}";
    let exporter = format!("{{name: exporter, {PAUSED}, livenessProbe: {probe}, readinessProbe: {probe}}}");
    assert_eq!(
        World::with_policy("{}").findings(&with_container(pod(PAUSED), &exporter)),
        ["warning:probes-identical"]
    );
}

#[test]
fn an_ordinary_proxy_has_to_outlast_the_app() {
    let world = World::with_policy("{}");
    let app = merged(pod("lifecycle: {preStop: {sleep: {seconds: 20}}}"), "spec: {terminationGracePeriodSeconds: 60}");
    let app = annotated(app, "{drainwell.dev/app-timeout-seconds: app=10}");
    let beside = |hook: &str| {
        let proxy = format!(
            "{{name: istio-proxy, image: istio/proxyv2, args: [proxy, sidecar], lifecycle: {{preStop: {hook}}}}}"
        );
        labels(&world.left_by_injection(&with_container(app.clone(), &proxy)))
    };
    assert_eq!(beside("null"), ["warning:sidecar-exits-first"]);
    assert_eq!(beside("{sleep: {seconds: 30}}"), [""; 0]);
    assert_eq!(beside("{exec: {command: [/wait-for-app]}}"), [""; 0]);

    let linkerd = "{name: linkerd-proxy, env: [{name: LINKERD2_PROXY_SHUTDOWN_GRACE_PERIOD, value: 40s}]}";
    assert_eq!(labels(&world.left_by_injection(&with_container(app, linkerd))), ["warning:sidecar-exits-first"]);
}

#[test]
fn a_placeholder_needs_no_grace_period() {
    let with_no_grace = |image: &str| {
        let spec = format!("spec: {{terminationGracePeriodSeconds: 0, containers: [{{name: app, image: {image}}}]}}");
        World::with_policy("{}").findings(&merged(pod("{}"), &spec))
    };
    assert_eq!(with_no_grace("registry.k8s.io/pause"), [""; 0]);
    assert_eq!(with_no_grace("shop"), ["warning:grace-too-short"]);
}

#[test]
fn a_service_that_publishes_unready_pods_never_drains() {
    let behind = |spec| World::with_policy("{}").service(spec).findings(&pod(PAUSED));
    assert_eq!(behind("spec: {publishNotReadyAddresses: true}"), ["warning:service-never-drains"]);
    assert_eq!(behind("spec: {publishNotReadyAddresses: true, clusterIP: None}"), [""; 0]);
}

#[test]
fn strategies_that_can_leave_no_ready_pod_are_reported() {
    let world = World::with_policy("{}");
    let rollout = "apiVersion: argoproj.io/v1alpha1, kind: Rollout";
    let claim = "template: {spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}}";
    for (change, is_reported) in [
        ("spec: {strategy: {type: Recreate}}".into(), true),
        (format!("spec: {{strategy: {{type: Recreate}}, {claim}}}"), false),
        ("spec: {replicas: 0, strategy: {type: Recreate}}".into(), false),
        ("spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}".into(), false),
        ("spec: {strategy: {rollingUpdate: {maxUnavailable: 100%}}}".into(), true),
        ("spec: {replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 50%}}}".into(), false),
        ("spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 0}}}".into(), true),
        (
            "{kind: StatefulSet, spec: {replicas: 1, updateStrategy: {rollingUpdate: {maxUnavailable: 1}}}}".into(),
            false,
        ),
        ("{kind: StatefulSet, spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}".into(), true),
        ("{kind: DaemonSet, spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}}}".into(), true),
        (format!("{{{rollout}, spec: {{strategy: {{canary: {{maxUnavailable: 2}}}}}}}}"), true),
        (format!("{{{rollout}, spec: {{strategy: {{canary: {{maxUnavailable: 2, trafficRouting: {{}}}}}}}}}}"), false),
        (format!("{{{rollout}, spec: {{replicas: 1, strategy: {{blueGreen: {{}}}}}}}}"), false),
    ] {
        let findings = world.findings(&merged(deployment(pod(PAUSED)), &change));
        assert_eq!(findings == ["warning:rollout-downtime"], is_reported, "{change}: {findings:?}");
    }
}

#[test]
fn a_malformed_or_misplaced_annotation_is_named() {
    let world = World::with_policy("{}");
    for (key, value) in [
        ("pre-stop-seconds", "5s"),
        ("app-timeout-seconds", "app="),
        ("app-timeout-seconds", "ap=300,istio-proxy=5"),
        ("ignore", "nope"),
        ("prestop", "5"),
    ] {
        let findings = world.left_by_injection(&annotated(pod(PAUSED), &format!("{{drainwell.dev/{key}: '{value}'}}")));
        assert_eq!(labels(&findings), ["warning:annotation-malformed"]);
        assert!(findings[0].message.contains(&format!("drainwell.dev/{key}")));
    }
    let on_workload = annotated(deployment(pod(PAUSED)), "{drainwell.dev/ignore: all}");
    assert_eq!(world.findings(&on_workload), ["warning:annotation-malformed"]);
}

#[test]
fn findings_say_what_would_repair_them() {
    let repairs = World::with_policy("{}").review(&pod("command: [sh, -c, server]"), |review, _| {
        let mut findings = review.findings();
        review.mark_repairs(&mut findings);
        findings
            .iter()
            .map(|finding| (finding.repair.by_injection, finding.repair.by_fix, finding.repair.by_opting_in))
            .collect::<Vec<_>>()
    });
    assert_eq!(repairs, [(true, true, None), (false, false, Some(OptIn::ExecForm))]);
}

#[test]
fn a_thread_dump_does_not_end_the_pause() {
    let is_too_short = |container: &str| {
        let hook = "lifecycle: {preStop: {exec: {command: [sh, -c, 'kill -3 1; sleep 10']}}}";
        let findings = World::with_policy("{}").findings(&pod(&format!("{{{container}, {hook}}}")));
        findings.iter().any(|finding| finding.ends_with("prestop-too-short"))
    };
    assert!(!is_too_short("command: [java, -jar, app.jar]"));
    assert!(!is_too_short("env: [{name: SPRING_PROFILES_ACTIVE, value: live}]"));
    assert!(is_too_short("command: [gunicorn, app]"));
}
