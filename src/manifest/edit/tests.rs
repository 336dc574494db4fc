use serde_json::json;

use super::*;

/// Applies a patch to each object of one document; `null` is no patch.
pub(super) fn edited(text: &str, patches: &[Value]) -> (String, Vec<Result<(), &'static str>>) {
    let document = Document::parse(text, 0..text.len()).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    let entries = document.entries();
    let patches: Vec<Option<Patch>> =
        patches.iter().map(|patch| serde_json::from_value(patch.clone()).unwrap()).collect();
    let patches: Vec<_> =
        entries.iter().zip(&patches).filter_map(|(entry, patch)| Some((entry, patch.as_ref()?))).collect();
    let (change, outcomes) = apply(&document, &patches);
    let outcomes = outcomes.into_iter().map(|outcome| outcome.map_err(|declined| declined.reason)).collect();
    (splice(text, &change).unwrap(), outcomes)
}

#[track_caller]
fn assert_edit(before: &str, patch: Value, after: &str) {
    assert_eq!(edited(before, &[patch]), (after.to_owned(), vec![Ok(())]));
}

fn add(path: &str, value: Value) -> Value {
    json!([{"op": "add", "path": path, "value": value}])
}

fn remove(path: &str) -> Value {
    json!([{"op": "remove", "path": path}])
}

#[test]
fn new_blocks_follow_the_file() {
    let hook = || add("/s/c/0/hook", json!({"run": ["a", "5"]}));
    assert_edit(
        "kind: A\ns:\n    c:\n    - n: 'x' # name\n        # deeper\n\n    # next\n    d: 1\n",
        json!([{"op": "add", "path": "/s/c/0/hook", "value": {"run": ["a", "5"]}}]),
        "kind: A\ns:\n    c:\n    - n: 'x' # name\n        # deeper\n      hook:\n          run:\n          - a\n          - '5'\n\n    # next\n    d: 1\n",
    );
    assert_edit(
        "kind: A\r\ns:\r\n  c:\r\n    - t: |+\r\n        x\r\n\r\nz: 1",
        hook(),
        "kind: A\r\ns:\r\n  c:\r\n    - t: |+\r\n        x\r\n\r\n      hook:\r\n        run:\r\n          - a\r\n          - \"5\"\r\nz: 1",
    );
}

#[test]
fn fills_what_helm_left_empty() {
    for empty in ["", " null", " {}", " ~", "\n  {}"] {
        let before = format!("kind: A\nl:{empty} # why\nz: 1\n");
        assert_edit(&before, add("/l", json!({"a": 1})), "kind: A\nl: # why\n  a: 1\nz: 1\n");
    }
    assert_edit("kind: A\ng:\nz: 1\n", add("/g", json!(35)), "kind: A\ng: 35\nz: 1\n");
}

#[test]
fn a_replaced_block_leaves_its_comments() {
    assert_edit(
        "kind: A\np:\n  exec: # wait\n    # for the balancer\n    command: [sleep, \"#5\"] # five\nz: 1\n",
        add("/p", json!({"sleep": {"seconds": 5}})),
        "kind: A\np:\n  # wait\n  # for the balancer\n  # five\n  sleep:\n    seconds: 5\nz: 1\n",
    );
}

#[test]
fn a_replaced_script_leaves_its_comments() {
    assert_edit(
        "kind: A\no: |\n  # stays\np:\n  exec:\n  - |\n    #!/bin/sh\n    # for the balancer\n    sleep 5 # five\nz: 1\n",
        add("/p", json!({"sleep": {"seconds": 5}})),
        "kind: A\no: |\n  # stays\np:\n  # for the balancer\n  # five\n  sleep:\n    seconds: 5\nz: 1\n",
    );
}

#[test]
fn no_line_break_is_added_to_a_block_scalar_that_ends_the_file() {
    assert_edit(
        "kind: A\ns:\n  c:\n  - v: |\n      abc",
        json!([{"op": "add", "path": "/s/c/0/h", "value": {"p": 1}}, {"op": "add", "path": "/s/g", "value": 35}]),
        "kind: A\ns:\n  g: 35\n  c:\n  - h:\n      p: 1\n    v: |\n      abc",
    );
}

#[test]
fn a_moved_field_takes_its_comment() {
    assert_edit(
        "kind: A\ns:\n  c:\n  - a: 1\n    g: 900  # slow\n",
        json!([{"op": "remove", "path": "/s/c/0/g"}, {"op": "add", "path": "/s/g", "value": 900}]),
        "kind: A\ns:\n  c:\n  - a: 1\n  g: 900  # slow\n",
    );
    assert_edit("kind: A\nc:\n- g: 9\n  a: 1\n", remove("/c/0/g"), "kind: A\nc:\n- a: 1\n");
}

#[test]
fn flow_style_and_json_stay_so() {
    let nested = || add("/s/h", json!({"p": "x"}));
    assert_edit("kind: A\ns: { a: 1 }", nested(), "kind: A\ns: { a: 1, h: {p: x} }");
    assert_edit(r#"{"kind":"A","s":{"a":1}}"#, nested(), r#"{"kind":"A","s":{"a":1,"h":{"p":"x"}}}"#);
    assert_edit(
        "{\n\t\"kind\": \"A\",\n\t\"s\": {\n\t\t\"a\": 1\n\t}\n}\n",
        nested(),
        "{\n\t\"kind\": \"A\",\n\t\"s\": {\n\t\t\"a\": 1,\n\t\t\"h\": {\n\t\t\t\"p\": \"x\"\n\t\t}\n\t}\n}\n",
    );
    assert_edit("{\n  kind: A, # it\n}", add("/g", json!(1)), "{\n  kind: A, # it\n  g: 1,\n}");
    assert_edit("{\n  \"kind\": \"A\",\n  \"g\": 1\n}", remove("/g"), "{\n  \"kind\": \"A\"\n}");
    assert_edit("{kind: A, g: 1, z: 2}", remove("/g"), "{kind: A, z: 2}");
    assert_edit("{kind: A, g: 1}", remove("/g"), "{kind: A}");
}

#[test]
fn a_word_goes_into_a_string_of_any_style() {
    for (written, script) in [
        ("cd /;@echo x", "cd /;exec echo x"),
        ("cd / &&\n  @app", "cd / && exec app"),
        ("'echo ''a''; @app'", "echo 'a'; exec app"),
        ("\"echo \\\"\\u00e9\\\"\\n\\\n  @app\\n\"", "echo \"é\"\nexec app\n"),
        ("| # why\n  if a; then\n    @b\n  else @c; fi\n", "if a; then\n  exec b\nelse exec c; fi\n"),
        (">-\n  @app\n  --flag\n", "exec app --flag"),
    ] {
        let text = |word| format!("kind: A\ns: {}", written.replace('@', word));
        assert_edit(&text(""), add("/s", json!(script)), &text("exec "));
    }
}

#[test]
fn an_edit_that_would_leak_is_declined() {
    let text = "kind: List\nitems:\n- {kind: A, s: &s {a: 1}}\n- {kind: B, s: *s}\n- {kind: C, s: {a: 1}}\n";
    let hook = || add("/s/h", json!({}));
    let (after, outcomes) = edited(text, &[hook(), hook(), hook()]);
    assert_eq!(outcomes, [Err(SHARED), Err(BORROWED), Ok(())]);
    assert_eq!(after, text.replace("C, s: {a: 1}", "C, s: {a: 1, h: {}}"));

    let text = "kind: A\ng: &g 30\nother: *g\n";
    assert_eq!(edited(text, &[add("/g", json!(35))]), (text.to_owned(), vec![Err(SHARED)]));
}

#[test]
fn bare_carriage_returns_are_named_as_the_obstacle() {
    let text = "kind: A\rs:\r  a: 1\r";
    assert_eq!(edited(text, &[add("/s/h", json!({"p": 1}))]), (text.to_owned(), vec![Err(BARE_RETURNS)]));
}

#[test]
fn anchors_stand_in_the_way_only_when_they_must() {
    assert_edit("kind: A\na: &g 30\ng: *g\n", add("/g", json!(35)), "kind: A\na: &g 30\ng: 35\n");
    assert_edit("kind: A\nr: &p {t: 3}\nl: *p\n", add("/l/t", json!(6)), "kind: A\nr: &p {t: 3}\nl: {<<: *p, t: 6}\n");
    assert_edit(
        "kind: A\nb: &b {g: 3}\ns:\n  <<: *b\n",
        add("/s/g", json!(8)),
        "kind: A\nb: &b {g: 3}\ns:\n  <<: *b\n  g: 8\n",
    );
    assert_edit(
        "kind: A\nc:\n- l: &l {p: {s: 2}}\n- l: *l\n",
        json!([{"op": "replace", "path": "/c/0/l/p/s", "value": 5}, {"op": "replace", "path": "/c/1/l/p/s", "value": 5}]),
        "kind: A\nc:\n- l: &l {p: {s: 5}}\n- l: *l\n",
    );
}
