use drainwell::webhook::review::{self, Webhook};
use serde_json::{Value, json};

use crate::fixture::*;

const DENY: &str = "{onViolation: Deny, inject: {gracePeriod: false}}";

fn needing(timeout: u32) -> Value {
    deployment(pod(&format!(
        "{{command: [gunicorn, --graceful-timeout={timeout}, app], lifecycle: {{preStop: {{sleep: {{seconds: 5}}}}}}}}"
    )))
}

fn respond(world: &World, object: &Value) -> Value {
    let request = json!({"request": {"uid": "1", "operation": "CREATE", "namespace": NAMESPACE, "object": object}});
    let answer = review::parse(request.to_string().as_bytes()).unwrap().answer(Webhook::Validate, &world.index);
    serde_json::from_slice::<Value>(&answer.json).unwrap()["response"].take()
}

#[test]
fn a_refusal_gives_the_rule_the_sum_the_remedy_and_the_way_around() {
    let words = "grace-too-short: app can be killed before it has finished: 5 (preStop hook) + 40 (--graceful-timeout) + 5 = 50, \
                 has 30. To fix it, set terminationGracePeriodSeconds to 50 or more.";
    let refused = respond(&World::with_policy(DENY), &needing(40));
    let way_around = "To admit it anyway, annotate the pod template with drainwell.dev/ignore: \"grace-too-short\".";
    assert_eq!(
        (&refused["allowed"], &refused["status"]["message"]),
        (&json!(false), &json!(format!("{words}\n{way_around}")))
    );
    let warned = respond(&World::with_policy("{inject: {gracePeriod: false}}"), &needing(40));
    assert_eq!(warned, json!({"uid": "1", "allowed": true, "warnings": [words]}));
}

#[test]
fn what_injection_repairs_is_not_held_against_a_workload() {
    assert_eq!(respond(&World::with_policy("{onViolation: Deny}"), &needing(40)), json!({"uid": "1", "allowed": true}));
}

#[test]
fn an_update_is_refused_only_for_a_new_violation() {
    let world = World::with_policy(DENY);
    let is_refused = |new: &Value, old: &Value| !world.decide(new, Some(old)).refused.is_empty();
    assert!(!is_refused(&merged(needing(40), "spec: {replicas: 9}"), &needing(40)));
    assert!(!is_refused(&needing(35), &needing(40)));
    assert!(is_refused(&needing(45), &needing(40)));
    assert!(is_refused(&needing(40), &needing(10)));
    assert!(!is_refused(&merged(needing(45), "metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}"), &needing(10)));

    let world = World::with_policy("{rules: {rollout-downtime: Deny}}");
    let two = merged(needing(10), "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}");
    let one = merged(two.clone(), "spec: {replicas: 1}");
    assert_eq!((world.decide(&one, None).refused.len(), world.decide(&one, Some(&two)).refused.len()), (1, 0));
}

#[test]
fn owned_objects_hooks_and_restores_are_never_refused() {
    let world = World::with_policy(DENY);
    for (metadata, warnings) in [
        ("ownerReferences: [{apiVersion: example.com/v1, kind: App, controller: true}]", 0),
        ("annotations: {helm.sh/hook: pre-upgrade}", 1),
        ("labels: {velero.io/restore-name: monday}", 1),
    ] {
        let decision = world.decide(&merged(needing(40), &format!("metadata: {{{metadata}}}")), None);
        assert_eq!((decision.refused.len(), decision.tolerated.len()), (0, warnings), "{metadata}");
    }
    assert!(world.decide(&pod("{}"), None).refused.is_empty());
    assert_eq!(labels(&world.decide(&ownerless(pod("{}")), None).refused), ["error:prestop-missing"]);
}

#[test]
fn only_the_restore_itself_is_spared() {
    let world = World::with_policy(DENY);
    let restored =
        |seconds, name| merged(needing(seconds), &format!("metadata: {{labels: {{velero.io/restore-name: {name}}}}}"));
    for (name, refusals) in [("monday", 1), ("tuesday", 0)] {
        assert_eq!(world.decide(&restored(40, name), Some(&restored(10, "monday"))).refused.len(), refusals);
    }
}

#[test]
fn the_way_around_a_probes_grace_period_keeps_the_pods() {
    let container =
        "{command: [gunicorn, --graceful-timeout=120], livenessProbe: {exec: {}, terminationGracePeriodSeconds: 20}}";
    let decision = World::with_policy("{onViolation: Deny}").decide(&deployment(pod(container)), None);
    assert!(decision.way_around.ends_with("set its terminationGracePeriodSeconds to 130."), "{decision:?}");
}

#[test]
fn warnings_fit_what_the_api_server_passes_on() {
    let mut pod = pod("name: \"a\\nb\\e[2J\"");
    for number in 0..200 {
        pod = with_container(pod, &format!("name: c{number}"));
    }
    let response = respond(&World::with_policy("{inject: {preStop: false}}"), &deployment(pod));
    let warnings: Vec<&str> =
        response["warnings"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    assert!(warnings.concat().len() < 4096 && !warnings.concat().contains(char::is_control));
    assert!(warnings.last().unwrap().contains(&format!("and {} more", 201 - (warnings.len() - 1))));
}

#[test]
fn a_malformed_review_is_an_error() {
    let containers = json!({"request": {"uid": "1", "operation": "CREATE", "object": {"spec": {"containers": vec![json!({}); 1001]}}}});
    let nested = format!(
        r#"{{"request":{{"uid":"1","operation":"CREATE","object":{}"#,
        r#"{"spec":{"template":"#.repeat(10_000)
    );
    for body in
        [&b""[..], b"{}", b"\xff", br#"{"request":{"uid":"1"}}"#, containers.to_string().as_bytes(), nested.as_bytes()]
    {
        assert!(review::parse(body).is_err_and(|error| error.starts_with("not an AdmissionReview")));
    }
}

#[test]
fn a_pods_containers_share_one_limit_on_reading_scripts() {
    let script = format!("# {}\nserver | tee log", "x".repeat(30_000));
    let mut pod = merged(pod("ports: null"), "spec: {containers: []}");
    for number in 0..20 {
        pod = with_container(pod, &json!({"name": format!("c{number}"), "command": ["sh", "-c", script]}).to_string());
    }
    assert_eq!(World::with_policy("{}").findings(&pod), ["error:shell-loses-signal"; 8]);
}
