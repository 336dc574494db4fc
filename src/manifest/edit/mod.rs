//! Applies JSON Patches to a document's text, leaving every other byte as it is.
//!
//! A patch is applied to the object's value first. The tree is then walked beside the
//! new value, and each difference becomes a splice. Nothing is trusted until the spliced text has
//! been parsed again and found equal to the new value.

mod block;
mod flow;
mod reconcile;
mod render;
mod string;

use std::collections::HashMap;
use std::ops::Range;

use json_patch::Patch;
use serde_json::Value;

use super::tree::{Content, NodeId, Tree};
use super::{Document, Entry};
use reconcile::Editor;

/// Each try parses the whole document, so trying edits one by one has to be bounded.
const MAX_SINGLE_TRIES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    /// For a stable sort, so that insertions at one place keep their order.
    fn order(&self) -> (usize, usize) {
        (self.range.start, self.range.end)
    }
}

/// Why an object was left as it is. An object gets all of its patch or none: a pause without the
/// grace period to cover it would do harm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declined {
    /// The place in the source that stands in the way.
    pub offset: usize,
    pub reason: &'static str,
}

const SHARED: &str = "the edit would leak through a YAML anchor into another place that uses it";
const BORROWED: &str = "the field comes through a YAML alias, and an edit to its anchor would leak into other places";
const UNPROVEN: &str = "this YAML layout could not be edited without changing something else";
const BARE_RETURNS: &str = "its lines end in a carriage return alone; save the file with LF or CRLF line ends";

/// The edit of one object.
struct Draft {
    /// Which of the patches it is.
    index: usize,
    node: NodeId,
    wanted: Value,
    splices: Vec<Splice>,
    /// The edit touches something that is used twice, which may or may not do harm.
    risk: Option<Declined>,
}

/// The splices for the source, in order, and what became of each patch.
pub fn apply(document: &Document<'_>, patches: &[(&Entry, &Patch)]) -> (Vec<Splice>, Vec<Result<(), Declined>>) {
    if patches.is_empty() {
        return Default::default();
    }
    let tree = &document.tree;
    let habits = render::Habits::of(tree);
    let reason = if !tree.text.contains('\n') && tree.text.contains('\r') { BARE_RETURNS } else { UNPROVEN };
    let mut outcomes = Vec::new();
    let mut drafts = Vec::new();
    for (index, (entry, patch)) in patches.iter().enumerate() {
        let unproven = Declined { offset: tree[entry.node].span.start, reason };
        let mut wanted = tree.value(entry.node);
        let edited = json_patch::patch_unsafe(&mut wanted, patch)
            .map_err(|_| unproven.clone())
            .and_then(|()| Editor::new(tree, &habits, entry.node).edit(&wanted));
        // A draft stands declined until it is proven.
        outcomes.push(Err(match edited {
            Ok((splices, risk)) => {
                drafts.push(Draft { index, node: entry.node, wanted, splices, risk: risk.clone() });
                risk.unwrap_or(unproven)
            }
            Err(declined) => declined,
        }));
    }
    let mut splices = Vec::new();
    for draft in largest_proven(tree, &drafts) {
        outcomes[draft.index] = Ok(());
        splices.extend(draft.splices.iter().map(|Splice { range, text }| Splice {
            range: document.offset + range.start..document.offset + range.end,
            text: text.clone(),
        }));
    }
    for declined in outcomes.iter_mut().filter_map(|outcome| outcome.as_mut().err()) {
        declined.offset += document.offset;
    }
    splices.sort_by_key(Splice::order);
    (splices, outcomes)
}

fn largest_proven<'d>(tree: &Tree<'_>, drafts: &'d [Draft]) -> Vec<&'d Draft> {
    let all: Vec<&Draft> = drafts.iter().collect();
    if holds(tree, &all) {
        return all;
    }
    let (mut proven, mut doubtful): (Vec<&Draft>, Vec<&Draft>) = all.iter().partition(|draft| draft.risk.is_none());
    if !holds(tree, &proven) {
        (proven, doubtful) = (Vec::new(), all);
    }
    for draft in doubtful.into_iter().take(MAX_SINGLE_TRIES) {
        proven.push(draft);
        if !holds(tree, &proven) {
            proven.pop();
        }
    }
    proven
}

/// Whether the edited text reads as the old document with exactly these objects changed.
fn holds(tree: &Tree<'_>, drafts: &[&Draft]) -> bool {
    if drafts.is_empty() {
        return true;
    }
    let Some(text) = splice(tree.text, drafts.iter().flat_map(|draft| &draft.splices)) else { return false };
    let wanted = drafts.iter().map(|draft| (draft.node, &draft.wanted)).collect();
    Tree::parse(&text).is_ok_and(|edited| {
        tree.roots.len() == edited.roots.len()
            && tree.roots.iter().zip(&edited.roots).all(|(old, new)| matches(tree, *old, &edited, *new, &wanted))
    })
}

/// Compares a list item by item, so that a large one is never held as one value.
fn matches(tree: &Tree<'_>, old: NodeId, edited: &Tree<'_>, new: NodeId, wanted: &HashMap<NodeId, &Value>) -> bool {
    if let Some(value) = wanted.get(&old) {
        return edited.equals(new, value);
    }
    let same = |old: NodeId, new: NodeId| matches(tree, old, edited, new, wanted);
    match (&tree[old].content, &edited[new].content) {
        (Content::Sequence { items: old, .. }, Content::Sequence { items: new, .. }) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| same(*old, *new))
        }
        (Content::Mapping { pairs: old, .. }, Content::Mapping { pairs: new, .. }) => {
            old.len() == new.len()
                && old.iter().zip(new).all(|(old, new)| same(old.key, new.key) && same(old.value, new.value))
        }
        _ => edited.equals(new, &tree.value(old)),
    }
}

/// `None` if two splices overlap.
pub fn splice<'s>(text: &str, splices: impl IntoIterator<Item = &'s Splice>) -> Option<String> {
    let mut splices: Vec<&Splice> = splices.into_iter().collect();
    splices.sort_by_key(|splice| splice.order());
    let mut edited = String::with_capacity(text.len() + 256);
    let mut done = 0;
    for splice in splices {
        edited.push_str(text.get(done..splice.range.start)?);
        edited.push_str(&splice.text);
        done = splice.range.end;
    }
    edited.push_str(text.get(done..)?);
    Some(edited)
}

/// Finds a place in a text again once the text has been spliced.
pub struct Shift {
    /// Where each splice ends, before and after.
    ends: Vec<(usize, usize)>,
}

impl Shift {
    /// `splices` are in order.
    pub fn of(splices: &[Splice]) -> Self {
        let ends = splices.iter().scan((0, 0), |(old, new), splice| {
            (*old, *new) = (splice.range.end, *new + (splice.range.start - *old) + splice.text.len());
            Some((*old, *new))
        });
        Self { ends: ends.collect() }
    }

    pub fn apply(&self, span: Range<usize>) -> Range<usize> {
        let passed = self.ends.partition_point(|(old, _)| *old <= span.start);
        let (old, new) = passed.checked_sub(1).map_or((0, 0), |last| self.ends[last]);
        span.start - old + new..span.end - old + new
    }
}

#[cfg(test)]
mod restyled;
#[cfg(test)]
mod tests;
