//! Edits to block mappings, where a field is a run of lines.

use serde_json::Value;

use super::Declined;
use super::reconcile::{Editor, Field};
use super::render::{column, line_end, line_start};
use crate::manifest::tree::{Content, NodeId, Pair, Quoting};

impl Editor<'_> {
    pub(super) fn append_to_block(&mut self, mapping: NodeId, fields: &[Field<'_>]) {
        let (tree, habits) = (self.tree, self.habits);
        let Some(last) = tree.pairs(mapping).last() else { return };
        let indent = column(tree.text, tree[last.key].span.start);
        let mut at = line_end(tree.text, tree[last.value].span.end);
        // Comments that are indented under the last field belong to it.
        while let Some(line) = tree.text[at..].split_inclusive('\n').nth(1) {
            let comment = line.trim_start_matches(' ');
            if !comment.starts_with('#') || line.len() - comment.len() <= indent {
                break;
            }
            at = line_end(tree.text, at + tree.text[at..].find('#').unwrap_or(0));
        }
        let mut lines = Vec::new();
        for field in fields {
            let mut text = habits.block_fields(&[*field], indent);
            // A field that moves takes its comment along.
            if let Some(orphan) = self.orphans.iter().position(|(name, ..)| *name == field.0) {
                let (_, comment, keeper) = self.orphans.remove(orphan);
                self.splices[keeper].text.clear();
                text += comment;
            }
            lines.push(text);
        }
        let new_line = habits.line(indent);
        if at == tree.text.len() && self.ends_in_block_scalar(last.value) {
            // To Kustomize, a line break after it would become part of its value.
            let before = tree[last.key].span.start;
            self.put(before..before, lines.iter().flat_map(|line| [line, &*new_line]).collect());
        } else {
            self.put(at..at, lines.iter().flat_map(|line| [&*new_line, line]).collect());
        }
    }

    fn ends_in_block_scalar(&self, node: NodeId) -> bool {
        let last = self.tree.scalars_back_to(0, node).next();
        last.is_some_and(|last| is_block_scalar(&last.content) && last.span.end == self.tree.text.len())
    }

    /// The comments of the scripts that stand as block scalars in `node`.
    fn script_comments(&self, node: NodeId) -> impl Iterator<Item = &str> {
        let tree = self.tree;
        let scalars: Vec<_> = tree.scalars_back_to(tree[node].span.start, node).collect();
        let scripts = scalars.into_iter().rev().filter(|scalar| is_block_scalar(&scalar.content));
        scripts.flat_map(|script| tree.text[script.span.clone()].lines()).filter_map(|line| {
            let line = line.trim();
            let hash = if line.starts_with('#') { 0 } else { line.find(" # ")? + 1 };
            Some(&line[hash..]).filter(|comment| !comment.starts_with("#!"))
        })
    }

    pub(super) fn remove_from_block(&mut self, mapping: NodeId, index: usize) {
        let tree = self.tree;
        let pairs = tree.pairs(mapping);
        let Pair { key, value } = pairs[index];
        let start = tree[key].span.start;
        let end = line_end(tree.text, tree[value].span.end);
        let lead = &tree.text[line_start(tree.text, start)..start];
        let comments = self.comments(start..end, value);
        let beside = &tree.text[tree[value].span.end..end];
        let new_line = self.habits.line(lead.len());

        if lead.trim().is_empty() && start > lead.len() {
            if comments.len() == 1 && beside.contains('#') {
                self.orphans.push((tree.text_of(key).unwrap_or_default(), beside, self.splices.len()));
            }
            let before = tree.text[..start - lead.len() - 1].trim_end_matches('\r').len();
            self.put(before..end, comments.iter().map(|comment| format!("{new_line}{comment}")).collect());
        } else {
            // The first field of an item shares its line with the dash, so what follows moves up.
            let next = tree.text.len() - tree.text[end..].trim_start().len();
            self.put(start..next, comments.iter().map(|comment| format!("{comment}{new_line}")).collect());
        }
    }

    pub(super) fn swap_in_block(&mut self, Pair { key, value }: Pair, fields: &[Field<'_>]) {
        let text = self.tree.text;
        let range = self.tree[key].span.start..line_end(text, self.tree[value].span.end);
        let indent = column(text, range.start);
        let new_line = self.habits.line(indent);
        let comments = self.comments(range.clone(), value).into_iter().chain(self.script_comments(value));
        let comments: String = comments.map(|comment| format!("{comment}{new_line}")).collect();
        self.put(range, comments + &self.habits.block_fields(fields, indent));
    }

    pub(super) fn overwrite_in_block(&mut self, Pair { key, value }: Pair, new: &Value) -> Result<(), Declined> {
        let (tree, habits) = (self.tree, self.habits);
        let range = tree.after_colon(key).ok_or_else(|| self.unproven(key))?..tree[value].span.end;
        let indent = column(tree.text, tree[key].span.start);
        let comments = self.comments(range.clone(), value);
        let comments: String = comments.iter().map(|comment| habits.line(indent) + comment).collect();
        let written = habits.block_value(new, indent);
        if written.starts_with(' ') {
            self.put(range, written + &comments);
        } else {
            // A comment beside the old value stays beside the key.
            let at = line_end(tree.text, range.end);
            self.put(range, comments);
            self.put(at..at, written);
        }
        Ok(())
    }

    /// An item of a block list, which has no key to go by.
    pub(super) fn overwrite_item(&mut self, item: NodeId, new: &Value) -> Result<(), Declined> {
        let text = self.tree.text;
        let mut range = self.tree[item].span.clone();
        if is_block_scalar(&self.tree[item].content) {
            let header = line_start(text, text[..range.start].trim_end().len());
            range.start = header + text[header..range.start].find(['|', '>']).ok_or_else(|| self.unproven(item))?;
        }
        let indent = column(text, range.start);
        let comments: String =
            self.comments(range.clone(), item).iter().map(|comment| self.habits.line(indent) + comment).collect();
        self.put(range, self.habits.block_item(new, indent) + &comments);
        Ok(())
    }
}

fn is_block_scalar(content: &Content<'_>) -> bool {
    matches!(content, Content::Scalar { quoting: Quoting::Block, .. })
}
