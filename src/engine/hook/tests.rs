use serde_json::{Value, json};

use super::*;
use crate::engine::spec::Container;

fn hook(handler: Value) -> Hook {
    let env = json!([
        {"name": "PAUSE", "value": "12"},
        {"name": "MANAGEMENT_ENDPOINTS_WEB_BASE_PATH", "value": "/manage"},
        {"name": "SECRET", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]);
    let container: Container = serde_json::from_value(json!({"env": env, "lifecycle": {"preStop": handler}})).unwrap();
    read(container.pre_stop(), &Environment::new(&container, &|_| None, None), App::default())
}

fn exec(command: &[&str]) -> Hook {
    hook(json!({"exec": {"command": command}}))
}

fn sh(script: &str) -> Hook {
    exec(&["/bin/sh", "-c", script])
}

/// The pause, the known length with `+` if there may be more, and what else it does.
fn summary(hook: Hook) -> String {
    let Hook::Script(script) = hook else { return format!("{hook:?}") };
    let pause = script.pause.map_or("?".into(), |pause| pause.to_string());
    let marks = [
        (!script.fully_known, "+"),
        (script.stops_app, " stops"),
        (script.waits_for_app, " waits"),
        (script.deregisters, " leaves"),
    ];
    let marks: String = marks.iter().filter(|(set, _)| *set).map(|(_, mark)| *mark).collect();
    format!("{pause} of {}{marks}", script.known_length)
}

#[test]
fn a_sleep_is_read_in_every_spelling() {
    for (hook, at_least, at_most) in [
        (exec(&["sleep", "5"]), 5, 5),
        (exec(&["/bin/sleep", "1m", "30s"]), 90, 90),
        (exec(&["/bin/busybox", "sleep", "0.5"]), 0, 1),
        (exec(&["/usr/bin/env", "bash", "-ec", "exec sleep 1.5m"]), 90, 90),
        (exec(&["timeout", "10", "sleep", "60"]), 10, 10),
        (exec(&["sh", "-c", "sleep $0", "8"]), 8, 8),
        (sh("sleep $PAUSE"), 12, 12),
        (sh("sleep \"${PAUSE:-3}s\""), 12, 12),
        (sh("sleep $((PAUSE + 3))"), 15, 15),
        (sh("# let endpoints catch up\nset -e\nT=2\nsleep $T && sleep 3\n"), 5, 5),
        (sh("sleep 0.1; sleep 2.7; sleep 0.2"), 3, 3),
        (sh("sleep 5 || true"), 5, 5),
        (sh("sleep 5 >/dev/null 2>&1 <&-"), 5, 5),
        (exec(&["bash", "-c", "{ sleep 5; } &> /dev/null"]), 5, 5),
    ] {
        assert_eq!(hook, Hook::ExecSleep { at_least, at_most });
    }
}

#[test]
fn a_sleep_with_any_other_effect_is_not_only_a_sleep() {
    for (script, expected) in [
        ("> /tmp/draining; sleep 10", "10 of 10"),
        ("sleep 10; > /tmp/done", "10 of 10"),
        ("sleep 10 > /tmp/draining", "10 of 10"),
        ("sleep 10 2>&1 >> /dev/null.log", "10 of 10"),
        (">/tmp/draining sleep 10", "10 of 10"),
        ("exec > /tmp/draining; sleep 10", "10 of 10"),
        ("{ sleep 10; } > /tmp/draining", "10 of 10"),
        ("(sleep 10) >& /tmp/draining", "10 of 10"),
        ("pause() { sleep 10; } > /tmp/draining; pause", "10 of 10"),
        ("eval '> /tmp/draining'; sleep 10", "10 of 10"),
        ("sh -c '> /tmp/draining'; sleep 10", "10 of 10"),
        ("/usr/bin/time -o /tmp/took sleep 10", "10 of 10"),
        ("flock /tmp/job.lock sleep 10", "? of 10+"),
        ("sleep 5; flock -w 25 /tmp/job.lock true", "? of 5+"),
    ] {
        assert_eq!(summary(sh(script)), expected, "{script}");
    }
}

#[test]
fn a_sleep_that_cannot_run_lasts_no_time() {
    for (command, misfire) in [
        (&["sleep 5"][..], Misfire::OneWord),
        (&["sh", "-c", "sleep", "5"], Misfire::NoLength),
        (&["sleep", "$(PAUSE)"], Misfire::Unexpanded),
        (&["sleep", "5ms"], Misfire::BadLength),
        (&["sleep", "-1"], Misfire::BadLength),
    ] {
        std::assert_matches!(exec(command), Hook::Script(script) if script.misfire == Some(misfire), "{command:?}");
        assert_eq!(summary(exec(command)), "0 of 0", "{command:?}");
    }
}

#[test]
fn scripts_are_added_up() {
    for (script, expected) in [
        ("touch /tmp/draining; sleep 10", "10 of 10"),
        (": > /tmp/draining; sleep 10", "10 of 10"),
        ("sleep ${UNSET:-7}", "7 of 7"),
        ("sleep $SECRET", "? of 0+"),
        ("sleep $UNSET", "? of 0+"),
        ("sleep infinity", "? of 0+"),
        ("/prestop.sh", "? of 0+"),
        ("sleep 'unterminated", "? of 0+"),
        ("curl -X POST localhost/drain; sleep 10", "? of 10+"),
        ("sleep 10 &", "? of 0+"),
        ("echo; sleep 3 | sleep 4", "4 of 4"),
        ("for i in 1 2 3; do sleep 2; done", "6 of 6"),
        ("for i in $(seq 1 10); do echo $i; sleep 1; done", "10 of 10"),
        ("for i in $(seq 10); do [ -e done ] && break; sleep 1; done", "? of 0+"),
        ("if [ -e x ]; then sleep 5; else sleep 9; fi", "? of 9+"),
        ("if [ $PAUSE = 12 ]; then sleep 5; fi", "5 of 5"),
        ("[ -e x ] && sleep 5", "? of 5+"),
        ("[ -e x ] || exit 0; sleep 5", "? of 5+"),
        ("for i in 1 2 3; do [ -e x ] || sleep 2; done; sleep 1", "? of 7+"),
        ("sleep 60 & wait", "60 of 60"),
        ("sleep 2; sleep 6 & wait $!; sleep 1", "9 of 9"),
        ("sleep 60 & sleep 1 & wait", "? of 1+"),
        ("pause() { sleep $1; }; echo a; pause 2; pause 3", "5 of 5"),
        ("x=$(slow-check); sleep 1", "? of 1+"),
        ("echo \"$(date) stopping\"; sleep 1", "1 of 1"),
        ("while [ $(ss -tn | wc -l) -gt 1 ]; do sleep 1; done", "? of 0+"),
    ] {
        assert_eq!(summary(sh(script)), expected, "{script}");
    }
}

#[test]
fn the_pause_ends_when_the_app_is_told_to_stop() {
    for (script, expected) in [
        ("nginx -s quit", "0 of 0 stops"),
        ("kill -TERM 1; sleep 30", "0 of 30 stops"),
        ("sleep 5 && kill -s SIGINT 1", "5 of 5 stops"),
        ("kill $(cat /run/app.pid)", "0 of 0 stops"),
        ("pkill -f helper; sleep 10", "? of 10 stops"),
        ("timeout 90 sh -c 'sleep 10; nginx -s quit; sleep 100'", "10 of 90 stops"),
        ("timeout 5 sh -c 'sleep 10; nginx -s quit'", "5 of 5"),
        ("kill -USR1 1; sleep 20", "20 of 20"),
        ("kill -1 1; sleep 20", "20 of 20"),
        ("sleep 5; nginx -s quit; while killall -0 nginx; do sleep 1; done", "5 of 5+ stops waits"),
        ("sleep 2; pkill -QUIT php-fpm; while [ -e /run/fpm.pid ]; do sleep 1; done", "2 of 2+ stops waits"),
        ("appctl stop; while pgrep app; do sleep 1; done", "? of 0+ waits"),
        ("while pgrep other; do sleep 1; done", "? of 0+"),
        ("killall -w -QUIT nginx", "0 of 0+ stops waits"),
        ("/wait-shutdown", "0 of 0+ stops waits"),
        ("kong quit --wait=15", "15 of 15+ stops waits"),
        ("sleep 10; curl -sXPOST localhost:8080/actuator/shutdown", "10 of 10 stops"),
        ("wget -qO- --post-data= http://localhost/manage/shutdown", "0 of 0 stops"),
        ("curl -X PUT localhost:8500/v1/agent/service/deregister/web; sleep 30", "? of 30+ leaves"),
        ("curl -X DELETE $SECRET/eureka/apps/WEB/$HOSTNAME; sleep 30", "? of 30+ leaves"),
    ] {
        assert_eq!(summary(sh(script)), expected, "{script}");
    }
}

#[test]
fn only_the_sleeps_before_the_stop_come_before_the_apps_timeout() {
    for (script, expected) in [
        ("curl localhost/drain; sleep 10; kill 1; sleep 30", 10),
        ("[ -e x ] && sleep 5; sleep 10; nginx -s quit; sleep 30", 15),
        ("curl localhost/drain; sleep 10; pkill helper; sleep 30", 40),
        ("curl localhost/drain; sleep 10", 10),
    ] {
        std::assert_matches!(sh(script), Hook::Script(hook) if hook.before_stop == expected, "{script}");
    }
}

#[test]
fn hooks_that_cannot_work_are_broken() {
    let get = |path| hook(json!({"httpGet": {"path": path, "port": 80}}));
    assert_eq!(hook(json!({"tcpSocket": {"port": 80}})), Hook::Broken(Breakage::TcpSocket));
    for hook in [get("/actuator/shutdown"), get("manage/shutdown/"), sh("curl -s localhost/actuator/shutdown")] {
        assert_eq!(hook, Hook::Broken(Breakage::GetOnSpringShutdown));
    }
    assert_eq!(summary(get("/shutdown")), "? of 0+");
    assert_eq!(summary(get("/offline")), "? of 0+ leaves");
    assert_eq!(summary(sh("sleep 5; curl localhost/actuator/shutdown")), "5 of 5");
}
