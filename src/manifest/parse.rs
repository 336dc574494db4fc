//! Builds a tree from the parser's events, within limits. JSON is read as the YAML that it is.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StructureStyle, Tag};

use super::SyntaxError;
use super::tree::{Content, Node, NodeId, Pair, Quoting, Tree, Typing};

/// Levels of nesting, with aliases expanded.
const MAX_DEPTH: usize = 128;
/// Aliases may add this many times a document's own size to it, within the two bounds below.
const ALIAS_FACTOR: usize = 100;
const ALIAS_BYTES: Range<usize> = 256 << 10..32 << 20;
/// What a node counts for beside its text.
const NODE_BYTES: usize = 8;
const TYPICAL_BYTES_PER_NODE: usize = 12;
/// Text that is copied from a web page brings these. They look like spaces, and are letters to YAML.
const NO_BREAK_SPACE: char = '\u{a0}';

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let nodes = Vec::with_capacity((text.len() / TYPICAL_BYTES_PER_NODE).min(4096));
        let tree = Self { text, roots: Vec::new(), nodes, last_alias: HashMap::default() };
        let allowance = text.len().saturating_mul(ALIAS_FACTOR).clamp(ALIAS_BYTES.start, ALIAS_BYTES.end);
        let mut builder =
            Builder { tree, open: Vec::new(), children: Vec::new(), anchors: HashMap::default(), allowance };
        for event in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
            let (event, span) = event.map_err(|error| {
                let offset = error.marker().byte_offset().unwrap_or(0);
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => too_deep(offset),
                    _ => no_break_space_near(text, offset).unwrap_or(SyntaxError::at(offset, error.info())),
                }
            })?;
            builder.take(event, span.byte_range().unwrap_or_default())?;
        }
        Ok(builder.tree)
    }
}

fn too_deep(offset: usize) -> SyntaxError {
    SyntaxError::at(offset, format!("nested deeper than the limit of {MAX_DEPTH} levels"))
}

fn no_break_space(offset: usize) -> SyntaxError {
    SyntaxError::at(offset, "a no-break space (U+00A0) stands where YAML needs a plain one")
}

/// One that indents, or follows `:` or `-`. The parser trips on its line or on the next.
fn no_break_space_near(text: &str, offset: usize) -> Option<SyntaxError> {
    let (before, after) = text.split_at_checked(offset)?;
    let start = before.rmatch_indices('\n').nth(1).map_or(0, |(at, _)| at + 1);
    let lines = &text[start..offset + after.find('\n').unwrap_or(after.len())];
    let is_structure = |at: &usize| {
        let before = lines[..*at].trim_end_matches(' ');
        before.is_empty() || before.ends_with(['\n', ':', '-'])
    };
    lines.match_indices(NO_BREAK_SPACE).map(|(at, _)| at).find(is_structure).map(|at| no_break_space(start + at))
}

/// How large a node is once its aliases are expanded.
#[derive(Clone, Copy)]
struct Extent {
    bytes: usize,
    depth: usize,
}

/// A collection whose end is yet to come.
struct Open {
    start: usize,
    is_mapping: bool,
    flow: bool,
    anchor: usize,
    first_child: usize,
    extent: Extent,
}

struct Builder<'a> {
    tree: Tree<'a>,
    open: Vec<Open>,
    /// The children so far of all open collections.
    children: Vec<NodeId>,
    anchors: HashMap<usize, (NodeId, Extent)>,
    /// The bytes that aliases may still add.
    allowance: usize,
}

impl<'a> Builder<'a> {
    fn take(&mut self, event: Event<'a>, span: Range<usize>) -> Result<(), SyntaxError> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                // It would make another key of a field, which would then seem to be absent.
                if value.starts_with(NO_BREAK_SPACE) && matches!(style, ScalarStyle::Plain { .. }) && self.expects_key()
                {
                    return Err(no_break_space(span.start));
                }
                let extent = Extent { bytes: NODE_BYTES + value.len(), depth: 0 };
                let node = self.scalar(value, style, tag.as_deref(), span);
                self.add(node, anchor_id, extent)
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
            Event::SequenceStart { style, anchor_id, .. } => self.begin(false, style, anchor_id, span.start),
            Event::MappingStart { style, anchor_id, .. } => self.begin(true, style, anchor_id, span.start),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span.start),
            _ => Ok(()),
        }
    }

    fn scalar(&self, text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>, mut span: Range<usize>) -> Node<'a> {
        let quoting = match style {
            ScalarStyle::Plain { .. } => Quoting::Plain,
            ScalarStyle::SingleQuoted { .. } => Quoting::Single,
            ScalarStyle::DoubleQuoted { .. } => Quoting::Double,
            _ => Quoting::Block,
        };
        let typing = match tag.map(|tag| (tag.core_suffix(), tag.suffix())) {
            None if quoting == Quoting::Plain => Typing::ByItsText,
            Some((Some("int" | "float" | "bool" | "null"), _)) => Typing::ByItsText,
            Some((_, "binary")) => Typing::Binary,
            _ => Typing::String,
        };
        if quoting == Quoting::Block {
            span.end = block_scalar_end(self.tree.text, &span, &text);
        }
        let omitted = matches!(style, ScalarStyle::Plain { implicit: true, .. });
        if let Some(key) = self.pending_key().filter(|_| omitted) {
            let at = self.tree.after_colon(key).unwrap_or(self.tree[key].span.end);
            span = at..at;
        }
        let text = if omitted { Cow::Borrowed("") } else { text };
        Node { span, content: Content::Scalar { text, quoting, typing } }
    }

    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|open| open.is_mapping) && self.pending_key().is_none()
    }

    /// The key whose value comes next.
    fn pending_key(&self) -> Option<NodeId> {
        let open = self.open.last()?;
        self.children.last().copied().filter(|_| open.is_mapping && (self.children.len() - open.first_child) % 2 == 1)
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<(), SyntaxError> {
        let error = |message: String| SyntaxError::at(span.start, message);
        let (target, extent) =
            *self.anchors.get(&anchor).ok_or_else(|| error("an alias stands inside its own anchor".into()))?;
        self.allowance = self.allowance.checked_sub(extent.bytes).ok_or_else(|| {
            let most = ALIAS_BYTES.end >> 20;
            error(format!("aliases expand past the limit of {ALIAS_FACTOR} times the document's size, or {most} MiB"))
        })?;
        if self.open.len() + extent.depth > MAX_DEPTH {
            return Err(too_deep(span.start));
        }
        self.tree.last_alias.insert(target, span.start);
        self.add(Node { span, content: Content::Alias(target) }, 0, extent)
    }

    fn begin(
        &mut self,
        is_mapping: bool,
        style: StructureStyle,
        anchor: usize,
        start: usize,
    ) -> Result<(), SyntaxError> {
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(start));
        }
        let (flow, extent) = (style == StructureStyle::Flow, Extent { bytes: NODE_BYTES, depth: 1 });
        self.open.push(Open { start, is_mapping, flow, anchor, first_child: self.children.len(), extent });
        Ok(())
    }

    fn end(&mut self, at: usize) -> Result<(), SyntaxError> {
        let Some(Open { start, is_mapping, flow, anchor, first_child, extent }) = self.open.pop() else {
            return Ok(());
        };
        let children = &self.children[first_child..];
        let last = children.last().map_or(start, |last| self.tree[*last].span.end.max(start));
        let end = if flow && self.tree.text[at..].starts_with([']', '}']) { at + 1 } else { last };
        let content = if is_mapping {
            let pairs = children.as_chunks().0.iter().map(|&[key, value]| Pair { key, value }).collect();
            Content::Mapping { flow, pairs }
        } else {
            Content::Sequence { flow, items: children.to_vec() }
        };
        self.children.truncate(first_child);
        self.add(Node { span: start..end, content }, anchor, extent)
    }

    fn add(&mut self, node: Node<'a>, anchor: usize, extent: Extent) -> Result<(), SyntaxError> {
        let (id, offset) = (self.tree.nodes.len(), node.span.start);
        self.tree.nodes.push(node);
        if anchor != 0 {
            self.anchors.insert(anchor, (id, extent));
        }
        let is_value = self.pending_key().is_some();
        let Some(parent) = self.open.last_mut() else {
            self.tree.roots.push(id);
            return Ok(());
        };
        if parent.is_mapping && !is_value && extent.depth > 0 {
            return Err(SyntaxError::at(offset, "a key must be a string, not a mapping or a list"));
        }
        parent.extent.bytes += extent.bytes;
        parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        self.children.push(id);
        Ok(())
    }
}

/// The parser's span runs on to the next token. This ends it with the last line of the value.
fn block_scalar_end(source: &str, span: &Range<usize>, value: &str) -> usize {
    let written = &source[span.clone()];
    let words = value.trim_end();
    let tail = &value[words.len()..];
    let blank_lines = tail.matches('\n').count() - usize::from(tail.ends_with('\n') && !words.is_empty());
    let rest = &written[written.trim_end().len()..];
    let kept = rest.match_indices('\n').nth(blank_lines).map_or(rest, |(newline, _)| &rest[..newline]);
    span.end - rest.len() + kept.trim_end_matches('\r').len()
}
