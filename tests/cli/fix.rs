//! `fix` as a whole; the editor's own tests cover the styles of YAML.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{Folder, Run, WEB, case, pipe, policy};

const ADDED: &str = "          lifecycle:
            preStop:
              sleep:
                seconds: 5
      terminationGracePeriodSeconds: 35
";

#[test]
fn as_a_filter_it_passes_everything_on_and_succeeds() {
    let unfixable = case("shell-pipeline.yaml");
    let run = pipe(&format!("# top\n{WEB}---\n{unfixable}"), "fix -").exits(0);
    assert_eq!(run.stdout, format!("# top\n{WEB}{ADDED}---\n{unfixable}"));
    assert!(run.stderr.contains("error[shell-loses-signal]"));
    pipe(&unfixable, "fix - --fail-on error").exits(1);
    assert_eq!(pipe("a: 1\n", "fix -").exits(0).stdout, "a: 1\n");
}

#[test]
fn what_is_left_is_listed_at_its_new_line() {
    let folder = Folder::with(&[("a.yaml", &format!("{WEB}---\n{}", case("shell-pipeline.yaml")))]);
    let run = folder.run("fix .").exits(1).says("fixed Deployment default/web in a.yaml").says("That leaves 1 error");
    let line = folder.read("a.yaml").lines().position(|line| line.contains("| tee")).unwrap() + 1;
    run.says(&format!("a.yaml:{line}:"));
}

#[test]
fn a_diff_writes_nothing_and_applies_cleanly() {
    for text in [WEB.to_owned(), WEB.trim_end().to_owned(), WEB.replace('\n', "\r\n")] {
        let folder = Folder::with(&[("web.yaml", &text)]);
        let diff = folder.run("fix . --diff").exits(1).stdout;
        assert_eq!(folder.read("web.yaml"), text);
        Run::of(&mut folder.command("git", "-c core.autocrlf=false apply -p0"), &diff).exits(0);
        assert_eq!(folder.read("web.yaml"), pipe(&text, "fix -").stdout);
        assert_eq!(folder.run("fix . --diff").exits(0).stdout, "");
    }
}

#[test]
fn a_diff_keeps_a_byte_order_mark_and_ends_a_name_that_has_a_space() {
    let text = format!("\u{feff}{}\n", crate::documents(WEB)[0]);
    let folder = Folder::with(&[("my web.json", &text)]);
    let diff = folder.run("fix . --diff").exits(1).stdout;
    assert!(diff.lines().next().unwrap().ends_with("my web.json\t"), "{diff}");
    Run::of(&mut folder.command("git", "apply -p0"), &diff).exits(0);
    assert_eq!(folder.read("my web.json"), pipe(&text, "fix -").stdout);
}

#[test]
fn edits_that_change_the_app_are_opt_in() {
    let script = "          command: [sh, -c]\n          args:\n            - |\n              migrate\n              serve --port 8080\n";
    let web = WEB.replace("          readinessProbe: {tcpSocket: {port: 8080}}\n", script);
    let service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {app: web}, ports: [{port: 8080}]}\n";
    let input = format!("{web}{service}");
    let plain = pipe(&input, "fix -").says("`drainwell fix --inject exec-form,probes` repairs 2");
    assert_eq!(plain.stdout, format!("{web}{ADDED}{service}"));
    let probe = "          readinessProbe:\n            tcpSocket:\n              port: 8080\n";
    let opted_in = pipe(&input, "fix - --inject probes,exec-form").says("no findings");
    assert_eq!(opted_in.stdout, format!("{}{probe}{ADDED}{service}", web.replace("serve", "exec serve")));
    assert_eq!(pipe(WEB, "fix - --ignore prestop-missing").says("no findings").stdout, WEB);
}

#[test]
fn an_edit_that_would_leak_is_declined_with_the_reason() {
    let list = "\
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    template: &pod
      spec: {containers: [{name: app, image: i, ports: [{containerPort: 80}]}]}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: once}
  spec: {template: *pod}
";
    let folder = Folder::with(&[("list.yaml", list)]);
    folder
        .run("fix .")
        .exits(1)
        .says("default/web was not fixed")
        .says("YAML anchor")
        .says("list.yaml:12")
        .says("prestop-missing");
    assert_eq!(folder.read("list.yaml"), list);
}

#[test]
fn probes_that_share_an_anchor_do_not_cost_the_pause() {
    let web = WEB.replace("readinessProbe:", "livenessProbe: &probe") + "          readinessProbe: *probe\n";
    let run = pipe(&web, "fix - --inject probes").says("only partly fixed").says("error[probes-identical]");
    assert_eq!(run.stdout, format!("{web}{ADDED}"));
}

#[test]
fn check_does_not_promise_an_edit_that_fix_declines() {
    let is_fixable =
        |input: &str| pipe(input, "check - --format json").json()["workloads"][0]["findings"][0]["fixable"].clone();
    let anchored = WEB.replace("containers:", "containers: &shared");
    assert_eq!(is_fixable(&anchored), true);
    let shared = anchored + "      initContainers: *shared\n";
    pipe(&shared, "fix -").says("not fixed");
    assert_eq!(is_fixable(&shared), false);
}

#[test]
fn a_file_that_cannot_be_written_safely_is_left_alone() {
    let files: [(&str, Vec<u8>); 3] = [
        ("broken.yaml", format!("{WEB}---\na: [\n").into()),
        ("latin1.yaml", [b"# caf\xe9\n", WEB.as_bytes()].concat()),
        ("locked.yaml", WEB.into()),
    ];
    let folder = Folder::with(&[("good.yaml", WEB)]);
    files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    fs::set_permissions(folder.path("locked.yaml"), fs::Permissions::from_mode(0o444)).unwrap();
    folder
        .run("fix .")
        .exits(2)
        .says("could not be read")
        .says("not valid UTF-8")
        .says("read-only")
        .says("Fixed 1 workload");
    for (name, bytes) in files {
        assert_eq!(fs::read(folder.path(name)).unwrap(), bytes);
    }
    assert_eq!(folder.read("good.yaml"), format!("{WEB}{ADDED}"));
}

#[test]
fn a_broken_policy_stops_every_fix() {
    for spec in ["{preStopSeconds: soon}", "{preStopSeconds: ["] {
        let folder = Folder::with(&[("web.yaml", WEB), ("policy.yaml", &policy(spec))]);
        folder.run("fix .").exits(2).says("policy.yaml:").says("nothing was fixed");
        assert_eq!(folder.read("web.yaml"), WEB);
    }
}
