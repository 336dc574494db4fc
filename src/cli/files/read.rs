//! Sorts the objects of one file into workloads, their surroundings, and what is none of our business.

use std::ops::Range;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use crate::engine::index::{IndexedKind, IndexedObject};
use crate::engine::kind::Kind;
use crate::engine::object::Object;
use crate::manifest::{Document, Entry, Input, Source, SyntaxError};
use crate::report::{Location, Problem};

pub struct Contents<'s> {
    pub source: &'s Source,
    pub documents: Vec<Parsed<'s>>,
    pub definitions: Vec<Definition<'s>>,
    pub problems: Vec<Problem>,
}

pub struct Parsed<'s> {
    pub document: Document<'s>,
    pub workloads: Vec<(Entry, Object)>,
}

/// An object for the index.
pub struct Definition<'s> {
    pub kind: IndexedKind,
    pub object: IndexedObject,
    pub source: &'s Source,
    span: Range<usize>,
}

impl Definition<'_> {
    pub fn problem(&self, reason: &str) -> Problem {
        let message = format!("{:?} {} cannot be used: {reason}", self.kind, self.object.metadata.name);
        broken(self.source, self.span.clone(), message)
    }
}

impl Parsed<'_> {
    pub fn location(&self, source: &Source, entry: &Entry) -> Location {
        Location {
            file: source.name.clone(),
            line: source.excerpt(self.document.locate(entry, "/kind")).line,
            template: self.document.helm_template().map(Into::into),
        }
    }
}

impl<'s> Contents<'s> {
    pub fn empty(source: &'s Source) -> Self {
        Self { source, documents: Vec::new(), definitions: Vec::new(), problems: Vec::new() }
    }

    pub fn read(source: &'s Source) -> Self {
        let mut contents = Self::empty(source);
        let was_found = matches!(source.input, Input::Found(_));
        // Lock files are large and editors' settings are not strictly JSON; neither is worth a parse or an error.
        if was_found && source.name.ends_with(".json") && !source.text().contains("\"apiVersion\"") {
            return contents;
        }
        let parts: Vec<Result<Self, SyntaxError>> =
            source.documents().map(|document| Ok(Self::of_document(source, document?))).collect();
        if source.is_template(parts.iter().find_map(|part| part.as_ref().err())) {
            let advice = "this is a template that has not been rendered; pipe `helm template CHART` into drainwell, with - as the path";
            let problem = if was_found { Problem::warning(advice) } else { Problem::error(advice) };
            contents.problems.push(problem.in_file(&source.name, None));
            return contents;
        }
        for part in parts {
            match part {
                Ok(part) => {
                    contents.documents.extend(part.documents);
                    contents.definitions.extend(part.definitions);
                    contents.problems.extend(part.problems);
                }
                Err(error) => {
                    let message = format!("cannot parse this: {}", error.message);
                    let mut problem = broken(source, error.offset..error.offset, message);
                    problem.excerpt = problem.excerpt.map(|it| if error.is_in_secret { it.without_text() } else { it });
                    contents.problems.push(problem);
                }
            }
        }
        contents
    }

    fn of_document(source: &'s Source, document: Document<'s>) -> Self {
        let mut contents = Self::empty(source);
        let entries: Vec<Entry> = document.entries();
        // A List is one document, and may hold a whole cluster.
        let sorted: Vec<_> =
            entries.into_par_iter().filter_map(|entry| sort(source, &document, entry).transpose()).collect();
        let mut workloads = Vec::new();
        for sorted in sorted {
            match sorted {
                Ok(Sorted::Workload(entry, object)) => workloads.push((entry, *object)),
                Ok(Sorted::Definition(definition)) => contents.definitions.push(*definition),
                Err(problem) => contents.problems.push(*problem),
            }
        }
        if !workloads.is_empty() {
            contents.documents.push(Parsed { document, workloads });
        }
        contents
    }
}

enum Sorted<'s> {
    Workload(Entry, Box<Object>),
    Definition(Box<Definition<'s>>),
}

fn sort<'s>(source: &'s Source, document: &Document, entry: Entry) -> Result<Option<Sorted<'s>>, Box<Problem>> {
    if let Some(kind) = IndexedKind::of(&entry.api_version, &entry.kind).filter(|_| !entry.api_version.is_empty()) {
        let (object, span) = (typed(source, document, &entry)?, document.locate(&entry, "/kind"));
        return Ok(Some(Sorted::Definition(Box::new(Definition { kind, object, source, span }))));
    }
    let warn = |message: &str| {
        let excerpt = source.excerpt(document.locate(&entry, "/kind"));
        Box::new(
            Problem::warning(format!("this {} is passed over: {message}", entry.kind))
                .in_file(&source.name, Some(excerpt)),
        )
    };
    let Some(kind) = Kind::of(&entry.api_version, &entry.kind).filter(|_| !entry.api_version.is_empty()) else {
        let is_built_in = matches!(&*entry.api_version, "" | "v1" | "apps/v1" | "batch/v1");
        let holds_pod =
            || Kind::ALL.iter().any(|kind| document.has(&entry, &format!("{}/spec/containers", kind.pod_pointer())));
        let is_mistyped = is_built_in && holds_pod() || entry.kind.ends_with("ShutdownPolicy");
        return if is_mistyped { Err(warn("its apiVersion or kind is missing or wrong")) } else { Ok(None) };
    };
    let mut object: Box<Object> = typed(source, document, &entry)?;
    object.mark_as_applied();
    match kind.pod_of(&object) {
        Some(pod) if !pod.spec.containers.is_empty() => Ok(Some(Sorted::Workload(entry, object))),
        // It refers to a Deployment's template.
        None if kind == Kind::Rollout => Ok(None),
        _ => Err(warn("it has no containers")),
    }
}

fn typed<T: DeserializeOwned>(source: &Source, document: &Document, entry: &Entry) -> Result<T, Box<Problem>> {
    document.read(entry).map_err(|error| {
        let steps = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => format!("/{index}"),
            key => format!("/{}", key.to_string().replace('~', "~0").replace('/', "~1")),
        });
        let span = document.locate(entry, &steps.collect::<String>());
        Box::new(broken(
            source,
            span,
            format!("this {} is not valid: {}: {}", entry.kind, error.path(), plain_words(error.inner())),
        ))
    })
}

/// serde speaks of Rust's types.
fn plain_words(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(", expected ") {
        Some((found, "i64")) => format!("{found}, expected a whole number"),
        Some((found, wanted)) if wanted.starts_with("struct ") => format!("{found}, expected a map"),
        _ => message,
    }
}

fn broken(source: &Source, span: Range<usize>, message: String) -> Problem {
    Problem::error(message).in_file(&source.name, Some(source.excerpt(span)))
}
