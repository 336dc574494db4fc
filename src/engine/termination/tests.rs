//! Plays back what watches on a real cluster (Kubernetes 1.34, containerd) delivered.

use serde::Deserialize;
use serde_json::Value;

use super::*;
use crate::engine::kind::Kind;
use crate::engine::object::Object;
use crate::engine::pod::PodFacts;

fn recording(name: &str) -> Vec<Value> {
    let path = format!("{}/tests/data/watches/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The notes of all reports, given that each line is seen `delay` after it was recorded.
fn play_late(lines: &[Value], delay: SignedDuration) -> Vec<String> {
    let (mut record, mut notices, mut notes) = (Record::default(), Vec::new(), Vec::new());
    let mut is_next = false;
    for line in lines {
        if line["object"]["kind"] == "Event" {
            notices.extend(KubeletEvent::deserialize(&line["object"]).unwrap().notices());
            continue;
        }
        let object = Object::deserialize(&line["object"]).unwrap();
        let facts = PodFacts::read(&object, Kind::Pod, &|_| None, &|_| None);
        let status = PodStatus::deserialize(&line["object"]["status"]).unwrap();
        let pod = Sighting { deletion: Deletion::of(&object.metadata), status: &status, is_next };
        is_next = true;
        let now = line["seen"].as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>().unwrap() + delay;
        let news = record.observe(pod, &facts, &notices, now, false);
        notes.extend(news.kills.iter().map(|kill| kill.note(&facts)));
        notes.extend(news.stop.and_then(|stop| Some(format!("near: {}", stop.near_limit_note()?.1))));
        if line["type"] == "DELETED" && Record::was_forced(pod, &facts) {
            notes.push(format!("forced: {}", force_deleted(&status)));
        }
    }
    notes
}

fn play(lines: &[Value]) -> Vec<String> {
    play_late(lines, SignedDuration::ZERO)
}

fn verdicts(lines: &[Value]) -> Vec<String> {
    play(lines).iter().map(|note| note.split(':').next().unwrap().to_owned()).collect()
}

fn without_events(name: &str) -> Vec<Value> {
    recording(name).into_iter().filter(|line| line["object"]["kind"] == "Pod").collect()
}

/// The recording with one piece of its text replaced throughout.
fn edited(name: &str, from: &str, to: &str) -> Vec<Value> {
    let text = serde_json::to_string(&recording(name)).unwrap();
    assert!(text.contains(from), "{name} has no {from}");
    serde_json::from_str(&text.replace(from, to)).unwrap()
}

const SITUATIONS: [(&str, &[&str]); 19] = [
    ("clean-exit", &[]),
    ("clean-143", &[]),
    ("deaf-app", &["grace-expired"]),
    ("shell-as-pid-1", &["grace-expired"]),
    ("hook-overran", &["prestop-overran"]),
    ("hook-failed", &["grace-expired"]),
    ("grace-shortened", &["grace-shortened"]),
    ("eviction", &["grace-expired"]),
    ("sidecar", &["grace-expired"]),
    ("job-sidecar", &["grace-expired"]),
    ("deadline", &["deadline"]),
    ("node-eviction", &["node-eviction"]),
    ("own-137-then-deadline", &["unknown", "deadline"]),
    ("liveness", &["probe-restart"; 3]),
    ("own-137", &["unknown"]),
    ("out-of-memory", &[]),
    ("never-started", &[]),
    ("force-delete", &["forced"]),
    ("near-limit", &["near"]),
];

#[test]
fn each_recording_gives_exactly_its_report() {
    for (name, expected) in SITUATIONS {
        assert_eq!(verdicts(&recording(name)), expected, "{name}");
    }
}

#[test]
fn the_notes() {
    let notes =
        SITUATIONS.iter().filter_map(|(name, _)| Some(format!("{name}\n  {}\n", play(&recording(name)).first()?)));
    assert_eq!(notes.collect::<String>(), include_str!("notes.txt"));
}

#[test]
fn only_a_probes_kill_needs_the_kubelets_events() {
    for (name, expected) in SITUATIONS {
        let expected = if name == "liveness" { &["unknown"; 3] } else { expected };
        assert_eq!(verdicts(&without_events(name)), expected, "{name}");
    }
}

#[test]
fn a_version_that_is_delivered_twice_adds_nothing() {
    for (name, expected) in SITUATIONS {
        let twice = |line: Value| if line["type"] == "DELETED" { vec![line] } else { vec![line.clone(), line] };
        assert_eq!(verdicts(&recording(name).into_iter().flat_map(twice).collect::<Vec<_>>()), expected, "{name}");
    }
}

#[test]
fn the_kubelets_last_write_is_not_taken_for_a_shortened_grace_period() {
    let is_late = |line: &Value| line["object"]["metadata"]["deletionGracePeriodSeconds"] == 0;
    let mut lines = recording("deaf-app");
    lines.retain(|line| is_late(line) || line["object"]["kind"] == "Event");
    assert_eq!(verdicts(&lines), ["grace-expired"]);
    lines.retain(is_late);
    assert_eq!(verdicts(&lines), ["unknown"]);
}

#[test]
fn a_137_well_before_the_deadline_is_not_the_kubelets() {
    let [note] = &play(&edited("clean-143", r#""exitCode":143"#, r#""exitCode":137"#))[..] else { panic!() };
    assert!(note.starts_with("unknown: app exited with 137 after ") && note.contains("That is too soon"), "{note}");
}

#[test]
fn a_stop_by_the_node_is_named() {
    for reason in ["Evicted", "Terminated", "Preempting"] {
        assert_eq!(verdicts(&edited("deadline", "DeadlineExceeded", reason)), ["node-eviction"]);
    }
}

#[test]
fn the_pods_reason_does_not_explain_an_earlier_exit() {
    for reason in ["DeadlineExceeded", "Evicted"] {
        // As a controller sees it that starts afterwards.
        let mut lines = edited("own-137-then-deadline", "DeadlineExceeded", reason);
        lines.retain(|line| line["object"]["kind"] == "Event" || line["object"]["status"]["phase"] == "Failed");
        let named = if reason == "Evicted" { "node-eviction" } else { "deadline" };
        assert_eq!(verdicts(&lines), [named, "unknown"]);
        lines.retain(|line| line["object"]["kind"] == "Pod");
        assert_eq!(verdicts(&lines), [named, "unknown"]);
    }
}

#[test]
fn a_137_well_before_the_grace_period_ends_is_not_the_deadlines() {
    let grace = |seconds| format!(r#""terminationGracePeriodSeconds":{seconds}"#);
    assert_eq!(verdicts(&edited("deadline", &grace(3), &grace(30))), ["unknown"]);
}

#[test]
fn a_sleep_overruns_only_if_it_fills_the_grace_period() {
    assert_eq!(verdicts(&edited("shell-as-pid-1", r#""seconds":2"#, r#""seconds":5"#)), ["grace-expired"]);
    assert_eq!(verdicts(&edited("shell-as-pid-1", r#""seconds":2"#, r#""seconds":6"#)), ["prestop-overran"]);
}

#[test]
fn a_pod_whose_own_grace_period_is_zero_was_not_forced() {
    let grace = |seconds| format!(r#""terminationGracePeriodSeconds":{seconds}"#);
    assert!(play(&edited("force-delete", &grace(30), &grace(0))).is_empty());
}

#[test]
fn a_restart_long_ago_is_not_the_start_of_a_deletion() {
    let mut lines = recording("clean-exit");
    let mut old = lines.iter().find(|line| line["object"]["reason"] == "Killing").unwrap().clone();
    old["object"]["firstTimestamp"] = "2020-01-01T00:00:00Z".into();
    lines.insert(0, old);
    assert_eq!(play(&lines), [""; 0]);
}

#[test]
fn a_kill_older_than_an_event_is_left_alone() {
    assert_eq!(play_late(&recording("deaf-app"), SignedDuration::from_mins(59)).len(), 1);
    assert!(play_late(&recording("deaf-app"), EVENT_LIFETIME).is_empty());
}
