//! What real shells cannot show. `tests/shell` compares verdicts and rewrites with them.

use serde_json::{Value, json};

use super::*;
use crate::engine::kind::Kind;
use crate::engine::pod::PodFacts;

const FOUND_BY_FUZZING: &[&str] = &["set else -ea | Z & p=$!429$$$$$$$$$$$$$$$$$$$$$49dumb-67init"];

fn launch_of(container: Value, image: Option<&ImageConfig>) -> Launch {
    let container: Container = serde_json::from_value(container).unwrap();
    launch(&container, &Environment::new(&container, &|_| None, image), image, true)
}

fn of(command: &[&str]) -> Launch {
    let env = json!([
        {"name": "ROLE", "value": "web"},
        {"name": "CMD", "value": "hunter2 --port 80"},
        {"name": "FLAGS", "value": "--timeout 7"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]);
    launch_of(json!({"command": command, "env": env}), None)
}

fn sh(script: &str) -> Launch {
    of(&["sh", "-c", script])
}

fn rewritten(script: &str) -> String {
    let mut script = script.to_owned();
    for insertion in sh(&script).path.exec_insertions.iter().rev() {
        script.insert_str(insertion.offset, ExecInsertion::TEXT);
    }
    script
}

fn image(entrypoint: &[&str], cmd: &[&str], stop_signal: Option<&str>) -> ImageConfig {
    let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
    ImageConfig {
        entrypoint: words(entrypoint),
        cmd: words(cmd),
        env: Vec::new(),
        stop_signal: stop_signal.map(Into::into),
    }
}

#[test]
fn the_app_is_found_behind_shells_and_wrappers() {
    for (command, expected) in [
        (&["sh", "-c", "migrate && exec app $FLAGS \"$FLAGS\""][..], "app|--timeout|7|--timeout 7"),
        (&["sh", "-c", "app $(FLAGS) ${WAIT:-5} $((2 * 30 + 5)) $TOKEN"], "app|--timeout|7|5|65|\u{FFFD}"),
        (&["bash", "-c", "T=9; [ -e x ] && U=1; app a\\ b\"$T\"'$T' $U"], "app|a b9$T|\u{FFFD}"),
        (&["sh", "-c", "O='-Da=1'; if [ -e x ]; then O=\"$O -Db\"; fi; app \"$O\""], "app|-Da=1\u{FFFD}"),
        (&["sh", "-c", "case $ROLE in worker) exec jobs-runner;; web) exec web;; esac"], "web"),
        (&["sh", "-c", "if [ $ROLE = web ]; then T=1; T=2; else T=3; fi; exec web $T"], "web|2"),
        (&["sh", "-c", "app x 2>&1 | tee log"], "app|x"),
        (&["sh", "-c", "app x & wait"], "app|x"),
        (&["bash", "-c", "gunicorn wsgi; report"], "gunicorn|wsgi"),
        (&["tini", "-g", "--", "gosu", "app", "bundle", "exec", "puma", "-w2"], "puma|-w2"),
        (&["sudo", "-Eu", "app", "A=1", "poetry", "run", "uvicorn"], "uvicorn"),
        (&["setpriv", "--reuid", "1", "--regid=1", "su-exec", "app", "uv", "run", "--frozen", "app"], "app"),
        (&["su", "app", "-c", "exec app x"], "app|x"),
        (&["runuser", "-u", "app", "--", "app", "-c", "x"], "app|-c|x"),
        (&["/entrypoint", "bash", "-c", "exec app x"], "app|x"),
        (&["./wait-for-it.sh", "db:5432", "--", "app"], "app"),
    ] {
        assert_eq!(of(command).programs.last().unwrap().argv.join("|"), expected, "{command:?}");
    }
}

#[test]
fn a_program_sees_exported_variables_only() {
    let launch = of(&["env", "A=1", "sh", "-c", "B=2; export C=3; ROLE=x; (export F=6); D=4 exec env E=5 app"]);
    let seen: Vec<_> = launch.programs[0].assignments.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(seen, ["A=1", "C=3", "ROLE=x", "D=4", "E=5"]);
}

#[test]
fn what_cannot_be_seen_is_not_reported() {
    for script in [
        "$TOKEN",
        "$(TOKEN)",
        "$UNSET --port 80",
        "eval \"$TOKEN\"",
        ". /start.sh",
        ". /lib.sh; app & wait",
        "trap \"$TOKEN\" TERM; app & wait",
        "trap 'appctl stop' TERM; app & wait",
        "trap 'kill $p; wait' QUIT; app & p=$!; wait",
        "app 'unterminated",
        "if app; then",
        "app <<END\nx\n END\nEND\n",
        "app <<END\nx\nEND; y\nEND\n",
        "echo done",
        "source /secrets && app",
        "",
    ] {
        assert_eq!(sh(script).path, SignalPath::default(), "{script}");
    }
    assert_eq!(launch_of(json!({"args": ["sh", "-c", "app"]}), None).path, SignalPath::default());
    assert_eq!(launch_of(json!({"args": ["--port", "80"]}), None), Launch::default());
}

#[test]
fn a_script_with_no_child_to_drain_needs_only_a_prompt_trap() {
    for (script, lost) in [
        ("trap 'exit 0' TERM; while true; do date; sleep 1; done", false),
        ("trap 'exit 0' TERM; while true; do backup; sleep 3600 & wait; done", false),
        ("trap 'kill $! 2>/dev/null; wait; exit 0' TERM; while true; do backup; sleep 3600 & wait; done", false),
        ("trap true INT TERM; sleep infinity & wait", false),
        ("trap 'exit 0' TERM; while true; do date; sleep 300; done", true),
        ("trap 'exit 0' TERM; while true; do backup; sleep 300; done", true),
        ("trap 'exit 0' TERM; sleep infinity", true),
        ("while true; do date; sleep 1; done", true),
        ("while sleep 5; do date; done", true),
        ("sleep infinity & wait", true),
        ("until nc -z db 5432; do sleep 1; done; echo ready", false),
    ] {
        assert_eq!(sh(script).path.shell_loss.is_some(), lost, "{script}");
    }
    assert_eq!(of(&["tini", "--", "sh", "-c", "while true; do date; sleep 1; done"]).path.shell_loss, None);
}

#[test]
fn the_advice_suits_a_script_that_has_no_server() {
    let loss = |script| sh(script).path.shell_loss.unwrap();
    assert!(loss("while true; do sysctl -w a=1; sleep 10; done").remedy.contains("soon done, start the script with"));
    assert!(!loss("sleep infinity").problem.contains("dash"));
}

#[test]
fn a_server_in_the_background_is_lost_whatever_stands_in_front() {
    for script in ["gunicorn wsgi & exec proxy", "gunicorn wsgi & proxy"] {
        let path = sh(script).path;
        assert!(path.shell_loss.unwrap().problem.contains("leaves gunicorn in the background"), "{script}");
        assert_eq!(path.exec_insertions, []);
    }
    assert_eq!(sh("warm-cache & exec gunicorn wsgi").path, SignalPath::default());
}

#[test]
fn in_a_shared_process_namespace_a_shell_dies_of_the_signal() {
    let loses = |field: &str, script: &str| {
        let pod = json!({"spec": {field: true, "containers": [{"command": ["sh", "-c", script]}]}});
        let pod = PodFacts::read(&serde_json::from_value(pod).unwrap(), Kind::Pod, &|_| None, &|_| None);
        pod.containers[0].signal.shell_loss.is_some()
    };
    assert!(loses("hostNetwork", "sleep infinity"));
    for field in ["shareProcessNamespace", "hostPID"] {
        assert!(!loses(field, "sleep infinity") && loses(field, "app"));
    }
}

#[test]
fn exec_is_withheld_unless_it_provably_keeps_the_meaning_and_helps() {
    for script in [
        "$CMD",
        "cd x; $(CMD)",
        "app --token $(TOKEN)",
        ". ./env.sh; app",
        "eval $(ssh-agent); app",
        "alias app=other\napp",
        "trap 'rm lock' EXIT; app",
        "run() { app; }; x=$(run); run",
        "run() { app; }; run; run",
        "app; if [ $? != 0 ]; then notify; fi",
        "gunicorn wsgi; report",
        "nginx -c /etc/n.conf -g 'daemon off;'; cleanup",
        "celery worker -c 4; cleanup",
        "if [ -e x ]; then app; else app | tee log; fi",
        "sh -c 'app; true'",
        "sh -c app",
        "./start.sh",
        "%app",
        "sleep infinity",
    ] {
        assert!(sh(script).path.shell_loss.is_some(), "{script}");
        assert_eq!(rewritten(script), script);
    }
}

#[test]
fn insertions_are_placed_in_the_word_as_it_is_written() {
    assert_eq!(rewritten("echo $(FLAGS) $$ é $(date); app $(ROLE)"), "echo $(FLAGS) $$ é $(date); exec app $(ROLE)");
    let launch = launch_of(json!({"command": ["sh", "-c"], "args": ["cd x; app"]}), None);
    assert_eq!(launch.path.exec_insertions, [ExecInsertion { word: Word::Args(0), offset: 6 }]);
}

#[test]
fn inputs_found_by_fuzzing_are_not_rewritten() {
    for script in FOUND_BY_FUZZING {
        assert_eq!(rewritten(script), *script);
    }
}

#[test]
fn launchers_are_warned_about() {
    for (command, warned) in [
        (&["npm", "start"][..], true),
        (&["npm", "--prefix", "web", "run", "serve"], true),
        (&["yarn", "serve"], true),
        (&["tini", "--", "pnpm", "start"], true),
        (&["npx", "next", "start"], true),
        (&["docker-entrypoint.sh", "npm", "start"], true),
        (&["flock", "/lock", "app"], true),
        (&["dumb-init", "--", "bash", "-c", "exec celery -A tasks worker"], true),
        (&["tini", "-g", "--", "python", "-m", "celery", "worker"], true),
        (&["flock", "--no-fork", "/lock", "app"], false),
        (&["npm", "ci"], false),
        (&["sh", "-c", "npm run migrate && exec node server.js"], false),
        (&["tini", "--", "celery", "worker"], false),
        (&["dumb-init", "--single-child", "celery", "worker"], false),
        (&["env", "DUMB_INIT_SETSID=0", "dumb-init", "celery", "worker"], false),
        (&["dumb-init", "celery", "worker", "--pool=solo"], false),
        (&["dumb-init", "celery", "beat"], false),
    ] {
        let path = of(command).path;
        assert_eq!((path.launcher_loss.is_some(), path.shell_loss), (warned, None), "{command:?}");
    }
    assert!(sh("npm start").path.launcher_loss.is_some());
    assert_eq!(rewritten("npm start"), "exec npm start");
}

#[test]
fn the_image_is_merged_as_the_kubelet_does() {
    let shell_form = image(&["/bin/sh", "-c", "java -jar app.jar"], &["ignored"], None);
    let path = launch_of(json!({"args": ["--verbose"]}), Some(&shell_form)).path;
    assert_eq!((path.shell_loss.unwrap().word, path.exec_insertions), (None, Vec::new()));
    assert_eq!(launch_of(json!({"command": ["app"]}), Some(&shell_form)).programs[0].argv, ["app"]);

    let exec_form = image(&["tini", "--"], &["app", "$(ROLE)"], None);
    let launch = launch_of(json!({"env": [{"name": "ROLE", "value": "web"}]}), Some(&exec_form));
    assert_eq!(launch.programs[0].argv, ["app", "$(ROLE)"]);
    let launch = launch_of(json!({"args": ["sh", "-c", "app"]}), Some(&exec_form));
    assert_eq!(launch.path.exec_insertions, [ExecInsertion { word: Word::Args(2), offset: 0 }]);
}

#[test]
fn a_trap_must_name_the_signal_that_is_sent() {
    let command = json!(["sh", "-c", "trap 'kill $p; wait' TERM; app & p=$!; wait"]);
    let quits = image(&[], &[], Some("SIGQUIT"));
    assert!(launch_of(json!({"command": command}), Some(&quits)).path.shell_loss.unwrap().problem.contains("SIGQUIT"));
    let overridden = json!({"command": command, "lifecycle": {"stopSignal": "SIGTERM"}});
    assert_eq!(launch_of(overridden, Some(&quits)).path.shell_loss, None);
    let rewrites = ["dumb-init", "-c", "--rewrite", "15:2", "sh", "-c", "trap 'kill $p; wait' INT; app & p=$!; wait"];
    assert_eq!(of(&rewrites).path.shell_loss, None);
}

#[test]
fn findings_name_programs_and_no_values() {
    let hazard = sh("cd /app && /usr/bin/java -jar app.jar").path.shell_loss.unwrap();
    assert_eq!((hazard.remedy.as_str(), hazard.word), ("put exec before java", Some(Word::Command(2))));
    for script in ["$CMD", "$(CMD)", "$CMD & wait", "eval \"$CMD\"", "sh -c \"$CMD\"", "'\u{1b}[2Jhunter2'"] {
        let hazard = sh(script).path.shell_loss.unwrap();
        assert!(!format!("{hazard:?}").contains("hunter2"), "{script}: {hazard:?}");
    }
}

#[test]
fn scripts_past_a_limit_are_unknown_on_a_small_stack() {
    let nested = |open: &str, close: &str, depth| format!("{}app{}", open.repeat(depth), close.repeat(depth));
    let doubling = (0..40).map(|n| format!("f{}() {{ f{n}; f{n}; }}; ", n + 1)).collect::<String>() + "f40; app";
    let scripts = [
        nested("( ", " )", 10_000),
        nested("(", ")", 10_000),
        nested("{ ", ";}", 10_000),
        nested("$(", ")", 10_000),
        nested("${a:-", "}", 10_000),
        nested("if :; then ", "; fi", 10_000),
        nested("if :; then ", "; fi", 1_000),
        nested("eval ", "", 10_000),
        nested("f() { ", ";}", 5_000),
        nested("while :; do x=$x.; ", "; done", 30),
        "${".repeat(30_000),
        "<<a ".repeat(15_000),
        "f() { f; }; f; app".into(),
        format!("x=ab; {} app", "x=$x$x; ".repeat(60)),
        format!("set -- a; {} app", "set -- \"$@\" \"$@\"; ".repeat(60)),
        format!("{}\napp", "#".repeat(parse::MAX_SCRIPT_BYTES)),
        doubling,
    ];
    let within_limits = [nested("( ", " )", lower::MAX_NESTING - 1), format!("{}app", "true && ".repeat(5_000))];
    let check = move || {
        for script in scripts {
            assert_eq!(sh(&script).path, SignalPath::default(), "{}", &script[..16]);
        }
        for script in within_limits {
            assert!(sh(&script).path.shell_loss.is_some(), "{}", &script[..16]);
        }
        assert_eq!(of(&["env"; 10_000]), Launch::default());
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}
