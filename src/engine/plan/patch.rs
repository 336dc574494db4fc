//! Writes a plan as a JSON Patch. Each operation is narrow, so fields that we do not know survive.

use std::borrow::Borrow;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Edit, Plan, Purpose, summary};
use crate::api::annotations::INJECTED;
use crate::engine::hook::Hook;
use crate::engine::object::Object;
use crate::engine::pod::ContainerFacts;
use crate::engine::review::Review;
use crate::engine::shell::{ExecInsertion, Word};
use crate::engine::workload::Workload;

/// The API server's limit on all of an object's annotations together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Made to be written out: the webhook has no use for a tree of its values.
#[derive(Debug, PartialEq, Serialize)]
pub struct Patch(Vec<Operation>);

#[derive(Debug, PartialEq, Serialize)]
struct Operation {
    op: &'static str,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Nested>,
}

/// A value inside an object for each key, the first outermost.
#[derive(Debug, PartialEq)]
struct Nested<T = Value>(&'static [&'static str], T);

impl<T: Borrow<Value>> Serialize for Nested<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.split_first() {
            Some((key, inner)) => serializer.collect_map([(key, Nested(inner, self.1.borrow()))]),
            None => self.1.borrow().serialize(serializer),
        }
    }
}

impl Patch {
    /// The form in which it can be applied.
    pub fn operations(&self) -> json_patch::Patch {
        serde_json::from_value(json!(self)).expect("our paths hold only field names and numbers")
    }
}

impl Plan<'_> {
    /// The patch to `workload.object`. At admission it also sets `drainwell.dev/injected`, if that fits.
    pub fn patch(&self, review: &Review, workload: &Workload) -> Patch {
        let kind = workload.facts.kind;
        let mut writer = Writer { root: kind.pod_pointer(), operations: Vec::with_capacity(self.edits.len() + 1) };
        let Some(pod) = kind.pod_of(workload.object) else { return Patch(Vec::new()) };
        for edit in &self.edits {
            writer.write(edit, &workload.pod.containers, pod);
        }
        if self.purpose == Purpose::Admission && !self.is_empty() {
            let line = summary::annotation(self, review, &pod.metadata);
            let others = pod.metadata.annotations().iter().filter(|(key, _)| **key != INJECTED);
            let bytes = others.map(|(key, value)| key.len() + value.len()).sum::<usize>() + INJECTED.len() + line.len();
            match &pod.metadata.annotations {
                _ if bytes > MAX_ANNOTATION_BYTES => {}
                Some(_) => writer.add("/metadata/annotations", "/drainwell.dev~1injected", line.into()),
                None => writer.add_nested("/metadata", "/annotations", Nested(&[INJECTED], line.into())),
            }
        }
        Patch(writer.operations)
    }
}

struct Writer {
    root: &'static str,
    operations: Vec<Operation>,
}

impl Writer {
    fn write(&mut self, edit: &Edit, containers: &[ContainerFacts], pod: &Object) {
        let probe = |container: usize, field: &str| format!("{}/{field}", containers[container].pointer());
        match edit {
            Edit::RemoveMisplacedGrace(field) => {
                self.operations.push(Operation { op: "remove", path: (*field).to_owned(), value: None });
            }
            Edit::SetGrace(seconds) => self.add("/spec", "/terminationGracePeriodSeconds", json!(seconds)),
            Edit::SetSleep { container, seconds } => self.set_sleep(&containers[*container], *seconds),
            Edit::SetProbe { container, kind, template } => {
                self.add(&probe(*container, kind.field()), "", template.json.clone());
            }
            Edit::SetProbeGrace { container, kind, seconds } => {
                self.add(&probe(*container, kind.field()), "/terminationGracePeriodSeconds", json!(seconds));
            }
            Edit::SetLivenessThreshold { container, threshold } => {
                self.add(&probe(*container, "livenessProbe"), "/failureThreshold", json!(threshold));
            }
            Edit::InsertExec { container, insertions } => self.insert_exec(&containers[*container], insertions, pod),
        }
    }

    fn set_sleep(&mut self, container: &ContainerFacts, seconds: u32) {
        let (field, missing): (_, &[&str]) = match container.hook {
            Hook::NativeSleep(_) => ("/lifecycle/preStop/sleep/seconds", &[]),
            _ if container.has_lifecycle => ("/lifecycle/preStop", &["sleep", "seconds"]),
            _ => ("/lifecycle", &["preStop", "sleep", "seconds"]),
        };
        self.add_nested(&container.pointer(), field, Nested(missing, seconds.into()));
    }

    fn insert_exec(&mut self, container: &ContainerFacts, insertions: &[ExecInsertion], pod: &Object) {
        let list = if container.is_sidecar { &pod.spec.init_containers } else { &pod.spec.containers };
        let spec = &list[container.position];
        let mut sorted = insertions.to_vec();
        sorted.sort_unstable();
        for in_word in sorted.chunk_by(|a, b| a.word == b.word) {
            let word = in_word[0].word;
            let mut text = match word {
                Word::Command(position) => spec.command[position].to_string(),
                Word::Args(position) => spec.args[position].to_string(),
            };
            for insertion in in_word.iter().rev() {
                text.insert_str(insertion.offset, "exec ");
            }
            let path = [self.root, &container.pointer(), &word.pointer()].concat();
            self.operations.push(Operation { op: "replace", path, value: Some(Nested(&[], text.into())) });
        }
    }

    /// On an object's member, `add` also replaces, so it cannot fail for what is or is not there.
    fn add(&mut self, parent: &str, field: &str, value: Value) {
        self.add_nested(parent, field, Nested(&[], value));
    }

    fn add_nested(&mut self, parent: &str, field: &str, value: Nested) {
        self.operations.push(Operation { op: "add", path: [self.root, parent, field].concat(), value: Some(value) });
    }
}

impl Word {
    /// The JSON pointer from the container to this word.
    pub fn pointer(self) -> String {
        match self {
            Self::Command(position) => format!("/command/{position}"),
            Self::Args(position) => format!("/args/{position}"),
        }
    }
}
