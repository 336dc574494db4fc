//! The Kubernetes objects in one document, and where their fields stand.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::SyntaxError;
use super::direct::Direct;
use super::tree::{Content, NodeId, Tree};

pub struct Document<'a> {
    /// Where the document starts in its source.
    pub(super) offset: usize,
    pub(super) tree: Tree<'a>,
}

/// One object: a whole document, or an item of a list.
#[derive(Clone, Debug)]
pub struct Entry {
    pub api_version: String,
    pub kind: String,
    pub(super) node: NodeId,
}

impl<'a> Document<'a> {
    pub(super) fn parse(source: &'a str, range: Range<usize>) -> Result<Self, SyntaxError> {
        let (offset, text) = (range.start, &source[range]);
        match Tree::parse(text) {
            Ok(tree) => Ok(Self { offset, tree }),
            Err(error) => {
                Err(SyntaxError { offset: offset + error.offset, is_in_secret: names_a_secret(text), ..error })
            }
        }
    }

    /// Whatever has no `kind` is not Kubernetes, and is left out.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for root in &self.tree.roots {
            self.collect(*root, ("", ""), &mut entries);
        }
        entries
    }

    /// The items of a typed list, as the API server sends it, take their type from the list.
    fn collect(&self, node: NodeId, implied: (&str, &str), entries: &mut Vec<Entry>) {
        let api_version = self.field(node, "apiVersion").unwrap_or(implied.0);
        let kind = self.field(node, "kind").unwrap_or(implied.1);
        let (items, item_kind) = match (kind.strip_suffix("List"), self.tree.pair(node, "items")) {
            (Some(item_kind), Some(items)) => (self.tree.items(items.value), item_kind),
            _ if kind.is_empty() => (self.tree.items(node), ""),
            _ => return entries.push(Entry { api_version: api_version.into(), kind: kind.into(), node }),
        };
        for item in items {
            self.collect(*item, (api_version, item_kind), entries);
        }
    }

    fn field(&self, mapping: NodeId, name: &str) -> Option<&str> {
        self.tree.text_of(self.tree.pair(mapping, name)?.value)
    }

    pub fn value(&self, entry: &Entry) -> Value {
        let mut value = self.tree.value(entry.node);
        if let Some(fields) = value.as_object_mut() {
            for (name, implied) in [("apiVersion", &entry.api_version), ("kind", &entry.kind)] {
                if !fields.contains_key(name) {
                    fields.insert(name.into(), implied.as_str().into());
                }
            }
        }
        value
    }

    /// The object as a `T`. An error comes with the path to its field.
    pub fn read<T: DeserializeOwned>(&self, entry: &Entry) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
        let states_its_type = self.has(entry, "/kind") && self.has(entry, "/apiVersion");
        let direct = states_its_type.then(|| T::deserialize(Direct(&self.tree, entry.node)).ok()).flatten();
        direct.map_or_else(|| serde_path_to_error::deserialize(self.value(entry)), Ok)
    }

    /// Whether there is a field at a JSON pointer that leads through mappings only.
    pub fn has(&self, entry: &Entry, pointer: &str) -> bool {
        pointer.split('/').skip(1).try_fold(entry.node, |node, name| Some(self.tree.pair(node, name)?.value)).is_some()
    }

    pub fn has_aliases(&self) -> bool {
        !self.tree.last_alias.is_empty()
    }

    /// The files that a Kustomize configuration applies as patches.
    pub fn kustomize_patches(&self) -> Vec<&str> {
        let tree = &self.tree;
        let lists =
            tree.roots.iter().flat_map(|root| ["patches", "patchesStrategicMerge"].map(|name| tree.pair(*root, name)));
        let patches = lists.flatten().flat_map(|list| tree.items(list.value));
        patches.filter_map(|patch| tree.text_of(*patch).or_else(|| self.field(*patch, "path"))).collect()
    }

    /// The template that `helm template` says the document came from.
    pub fn helm_template(&self) -> Option<&'a str> {
        let mut header = self.tree.text.lines().take_while(|line| line.trim().is_empty() || line.starts_with('#'));
        header.find_map(|line| line.strip_prefix("# Source: ")).map(str::trim)
    }

    /// The bytes of the source that stand for the field at a JSON pointer. For an absent field,
    /// the nearest one above it; for an item of a list, its name.
    pub fn locate(&self, entry: &Entry, pointer: &str) -> Range<usize> {
        let tree = &self.tree;
        let named = |node: NodeId| tree.pair(node, "name").or_else(|| tree.pair(node, "kind"));
        let (mut node, mut shown) = (entry.node, named(entry.node));
        for token in pointer.split('/').skip(1) {
            if let Some(pair) = tree.pair(node, &token.replace("~1", "/").replace("~0", "~")) {
                (node, shown) = (pair.value, Some(pair));
            } else if let Some(item) = token.parse().ok().and_then(|index: usize| tree.items(node).get(index)) {
                (node, shown) = (*item, named(*item));
            } else {
                break;
            }
        }
        let span = match shown {
            Some(pair) => match tree[pair.value].content {
                Content::Mapping { flow: false, .. } | Content::Sequence { flow: false, .. } => {
                    tree[pair.key].span.clone()
                }
                _ => tree[pair.key].span.start..tree[pair.value].span.end,
            },
            None => tree[node].span.clone(),
        };
        self.offset + span.start..self.offset + span.end
    }
}

/// For text that cannot be parsed.
fn names_a_secret(text: &str) -> bool {
    let is_between = |letter: char| letter.is_whitespace() || ":\"'".contains(letter);
    text.split("kind").skip(1).any(|rest| rest.trim_start_matches(is_between).starts_with("Secret"))
}
