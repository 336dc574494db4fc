//! Each verdict, from a real server with slow requests in flight.

use serde_json::json;

use crate::support::{Run, demo_server, drill, drill_server, free_port, run};

const JAVA: [&str; 4] = ["java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "examples/java/Server.java"];
const NODE: [&str; 2] = ["node", "examples/node/server.js"];
const NODE_FIXTURE: &str = "tests/drill/programs/server.mjs";

fn judge(flags: &str, command: &[&str]) -> Run {
    run(&mut drill_server(&format!("--format json {flags}"), command))
}

fn judge_impatient(seconds: &str, command: &[&str]) -> Run {
    run(drill_server("--format json", command).env("SHUTDOWN_SECONDS", seconds))
}

fn judge_nginx(signal: &str, shutdown_timeout: &str) -> Run {
    let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
    let config = include_str!("../../examples/nginx/nginx.conf")
        .replace("listen 8080", &format!("listen 127.0.0.1:{port}"))
        .replace("worker_shutdown_timeout 20s", &format!("worker_shutdown_timeout {shutdown_timeout}"));
    std::fs::write(directory.path().join("nginx.conf"), config).unwrap();
    let nginx = ["nginx", "-p", directory.path().to_str().unwrap(), "-e", "stderr", "-c", "nginx.conf"];
    run(&mut drill(&format!("--format json --signal {signal} --url http://127.0.0.1:{port}/slow"), &nginx))
}

#[test]
fn java_without_a_hook_cuts() {
    let run = judge("", &[&JAVA[..3], &["tests/drill/programs/NoHook.java"]].concat());
    run.reports(1, json!({"exitCode": 143, "requests": {"inFlight": 4, "cut": 4}}));
}

#[test]
fn java_with_a_patient_hook_drains() {
    judge("", &JAVA).reports(0, json!({"verdict": "drains", "exitCode": 143, "requests": {"answered": 4}}));
}

#[test]
fn java_with_an_impatient_hook_cuts() {
    judge_impatient("1", &JAVA).reports(1, json!({"verdict": "app-timeout-too-short", "requests": {"cut": 4}}));
}

#[test]
fn node_with_a_handler_drains() {
    let expected = json!({"verdict": "drains", "exitCode": 0, "pid1": true, "notes": [], "requests": {"answered": 4}});
    let report = judge("", &NODE).reports(0, expected);
    assert!(report["requests"]["refusedAfterSignal"].as_u64() > Some(0), "{report}");
    assert!(report["suggestedAppTimeoutSeconds"].as_u64() >= Some(3), "{report}");
}

#[test]
fn node_with_a_short_timeout_cuts() {
    judge_impatient("1", &NODE).reports(1, json!({"verdict": "app-timeout-too-short", "requests": {"cut": 4}}));
}

#[test]
fn node_without_a_handler_ignores_the_signal_as_pid_1() {
    let run = judge("--grace 2", &["node", NODE_FIXTURE]);
    run.reports(1, json!({"verdict": "signal-never-arrived", "exitCode": 137, "killed": true}));
}

#[test]
fn node_without_a_handler_cuts_as_an_ordinary_process() {
    let expected = json!({"verdict": "exits-without-draining", "exitCode": 143, "pid1": false, "requests": {"cut": 4}});
    judge("--no-pid1", &["node", NODE_FIXTURE]).reports(1, expected);
}

#[test]
fn a_shell_keeps_the_signal_from_a_good_server() {
    let script = ["sh", "-c", &format!("node {NODE_FIXTURE} closes; true")];
    let report = judge("--grace 2", &script).reports(1, json!({"verdict": "signal-never-arrived", "exitCode": 137}));
    assert!(report["remedy"].as_str().unwrap().contains("exec"), "{report}");
}

#[test]
fn a_shell_that_is_not_pid_1_takes_its_server_down() {
    let script = ["sh", "-c", &format!("node {NODE_FIXTURE} closes; true")];
    let expected = json!({"verdict": "signal-never-arrived", "exitCode": 143, "requests": {"cut": 4}});
    judge("--no-pid1", &script).reports(1, expected);
}

#[test]
fn an_init_does_not_help_a_shell() {
    let script = ["tini", "--", "sh", "-c", &format!("node {NODE_FIXTURE} closes; true")];
    judge("", &script).reports(1, json!({"verdict": "signal-never-arrived", "killed": false, "requests": {"cut": 4}}));
}

#[test]
fn a_script_that_passes_the_signal_on_and_does_not_wait_is_blamed() {
    let run = judge("", &["sh", "-c", "trap 'kill $!; sleep 0.8; exit' TERM; node examples/node/server.js & wait"]);
    let report = run.reports(1, json!({"verdict": "exits-without-draining", "requests": {"cut": 4}}));
    assert!(report["summary"].as_str().unwrap().contains("did not wait for the app"), "{report}");
}

#[test]
fn a_good_server_is_killed_when_the_grace_period_is_too_short() {
    judge("--grace 1", &NODE).reports(1, json!({"verdict": "killed", "exitCode": 137, "requests": {"cut": 4}}));
}

#[test]
fn nginx_cuts_on_term() {
    judge_nginx("TERM", "20s").reports(1, json!({"verdict": "exits-without-draining", "requests": {"cut": 4}}));
}

#[test]
fn nginx_drains_on_quit() {
    judge_nginx("QUIT", "20s").reports(0, json!({"verdict": "drains", "leftBehind": [], "requests": {"answered": 4}}));
}

#[test]
fn nginx_cuts_on_quit_with_a_short_timeout() {
    judge_nginx("QUIT", "1s").reports(1, json!({"verdict": "app-timeout-too-short", "requests": {"cut": 4}}));
}

#[test]
fn gunicorn_drains() {
    let gunicorn = ["gunicorn", "--chdir=examples/python", "--bind=127.0.0.1:PORT", "--workers=4", "app:wsgi"];
    judge("", &gunicorn).reports(0, json!({"verdict": "drains", "exitCode": 0, "requests": {"cut": 0}}));
}

#[test]
fn a_queue_that_gunicorn_never_read_is_reported_apart() {
    let gunicorn = ["gunicorn", "--chdir=examples/python", "--bind=127.0.0.1:PORT", "app:wsgi"];
    let expected = json!({"verdict": "drains", "requests": {"answered": 1, "queued": 1, "cut": 0}});
    judge("--connections 2", &gunicorn).reports(0, expected);
}

#[test]
fn uvicorn_drains() {
    let uvicorn = ["uvicorn", "--app-dir=examples/python", "--port=PORT", "app:asgi"];
    judge("", &uvicorn).reports(0, json!({"verdict": "drains", "requests": {"answered": 4}}));
}

#[test]
fn error_replies_are_not_cuts_and_fail_too() {
    let expected = json!({"verdict": "error-replies", "exitCode": 0, "requests": {"errorReplies": 4, "cut": 0}});
    judge("", &["node", NODE_FIXTURE, "cancels"]).reports(1, expected);
}

#[test]
fn the_request_is_as_the_flags_say_and_an_open_connection_is_noted() {
    let run = judge("--method put --header X-Token:abc --body hello", &["node", NODE_FIXTURE, "closes"]);
    let report = run.reports(0, json!({"verdict": "drains"}));
    assert!(run.stderr.contains("got PUT /slow abc hello"), "{}", run.stderr);
    assert!(report["notes"][0].as_str().unwrap().contains("Connection: close"), "{report}");
}

#[test]
fn a_crash_after_draining_fails() {
    let server = [demo_server("500"), vec!["--exit-code=3"]].concat();
    let run = judge("--ready-url http://127.0.0.1:PORT/healthz", &server);
    run.reports(1, json!({"verdict": "unclean-exit", "exitCode": 3, "requests": {"cut": 0}}));
}

#[test]
fn quick_requests_test_nothing() {
    // On a busy machine even these may be caught in flight.
    let mut runs = (0..20).map(|_| run(&mut drill_server("--connections 1", &demo_server("0"))));
    assert!(runs.any(|run| run.code == Some(0) && run.stdout.contains("draining was not tested")));
}

#[test]
fn the_text_report_has_a_timeline_a_verdict_and_a_suggestion() {
    let run = run(&mut drill_server("", &demo_server("1000")));
    for part in ["keep-alive  ━", "2 answered", "┗ SIGTERM", "PASS    It drains", "exit code 0", "appTimeoutSeconds: "]
    {
        assert!(run.stdout.contains(part), "no {part:?} in:\n{}", run.stdout);
    }
}

#[test]
fn a_cut_is_seen_in_a_reply_that_states_no_length() {
    let judge = |mode| judge("", &["python3", "tests/drill/programs/unframed.py", mode]);
    judge("cut").reports(1, json!({"requests": {"cut": 4}}));
    judge("drain").reports(0, json!({"verdict": "drains"}));
}
