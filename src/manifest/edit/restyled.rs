//! Writes one object in random styles, and checks that the same patches work on all of them.

use proptest::prelude::*;
use rayon::iter::ParallelIterator;
use serde_json::{Value, json};

use super::tests::edited;
use crate::manifest::tree::Tree;
use crate::manifest::{Input, Source};

/// Makes its choices from a supply of random numbers.
struct Writer {
    choices: std::vec::IntoIter<u8>,
    comments: usize,
    out: String,
}

impl Writer {
    fn choose(&mut self, options: u8) -> usize {
        usize::from(self.choices.next().unwrap_or(0) % options)
    }

    fn line(&mut self, indent: usize) {
        if self.choose(4) == 1 && !self.out.ends_with('\n') {
            self.comments += 1;
            self.out += &format!(" # note {};", self.comments);
        }
        if !self.out.ends_with('\n') {
            self.out.push('\n');
        }
        if self.choose(4) == 3 {
            self.out.push('\n');
        }
        self.out += &" ".repeat(indent);
    }

    /// The value of a key, or of a dash, at column `indent`.
    fn block(&mut self, value: &Value, indent: usize, after_dash: bool) {
        let inner = indent + if after_dash { 2 } else { 1 + self.choose(4) };
        match value {
            Value::Object(map) if !map.is_empty() && self.choose(5) < 4 => {
                for (index, (name, value)) in map.iter().enumerate() {
                    if after_dash && index == 0 {
                        self.out.push(' ')
                    } else {
                        self.line(inner)
                    }
                    self.out += &format!("{name}:");
                    self.block(value, inner, false);
                }
            }
            Value::Array(items) if self.choose(5) < 4 => {
                let dashes = [inner, indent][self.choose(2)];
                for item in items {
                    self.line(dashes);
                    self.out.push('-');
                    self.block(item, dashes, true);
                }
            }
            Value::String(text) if text.ends_with('\n') && self.choose(3) < 2 => {
                let (header, between) = [(" |\n", "\n"), (" >\n", "\n\n")][self.choose(2)];
                let lines: Vec<_> = text.lines().map(|line| " ".repeat(inner) + line).collect();
                self.out += &format!("{header}{}\n", lines.join(between));
            }
            Value::Null if self.choose(2) == 0 => {}
            _ => {
                self.out.push(' ');
                self.flow(value, inner);
            }
        }
    }

    fn flow(&mut self, value: &Value, indent: usize) {
        let (brackets, parts): (_, Vec<_>) = match value {
            Value::Object(map) => (['{', '}'], map.iter().map(|(name, value)| (Some(name), value)).collect()),
            Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Value::String(text) if !text.contains('\n') && self.choose(3) < 2 => {
                let plain = text.chars().all(char::is_alphabetic) && self.choose(2) == 0;
                return self.out += &if plain { text.clone() } else { format!("'{}'", text.replace('\'', "''")) };
            }
            _ => return self.out += &value.to_string(),
        };
        let tall = self.choose(2) == 0;
        self.out.push(brackets[0]);
        for (index, (name, value)) in parts.iter().enumerate() {
            if tall {
                self.line(indent + 2)
            } else {
                self.out += ["", " "][index.min(1)]
            }
            if let Some(name) = name {
                let quote = ["", "\""][self.choose(2)];
                self.out += &format!("{quote}{name}{quote}: ");
            }
            self.flow(value, indent + 2);
            if index + 1 < parts.len() || self.choose(3) == 1 {
                self.out.push(',');
            }
        }
        if tall {
            self.line(indent);
        }
        self.out.push(brackets[1]);
    }
}

fn styled(choices: Vec<u8>) -> Writer {
    let mut writer = Writer { choices: choices.into_iter(), comments: 0, out: "kind: Pod\nspec:".into() };
    writer.block(&object()["spec"], 0, false);
    writer
}

const DAMAGE: &[&str] = &[
    "\r", "\n", "\t", " ", "é", "\u{feff}", "\u{85}", "\u{a0}", " &a ", " *a ", "? ", "!!str ", " #", ":", ",", "|+\n",
    "\n---\n", "<<: ",
];

fn object() -> Value {
    json!({"kind": "Pod", "spec": {"old": 30, "containers": [
        {"grace": 9, "name": "a", "lifecycle": null, "args": ["-c", "echo 'é # no'\napp \"$x\"\n"]},
        {"name": "b", "grace": 9, "hook": {"exec": {"command": ["sh", "sleep 5\n"]}}, "empty": {}},
        {"name": "c", "run": "cd /; app", "script": "one\ntwo\n", "more": 1, "grace": 9},
    ]}})
}

fn operations() -> Vec<Value> {
    let at = |path: &str| format!("/spec/containers/{path}");
    let hook = json!({"preStop": {"sleep": {"seconds": 5}}, "list": ["yes", {"a": "b: c"}]});
    let add = |path: String, value: Value| json!({"op": "add", "path": path, "value": value});
    let replace = |path: String, value: Value| json!({"op": "replace", "path": path, "value": value});
    let remove = |path: String| json!({"op": "remove", "path": path});
    vec![
        add("/spec/new".into(), json!(35)),
        replace("/spec/old".into(), json!(40)),
        remove(at("0/grace")),
        remove(at("1/grace")),
        remove(at("2/grace")),
        remove(at("2/more")),
        add(at("0/lifecycle"), hook.clone()),
        add(at("0/added"), hook.clone()),
        add(at("1/empty/hook"), hook.clone()),
        add(at("2/added"), hook.clone()),
        replace(at("1/hook"), json!({"sleep": {"seconds": 5}})),
        replace(at("0/args/1"), json!("echo 'é # no'\nexec app \"$x\"\n")),
        replace(at("2/run"), json!("cd /; exec app")),
        replace(at("2/script"), json!("other")),
    ]
}

fn value_of(text: &str) -> Value {
    let tree = Tree::parse(text).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    tree.value(tree.roots[0])
}

/// The edited text, once it is known to hold the patched object.
fn patched(text: &str, operations: Vec<Value>) -> String {
    let mut wanted = object();
    assert_eq!(value_of(text), wanted, "\n{text}");
    json_patch::patch(&mut wanted, &serde_json::from_value::<json_patch::Patch>(operations.clone().into()).unwrap())
        .unwrap();
    let (after, outcomes) = edited(text, &[operations.into()]);
    assert_eq!(outcomes, [Ok(())], "\n{text}");
    assert_eq!(value_of(&after), wanted, "\n{after}");
    after
}

/// In YAML a carriage return ends a line by itself too.
fn line_count(text: &str) -> usize {
    text.replace("\r\n", "\n").replace('\r', "\n").lines().count()
}

fn some_operations() -> impl Strategy<Value = Vec<Value>> {
    prop::sample::subsequence(operations(), 1..=operations().len())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn yaml_in_any_style_takes_a_patch_and_keeps_its_comments(
        choices in prop::collection::vec(any::<u8>(), 300),
        operations in some_operations(),
        ending in prop::sample::select(vec!["", "\n", "\r\n"]),
    ) {
        let writer = styled(choices);
        let text = if ending.is_empty() { writer.out } else { (writer.out + "\n").replace('\n', ending) };
        let after = patched(&text, operations);
        for comment in (1..=writer.comments).map(|number| format!("# note {number};")) {
            prop_assert_eq!(after.matches(&comment).count(), 1, "{} in\n{}\n{}", comment, text, after);
        }
        let crlf = if ending == "\r\n" { after.matches('\n').count() } else { 0 };
        prop_assert_eq!(after.matches("\r\n").count(), crlf);
    }

    #[test]
    fn damaged_text_is_refused_or_edited_rightly(
        choices in prop::collection::vec(any::<u8>(), 300),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(DAMAGE)), 1..4),
        operations in some_operations(),
    ) {
        let mut text = styled(choices).out;
        for (place, piece) in damage {
            text.insert_str(text.floor_char_boundary(place.index(text.len())), piece);
        }
        let source = Source::from_bytes(Input::Stdin, text.as_bytes());
        let patch: json_patch::Patch = serde_json::from_value(operations.into()).unwrap();
        for document in source.documents().collect::<Vec<_>>() {
            let document = match document {
                Ok(document) => document,
                Err(error) => {
                    prop_assert!(source.excerpt(error.offset..error.offset).line <= line_count(&text));
                    continue;
                }
            };
            for entry in document.entries() {
                let (splices, outcomes) = super::apply(&document, &[(&entry, &patch)]);
                let edited = source.edited(&splices).unwrap();
                prop_assert!(outcomes[0].is_ok() || edited.text() == source.text());
                let span = super::Shift::of(&splices).apply(document.locate(&entry, "/spec/containers/1/hook/exec"));
                prop_assert!(edited.excerpt(span).line <= line_count(edited.text()));
            }
        }
    }

    #[test]
    fn json_comes_out_as_its_printer_would_write_it(operations in some_operations(), pretty: bool) {
        let print = |value: &Value| if pretty { format!("{value:#}") } else { value.to_string() };
        let after = patched(&print(&object()), operations);
        prop_assert_eq!(print(&serde_json::from_str(&after).unwrap()), after);
    }
}
