//! Files as people save them, and folders with everything else in them.

use std::fs::File;

use drainwell::manifest::{Input, Source};
use rayon::prelude::*;

use crate::{Folder, Run, WEB, documents, pipe};

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let merged =
        WEB.replace("spec:\n  template", "x: &base {image: i, ports: [{containerPort: 8080}]}\nspec:\n  template");
    let helm_leftovers =
        "          lifecycle:\n          env: null\n          args:\n      volumes:\n      initContainers: []\n";
    let variants: [Vec<u8>; 9] = [
        WEB.replace('\n', "\r\n").into(),
        format!("\u{feff}{WEB}").into(),
        utf16(&WEB.replace('\n', "\r\n")),
        WEB.trim_end().into(),
        format!("---\n---\n# nothing\n---\n{WEB}---\n").into(),
        merged.replace("ports: [{containerPort: 8080}]\n", "<<: *base\n").into(),
        format!("{WEB}{helm_leftovers}").into(),
        format!("{WEB}          env: [{{name: A, value: yes}}, {{name: B, value: 0644}}]\n").into(),
        format!("{:#}", documents(WEB)[0]).into(),
    ];
    let clean = pipe(WEB, "check - --format json").findings("message");
    assert_eq!(clean.len(), 1);
    for bytes in variants {
        let folder = Folder::with(&[]);
        folder.write("web.yaml", &bytes);
        let shown = String::from_utf8_lossy(&bytes);
        assert_eq!(folder.run("check web.yaml --format json").exits(1).findings("message"), clean, "{shown}");
        folder.run("fix web.yaml").exits(0);
        assert_eq!(
            folder.run("check web.yaml --format json").exits(0).json()["workloads"][0]["budget"]["graceSeconds"],
            35
        );
        assert!(std::fs::read(folder.path("web.yaml")).unwrap().starts_with(&bytes[..40]), "{shown}");
    }
}

#[test]
fn ambiguous_yaml_means_what_it_means_to_kubectl() {
    let text = r#"
apiVersion: example.com/v1
kind: Sample
metadata: {name: a}
words: [y, Y, yes, Yes, YES, yEs, n, no, on, oN, off, True, tRue, ~, null, Null, nULL, "no", 2020-01-01, 12:30, 1.2.3]
numbers: [0644, 0o644, 0x1F, 0b11, -0b11, 1_000, +5, -0, 08, 09.5, 1e3, 1., .5, 1.10, 30.0, _1, 0_7, +, ., 1e, 0x, 1e999]
tags: [!!str 5, !!int "5", !!float 5, !other 5, !!binary aGk=, !!bool "yes", !!null ""]
keys: {1: a, yes: b, 0x10: c, 1.50: d, "no": e, twice: 1, twice: 2}
one: &one {a: 1, b: 1}
two: &two {a: 2, c: 2}
merges: [{a: 0, <<: *one}, {<<: *one, a: 0}, {<<: [*one, *two]}, {"<<": *one}, {<<: *one, <<: *two}]
folded: >
  a
  b

    c
loose: [
  a, "b
c"
]
last: |
  no final newline"#;
    let folder = Folder::with(&[("sample.yaml", text)]);
    let theirs = Run::of(&mut folder.command("kubectl", "annotate --local -f sample.yaml none- -o json"), "").exits(0);
    let mut theirs = theirs.json();
    theirs["metadata"].as_object_mut().unwrap().remove("annotations");
    let source = Source::from_bytes(Input::Stdin, text.as_bytes());
    let document = source.documents().collect::<Vec<_>>().remove(0).unwrap();
    assert_eq!(document.value(&document.entries()[0]), theirs);
}

#[test]
fn a_folder_holds_more_than_manifests() {
    let folder = Folder::with(&[
        ("k8s/web.yml", WEB),
        ("compose.yaml", "services: {web: {image: x}}\n"),
        ("list.yaml", "- hosts: all\n"),
        ("tsconfig.json", "{ // not strictly JSON\n}"),
        (".git/web.yaml", WEB),
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart\n"),
        ("chart/templates/web.yaml", &WEB.replace("name: web", "name: \"{{ .Release.Name }}\"")),
        ("loose.yaml", &format!("{{{{- if .Values.on }}}}\n{WEB}{{{{- end }}}}\n")),
        ("overlay/kustomization.yaml", "patches:\n- path: more.yaml\n"),
        ("overlay/more.yaml", WEB),
    ]);
    let run = folder.run("check . --format json").exits(1).says("helm template").says("kustomize build");
    let report = run.json();
    let files =
        |list: &str| report[list].as_array().unwrap().iter().map(|item| item["file"].clone()).collect::<Vec<_>>();
    assert_eq!(files("workloads"), ["k8s/web.yml"]);
    assert_eq!(files("problems"), ["chart/templates/web.yaml", "loose.yaml", "overlay/more.yaml"]);
    folder.run("check loose.yaml").exits(2).says("helm template");
    folder.run("check compose.yaml").exits(0).says("No workload found");
    pipe(&WEB.replace("Deployment", "deployment"), "check -").says("<stdin>:2").says("kind is missing or wrong");
    pipe("", "check - --format json").exits(0).says("No workload found");
}

#[test]
fn a_kustomize_patch_is_known_when_it_is_named_alone() {
    let folder = Folder::with(&[
        ("prod/kustomization.yml", "resources: [web.yaml]\npatchesStrategicMerge: [more.yaml, deep/er.yaml]\n"),
        ("prod/web.yaml", WEB),
        ("prod/more.yaml", WEB),
        ("prod/deep/er.yaml", WEB),
    ]);
    for patch in ["prod/more.yaml", "prod/deep/er.yaml", "prod/deep"] {
        folder.run(&format!("fix --diff {patch}")).exits(0).says("Kustomize patch");
    }
    folder.run("fix --diff prod/web.yaml").exits(1).says("Would fix 1 workload");
}

#[test]
fn input_that_cannot_be_read_is_not_called_empty() {
    for command in ["check -", "check - --format json", "fix -", "explain -"] {
        let run = pipe(&format!("{WEB}      terminationGracePeriodSeconds: 30s\n"), command).exits(2);
        assert!(!(run.stdout + &run.stderr).contains("No workload"), "{command}");
    }
}

#[test]
fn a_broken_file_is_placed_and_the_others_are_checked() {
    let folder = Folder::with(&[
        ("a.yaml", &WEB.replace("          image", "         image")),
        ("b.yaml", &format!("{WEB}      terminationGracePeriodSeconds: 30s\n")),
        ("c.yaml", WEB),
    ]);
    let run = folder.run("check . absent.yaml").exits(2).says("a.yaml:12").says("absent.yaml").says("c.yaml:11");
    run.says("b.yaml:15").says("expected a whole number");
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let folder = Folder::with(&[]);
    File::create(folder.path("huge.yaml")).unwrap().set_len(600 << 20).unwrap();
    folder.run("check huge.yaml").exits(2).says("limit of 512 MiB");
}

#[test]
fn a_syntax_error_in_a_secret_is_placed_but_not_quoted() {
    let yaml = "apiVersion: v1\nstringData:\n  password: hunter2: x\nkind: Secret\n";
    let json = "{\"kind\": \"Secret\",\n\"stringData\": {\n\"password\": \"hunter2\" \"a\": 1}}\n";
    for (secret, command) in [yaml, json].into_iter().flat_map(|it| ["check -", "explain -"].map(|line| (it, line))) {
        let run = pipe(secret, command).exits(2).says("<stdin>:3");
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
        pipe(&secret.replace("Secret", "ConfigMap"), command).says("hunter2");
    }
}
