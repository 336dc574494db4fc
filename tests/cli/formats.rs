//! What each format prints, and that a manifest's text stays text in all of them.

use std::process::Stdio;

use serde_json::json;

use crate::{Folder, Run, WEB, documents, pipe};

#[test]
fn text_reads_like_a_compiler() {
    let run = pipe(&format!("---\n# Source: shop/templates/web.yaml\n{WEB}"), "check -").exits(1);
    let expected = "
  --> <stdin>:13:11  Deployment default/web
   |
13 |         - name: app
   |           ^^^^^^^^^
   = template: shop/templates/web.yaml
   = help: ";
    assert!(run.stdout.starts_with("error[prestop-missing]: app "), "{}", run.stdout);
    run.says(expected).says("= fixable: by `drainwell fix`, or by injection").says("Checked 1 workload: 1 error.");
}

#[test]
fn a_snippet_of_one_line_of_json_shows_no_variable() {
    let env = json!([{"name": "P", "value": "hunter2"}]);
    let container = |name| json!({"name": name, "env": env, "ports": [{"containerPort": 80}]});
    let first = json!({"name": "a", "ports": [{"containerPort": 80}], "env": env});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [first, container("b")]}});
    let run = pipe(&pod.to_string(), "check -").exits(1).says(r#""name":"b""#);
    assert!(!run.stdout.contains("hunter2"), "{}", run.stdout);
}

#[test]
fn machine_formats_place_the_finding() {
    let folder = Folder::with(&[("my web,1.yaml", WEB)]);
    let report = folder.run("check . --format json").json();
    let workload = &report["workloads"][0];
    let fields =
        |object: &serde_json::Value, names: &[&str]| json!(names.iter().map(|name| &object[name]).collect::<Vec<_>>());
    assert_eq!(
        fields(workload, &["file", "kind", "namespace", "name"]),
        json!(["my web,1.yaml", "Deployment", "default", "web"])
    );
    assert_eq!(fields(&workload["budget"], &["graceSeconds", "neededSeconds"]), json!([30, 10]));
    assert_eq!(
        fields(&workload["findings"][0], &["rule", "level", "container", "line", "fixable"]),
        json!(["prestop-missing", "error", "app", 11, true]),
    );

    let run = &folder.run("check . --format sarif").exits(1).json()["runs"][0];
    let result = &run["results"][0];
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], "prestop-missing");
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "my%20web%2C1.yaml"}, "region": {"startLine": 11, "startColumn": 11, "endColumn": 20}}),
    );

    let annotation = "::error file=my web%2C1.yaml,line=11,col=11,title=prestop-missing::Deployment default/web: app ";
    assert_eq!(folder.run("check . --format github").exits(1).says(annotation).stdout.lines().count(), 1);
}

#[test]
fn a_manifest_cannot_drive_the_terminal_or_the_runner() {
    let hostile = "x\x1b[2J\u{9b}\u{202e}\r\n::stop-commands::a%0A ::error::b ##[error]c";
    let mut web = documents(WEB).remove(0);
    web["metadata"]["name"] = json!(hostile);
    web["spec"]["template"]["spec"]["containers"][0]["name"] = json!(hostile);
    let text = serde_json::to_string_pretty(&web).unwrap().replace('\u{9b}', "\\u009b");
    let in_context = format!("{WEB}          args:\n          - |\n            ::error::d\n");
    let folder =
        Folder::with(&[("a\x1b[2J\n::error::.json", &text), ("b.yaml", &in_context), ("c.yaml", "a: \x1b[2J")]);
    let formats = ["text", "json", "sarif", "github"].map(|format| format!("check . --format {format}"));
    for line in formats.iter().map(String::as_str).chain(["explain .", "fix . --diff", "fix ."]) {
        for columns in ["40", "53", "200"] {
            let run = Run::of(folder.drainwell(line).env("COLUMNS", columns), "").exits(2);
            let output = run.stdout + &run.stderr;
            assert!(
                !output.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']) && !output.contains("##["),
                "{line}: {output}"
            );
            let commands = output.lines().filter(|line| line.trim_start().starts_with("::")).count();
            assert_eq!(commands, if line.ends_with("github") { 3 } else { 0 }, "{line}: {output}");
        }
    }
    let exact = pipe(&text, "check - --format json");
    assert_eq!(exact.findings("container"), [hostile]);
    assert!(pipe(&text, "check - --format github").stdout.contains("a%250A"));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let folder = Folder::with(&[("web.yaml", WEB)]);
    let has_colour = |variables: &[&str]| {
        Run::of(folder.drainwell("check .").envs(variables.iter().map(|name| (name, "1"))), "").stdout.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with(&[("web.yaml", WEB)]);
    for (line, code) in [("check .", 1), ("check . --format json", 1), ("explain .", 0), ("completions bash", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.drainwell(line).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(code), &[][..]), "{line}");
    }
}
