//! Drills without a URL.

use serde_json::json;

use crate::support::{Run, drill, run};

fn judge(flags: &str, script: &str) -> Run {
    run(&mut drill(&format!("--format json --run-for 1 {flags}"), &["sh", "-c", script]))
}

#[test]
fn the_example_worker_finishes_its_job() {
    let run = run(&mut drill("--format json --run-for 4", &["python3", "examples/python/worker.py"]));
    run.reports(0, json!({"verdict": "exits-in-time", "exitCode": 0}));
    assert!(run.stderr.ends_with("acknowledged it\nclosed the connection to the queue\n"), "{}", run.stderr);
}

#[test]
fn one_that_takes_too_long_is_killed() {
    let run = judge("--grace 0.5", "trap 'sleep 600' TERM; sleep 600 & wait");
    run.reports(1, json!({"verdict": "killed", "exitCode": 137}));
}

#[test]
fn one_without_a_handler_never_hears_the_signal_as_pid_1() {
    judge("--grace 0.5", "exec sleep 600").reports(1, json!({"verdict": "signal-never-arrived", "exitCode": 137}));
    let report = judge("--no-pid1", "exec sleep 600").reports(0, json!({"exitCode": 143}));
    assert!(report["notes"][0].as_str().unwrap().contains("as PID 1 it would ignore"), "{report}");
}

#[test]
fn an_init_that_waits_for_signals_is_not_taken_for_deaf() {
    let run = judge("--grace 0.5", "exec tini -- sh -c 'trap \"sleep 600\" TERM; sleep 600 & wait'");
    run.reports(1, json!({"verdict": "killed"}));
}

#[test]
fn children_left_behind_are_named() {
    for flags in ["", "--no-pid1"] {
        let run = judge(flags, "trap 'exit 0' TERM; sleep 600 & (setsid sleep 600 &); wait");
        run.reports(1, json!({"verdict": "leaves-children", "exitCode": 0, "leftBehind": ["sleep", "sleep"]}));
    }
}

#[test]
fn a_child_that_was_waited_for_is_not_left_behind() {
    for flags in ["", "--no-pid1"] {
        let run = judge(flags, "trap 'kill $!; wait; exit 0' TERM; sleep 600 & wait");
        run.reports(0, json!({"verdict": "exits-in-time", "leftBehind": []}));
    }
}

#[test]
fn pythons_own_helpers_are_not_left_behind_but_its_workers_are() {
    for (seconds, code, left) in [(0, 0, 0), (600, 1, 1)] {
        let worker = format!(
            "import multiprocessing, os, signal, time; signal.signal(15, lambda *_: os._exit(0)); \
             job = multiprocessing.get_context('forkserver').Process(target=time.sleep, args=[{seconds}]); \
             job.start(); job.join(); signal.pause()"
        );
        let report = run(&mut drill("--format json --run-for 6", &["python3", "-c", &worker])).reports(code, json!({}));
        assert_eq!(report["leftBehind"].as_array().unwrap().len(), left, "{report}");
    }
}
