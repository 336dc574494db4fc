//! Walks a node beside its new value, and decides what has to be written where.

use std::ops::Range;

use serde_json::{Map, Value};

use super::render::Habits;
use super::{BORROWED, Declined, SHARED, Splice, UNPROVEN, string};
use crate::manifest::tree::{Content, NodeId, Pair, Quoting, Tree};

pub struct Editor<'e> {
    pub tree: &'e Tree<'e>,
    pub habits: &'e Habits,
    object: NodeId,
    pub splices: Vec<Splice>,
    risk: Option<Declined>,
    /// Comments that stood beside removed fields: the field, the comment, and the splice that keeps it.
    pub orphans: Vec<(&'e str, &'e str, usize)>,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Slot {
    key: Option<NodeId>,
    in_flow: bool,
}

/// A field to write.
pub type Field<'v> = (&'v str, &'v Value);

impl<'e> Editor<'e> {
    pub fn new(tree: &'e Tree<'e>, habits: &'e Habits, object: NodeId) -> Self {
        Self { tree, habits, object, splices: Vec::new(), risk: None, orphans: Vec::new() }
    }

    pub fn edit(mut self, new: &Value) -> Result<(Vec<Splice>, Option<Declined>), Declined> {
        self.reconcile(self.object, Slot { key: None, in_flow: false }, new)?;
        Ok((self.splices, self.risk))
    }

    fn reconcile(&mut self, id: NodeId, slot: Slot, new: &Value) -> Result<(), Declined> {
        let (tree, node) = (self.tree, &self.tree[id]);
        if tree.equals(id, new) {
            return Ok(());
        }
        if let Some(&offset) = tree.last_alias.get(&id) {
            self.risk.get_or_insert(Declined { offset, reason: SHARED });
        }
        match (&node.content, new) {
            (Content::Alias(_), Value::Object(new)) if self.extend_alias(id, new) => Ok(()),
            (Content::Alias(target), _) if tree.text_of(id).is_none() => self.leave_to_anchor(*target, id),
            (Content::Mapping { flow, pairs }, Value::Object(new)) if !pairs.is_empty() && !new.is_empty() => {
                self.mapping(id, *flow, new)
            }
            (Content::Sequence { flow, items }, Value::Array(new)) if items.len() == new.len() => {
                let slot = Slot { key: None, in_flow: *flow };
                items.iter().zip(new).try_for_each(|(item, new)| self.reconcile(*item, slot, new))
            }
            (Content::Scalar { quoting, .. }, Value::String(text)) => {
                match tree
                    .string(id)
                    .and_then(|old| string::insertions(tree.text, node.span.clone(), *quoting, old, text))
                {
                    Some(splices) => self.splices.extend(splices),
                    None => self.overwrite(id, slot, new)?,
                }
                Ok(())
            }
            _ => self.overwrite(id, slot, new),
        }
    }

    fn mapping(&mut self, id: NodeId, flow: bool, new: &Map<String, Value>) -> Result<(), Declined> {
        let tree = self.tree;
        let (pairs, old) = (tree.pairs(id), tree.fields(id));
        let own = |name: &str| {
            (0..pairs.len()).filter(|index| tree.text_of(pairs[*index].key) == Some(name)).collect::<Vec<_>>()
        };
        let (mut added, mut kept, mut removed): (Vec<Field<'_>>, _, _) = (Vec::new(), Vec::new(), Vec::new());
        for (name, pair) in old.iter().filter(|(name, _)| !new.contains_key(name.as_ref())) {
            if !pairs.contains(pair) {
                self.leave_to_anchor(pair.value, id)?;
            }
            removed.extend(own(name));
        }
        for (name, value) in new {
            match old.get(name.as_str()) {
                None => added.push((name, value)),
                Some(pair) if tree.equals(pair.value, value) => {}
                Some(pair) if pairs.contains(pair) => kept.push((*pair, value)),
                // A key after `<<` overrides the merged one here, and nowhere else.
                Some(pair) if tree.text_of(pair.value).is_some() && own(name).is_empty() => added.push((name, value)),
                Some(pair) => self.leave_to_anchor(pair.value, id)?,
            }
        }

        // What is added takes the place of what is removed, as `sleep` does of `exec`.
        removed.sort_unstable();
        if !added.is_empty() && !removed.is_empty() {
            let (index, added) = (removed.remove(0), std::mem::take(&mut added));
            if flow { self.swap_in_flow(id, index, &added) } else { self.swap_in_block(pairs[index], &added) }
        }
        if flow {
            self.remove_from_flow(id, &removed);
        } else {
            removed.iter().for_each(|index| self.remove_from_block(id, *index));
        }
        for (pair, new) in kept {
            self.reconcile(pair.value, Slot { key: Some(pair.key), in_flow: flow }, new)?;
        }
        // Last, so that it follows whatever the last value has gained at the same place.
        if !added.is_empty() {
            if flow { self.append_to_flow(id, &added) } else { self.append_to_block(id, &added) }
        }
        Ok(())
    }

    pub fn unproven(&self, id: NodeId) -> Declined {
        Declined { offset: self.tree[id].span.start, reason: UNPROVEN }
    }

    /// Turns `*probe` into `{<<: *probe, failureThreshold: 6}`, if only such numbers differ.
    fn extend_alias(&mut self, id: NodeId, new: &Map<String, Value>) -> bool {
        let Value::Object(old) = self.tree.value(id) else { return false };
        let changed: Vec<_> = new.iter().filter(|(name, value)| old.get(*name) != Some(value)).collect();
        if !old.keys().all(|name| new.contains_key(name)) || !changed.iter().all(|(_, value)| value.is_number()) {
            return false;
        }
        let span = self.tree[id].span.clone();
        let fields: String =
            changed.iter().map(|(name, value)| format!(", {}: {value}", self.habits.word(name))).collect();
        self.put(span.clone(), format!("{{<<: {}{fields}}}", &self.tree.text[span]));
        true
    }

    /// Writes nothing at `user`: if the anchor is in this object, it may be getting the same edit.
    fn leave_to_anchor(&mut self, anchored: NodeId, user: NodeId) -> Result<(), Declined> {
        let declined = Declined { offset: self.tree[user].span.start, reason: BORROWED };
        if !self.tree[self.object].span.contains(&self.tree[anchored].span.start) {
            return Err(declined);
        }
        self.risk.get_or_insert(declined);
        Ok(())
    }

    fn overwrite(&mut self, id: NodeId, slot: Slot, new: &Value) -> Result<(), Declined> {
        let node = &self.tree[id];
        let quoting = match node.content {
            Content::Scalar { quoting, .. } => Some(quoting),
            Content::Alias(_) => Some(Quoting::Plain),
            _ => None,
        };
        match (slot.key, quoting) {
            _ if slot.in_flow => self.overwrite_in_flow(id, slot.key, new),
            (_, Some(quoting)) if quoting != Quoting::Block && !is_collection(new) && !node.span.is_empty() => {
                self.put(node.span.clone(), self.habits.scalar(new, quoting));
            }
            (Some(key), _) => self.overwrite_in_block(Pair { key, value: id }, new)?,
            (None, _) => self.overwrite_item(id, new)?,
        }
        Ok(())
    }

    pub fn put(&mut self, range: Range<usize>, text: String) {
        self.splices.push(Splice { range, text });
    }

    /// The comments in `range`, in which no node but `last` and those inside it may stand.
    pub fn comments(&self, range: Range<usize>, last: NodeId) -> Vec<&'e str> {
        let mut gaps = Vec::new();
        let mut end = range.end;
        for scalar in self.tree.scalars_back_to(range.start, last) {
            gaps.push(scalar.span.end..end);
            end = scalar.span.start;
        }
        gaps.push(range.start..end);
        let lines = gaps.into_iter().rev().filter_map(|gap| self.tree.text.get(gap)).flat_map(str::lines);
        lines.filter_map(|line| line.find('#').map(|hash| &line[hash..])).collect()
    }
}

fn is_collection(value: &Value) -> bool {
    value.is_object() || value.is_array()
}
