use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::*;

fn source(text: &str) -> Source {
    Source::from_bytes(Input::Stdin, text.as_bytes())
}

/// Each object, or the line and message of an error.
fn read(source: &Source) -> Vec<Result<Value, (usize, String)>> {
    let documents: Vec<_> = source.documents().collect();
    let objects = documents.iter().flat_map(|document| match document {
        Ok(document) => document.entries().iter().map(|entry| Ok(document.value(entry))).collect(),
        Err(error) => vec![Err((source.excerpt(error.offset..error.offset).line, error.message.clone()))],
    });
    objects.collect()
}

fn kinds(text: &str) -> Vec<String> {
    read(&source(text)).into_iter().map(|object| object.unwrap()["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn finds_objects_in_every_kind_of_stream() {
    assert_eq!(kinds("---\n---\n# only a comment\n--- # note\nkind: A\n...\n---\nnull\n---\nkind: B"), ["A", "B"]);
    assert_eq!(kinds("%YAML 1.1\n---\nkind: A\n---\n\u{feff}kind: B\n\u{feff}---\nkind: C"), ["A", "B", "C"]);
    assert_eq!(kinds("{\"kind\":\"A\"}{\n\t\"kind\": \"B\"\n}\n"), ["A", "B"]);
    assert_eq!(kinds("{kind: A}\n---\n{\"kind\": \"B\"}"), ["A", "B"]);
    assert_eq!(kinds("kind: List\nitems:\n- kind: A\n- {kind: List, items: [{kind: B}]}"), ["A", "B"]);
    assert_eq!(kinds("kind: PodList\nitems:\n- metadata: {name: a}"), ["Pod"]);
    assert_eq!(kinds("kind: AllowList\n---\nkind: List\nitems:\n---\nname: not Kubernetes"), ["AllowList"]);
}

#[test]
fn a_typed_read_is_the_same_as_the_value() {
    for fields in [
        "a: [1, yes, ~, '2', 0644, !!binary aGk=, {b: }]",
        "a: &a {b: 1}\nc: *a\nd: {<<: *a, e: 2}\nf: {'<<': 3}",
        "a: 1\na: 2\nyes: 3\n0x10: 4",
    ] {
        let source = source(&format!("apiVersion: v1\nkind: A\n{fields}"));
        let document = source.documents().collect::<Vec<_>>().remove(0).unwrap();
        let entry = document.entries().remove(0);
        assert_eq!(document.read::<Value>(&entry).unwrap(), document.value(&entry));
        assert!(document.tree.equals(entry.node, &document.value(&entry)));
        assert!(!document.tree.equals(entry.node, &json!({"apiVersion": "v1", "kind": "A", "a": 1})));
    }
}

#[test]
fn a_broken_document_has_a_line_and_hides_no_other() {
    let objects = read(&source("kind: A\n---\nkind: B\nspec:\n  a: 1\n b: 2\n---\nkind: C\n"));
    std::assert_matches!(&objects[..], [Ok(_), Err((6, _)), Ok(_)]);
}

#[test]
fn a_no_break_space_is_named_where_it_breaks_the_structure() {
    for (text, line) in [
        ("apiVersion:_v1\nkind: A\n", 1),
        ("kind: A\nspec:\n__a: 1\n", 3),
        ("kind: A\nspec:\n  a: 1\n  _b: 2\n", 4),
        ("kind: A\nspec:\n  a:\n  - b: 1\n   _c: 2\n", 5),
    ] {
        let objects = read(&source(&text.replace('_', "\u{a0}")));
        std::assert_matches!(&objects[..], [Err((at, words))] if *at == line && words.contains("U+00A0"), "{text}");
    }
    assert_eq!(kinds("kind: A\na: 10\u{a0}km\n'\u{a0}b': \u{a0}c\nd: |\n  \u{a0}e: f\n"), ["A"]);
    let objects = read(&source("kind: A\na: 10\u{a0}km\n b: 2\n"));
    std::assert_matches!(&objects[..], [Err((3, words))] if !words.contains("U+00A0"));
}

#[test]
fn refuses_what_is_past_the_limits() {
    let refusal = |text: &str| read(&source(text)).remove(0).unwrap_err().1;
    assert!(refusal(&"[".repeat(100_000)).contains("limit of 128 levels"));
    assert!(refusal(&"- ".repeat(100_000)).contains("limit of 128 levels"));
    let chain = |links: usize, width: usize| {
        let link = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        format!("a0: &a0 x\n{}", (1..links).map(link).collect::<String>())
    };
    assert!(refusal(&chain(30, 9)).contains("aliases expand past"));
    assert!(refusal(&chain(200, 1)).contains("limit of 128 levels"));
    assert!(refusal("a: &a [*a]").contains("its own anchor"));
}

#[test]
fn a_pointer_gives_a_line_and_a_snippet() {
    let source =
        source("kind: A\n---\n# Source: c/t.yaml\nkind: Pod\nspec:\n  containers:\n  - image: é\n    name: app # it\n");
    let document = source.documents().collect::<Vec<_>>().remove(1).unwrap();
    let at = |pointer| {
        let excerpt = source.excerpt(document.locate(&document.entries()[0], pointer));
        (excerpt.line, excerpt.column, excerpt.text[excerpt.marked].to_owned())
    };
    assert_eq!(document.helm_template(), Some("c/t.yaml"));
    assert_eq!(at(""), (4, Some(1), "kind: Pod".into()));
    assert_eq!(at("/spec/absent"), (5, Some(1), "spec".into()));
    assert_eq!(at("/spec/containers/0/image"), (7, Some(5), "image: é".into()));
    assert_eq!(at("/spec/containers/0/lifecycle/preStop"), (8, Some(5), "name: app".into()));
}

#[test]
fn lines_are_counted_whatever_ends_them() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = ["a: 1", "", "b: 2", "c: 3"].join(ending);
        let at = text.find('2').unwrap();
        let excerpt = Source::from_bytes(Input::Stdin, text.as_bytes()).excerpt(at..at + 1);
        assert_eq!((excerpt.line, excerpt.column, &*excerpt.text), (3, Some(4), "b: 2"), "{ending:?}");
    }
}

#[test]
fn every_encoding_reads_the_same_and_is_written_back() {
    let text = "\u{feff}kind: A\r\nname: 日本😀\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &text.as_bytes()[3..], &little, &big] {
        let source = Source::from_bytes(Input::Stdin, bytes);
        assert_eq!(read(&source), [Ok(json!({"kind": "A", "apiVersion": "", "name": "日本😀"}))]);
        assert_eq!(source.bytes(), bytes);
    }
}

#[test]
fn tells_templates_from_broken_manifests() {
    let is_template = |text: &str| {
        let source = source(text);
        source.is_template(source.documents().find_map_first(Result::err).as_ref())
    };
    assert!(is_template("{{- if .Values.on }}\nkind: A\nb: c\n{{- end }}\n"));
    assert!(is_template("kind: A\nmetadata:\n  name: {{ include \"a.name\" . }}\n"));
    assert!(is_template("kind: A\nname: {{ jinja_name }}\n"));
    assert!(is_template("kind: A\nimage:   {{.Image}}\n"));
    assert!(!is_template("kind: A\nsummary: \"{{ $labels.pod }} is down\"\n"));
    assert!(!is_template("kind: A\nrule: |\n  {{ $labels.pod }}\nb: [\n"));
}

#[test]
fn replacing_keeps_the_mode_and_the_link() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("a.yaml"), folder.path().join("b.yaml"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("a.yaml", &link).unwrap();
    assert_eq!(find(&[folder.path().into()]).0, [Input::Found(file.clone())]);

    let old = Source::read(&Input::Named(link.clone())).unwrap();
    old.replace(&link, &source("new")).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink());

    assert!(old.replace(&link, &source("newer")).unwrap_err().to_string().contains("changed while"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}
