//! YAML as a tree whose nodes know their place in the text.

use std::borrow::Cow;
use std::ops::{Index, Range};

use base64::Engine;
use foldhash::HashMap;
use serde_json::{Map, Value};

use super::scalar;

pub type NodeId = usize;

pub struct Tree<'a> {
    pub text: &'a str,
    pub roots: Vec<NodeId>,
    pub nodes: Vec<Node<'a>>,
    /// For each anchored node that is used, where its last alias stands.
    pub last_alias: HashMap<NodeId, usize>,
}

pub struct Node<'a> {
    /// Without anchor, tag, or the header of a block scalar.
    pub span: Range<usize>,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Scalar { text: Cow<'a, str>, quoting: Quoting, typing: Typing },
    Sequence { flow: bool, items: Vec<NodeId> },
    Mapping { flow: bool, pairs: Vec<Pair> },
    Alias(NodeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub key: NodeId,
    pub value: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    Single,
    Double,
    Block,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    String,
    ByItsText,
    Binary,
}

impl<'a> Index<NodeId> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id]
    }
}

impl<'a> Tree<'a> {
    /// The node itself, or the one that it is an alias of.
    pub fn target(&self, id: NodeId) -> &Node<'a> {
        match self[id].content {
            Content::Alias(target) => &self[target],
            _ => &self[id],
        }
    }

    pub fn text_of(&self, id: NodeId) -> Option<&str> {
        match &self.target(id).content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn items(&self, id: NodeId) -> &[NodeId] {
        match &self.target(id).content {
            Content::Sequence { items, .. } => items,
            _ => &[],
        }
    }

    pub fn pairs(&self, id: NodeId) -> &[Pair] {
        match &self.target(id).content {
            Content::Mapping { pairs, .. } => pairs,
            _ => &[],
        }
    }

    /// The pair that decides `name` in a mapping. It may stand in another one that is merged in.
    pub fn pair(&self, mapping: NodeId, name: &str) -> Option<Pair> {
        self.pairs(mapping).iter().rev().find_map(|pair| match self.merged(pair) {
            Some(mappings) => mappings.iter().find_map(|merged| self.pair(*merged, name)),
            None => (self.text_of(pair.key) == Some(name)).then_some(*pair),
        })
    }

    pub fn value(&self, id: NodeId) -> Value {
        match &self[id].content {
            Content::Scalar { text, typing, .. } => match typing {
                Typing::String => None,
                Typing::ByItsText => scalar::resolve(text),
                Typing::Binary => binary(text),
            }
            .unwrap_or_else(|| Value::String(text.as_ref().to_owned())),
            Content::Sequence { items, .. } => items.iter().map(|item| self.value(*item)).collect(),
            Content::Mapping { pairs, .. } => {
                let mut map = Map::with_capacity(pairs.len());
                self.each_field(id, &mut |name, pair| _ = map.insert(name.into_owned(), self.value(pair.value)));
                Value::Object(map)
            }
            Content::Alias(target) => self.value(*target),
        }
    }

    /// The text of a scalar that is a string, and needs no decoding.
    pub fn string(&self, id: NodeId) -> Option<&str> {
        match &self.target(id).content {
            Content::Scalar { text, typing: Typing::String, .. } => Some(text),
            Content::Scalar { text, typing: Typing::ByItsText, .. } if scalar::resolve(text).is_none() => Some(text),
            _ => None,
        }
    }

    /// A key that is a string and merges nothing.
    pub fn plain_key(&self, pair: &Pair) -> Option<&str> {
        self.string(pair.key).filter(|name| *name != "<<")
    }

    /// The pair that decides each field of a mapping.
    pub fn fields(&self, mapping: NodeId) -> HashMap<Cow<'_, str>, Pair> {
        let mut fields = HashMap::default();
        self.each_field(mapping, &mut |name, pair| _ = fields.insert(name, pair));
        fields
    }

    /// As in kubectl, the later of two keys wins, and that goes for `<<` too.
    fn each_field<'t>(&'t self, mapping: NodeId, visit: &mut impl FnMut(Cow<'t, str>, Pair)) {
        for pair in self.pairs(mapping) {
            match (self.merged(pair), self.string(pair.key)) {
                (Some(mappings), _) => mappings.iter().rev().for_each(|merged| self.each_field(*merged, visit)),
                (None, Some(name)) => visit(name.into(), *pair),
                (None, None) => match self.value(pair.key) {
                    Value::String(name) => visit(name.into(), *pair),
                    other => visit(other.to_string().into(), *pair),
                },
            }
        }
    }

    /// The same as `self.value(id) == *value`, without building the value.
    pub fn equals(&self, id: NodeId, value: &Value) -> bool {
        match (&self.target(id).content, value) {
            (Content::Sequence { items, .. }, Value::Array(values)) => {
                items.len() == values.len() && items.iter().zip(values).all(|(item, value)| self.equals(*item, value))
            }
            (Content::Mapping { pairs, .. }, Value::Object(map)) => {
                if pairs.iter().map(|pair| self.plain_key(pair)).eq(map.keys().map(|name| Some(name.as_str()))) {
                    return pairs.iter().zip(map.values()).all(|(pair, value)| self.equals(pair.value, value));
                }
                let fields = self.fields(id);
                let has = |(name, value): (&String, _)| {
                    fields.get(name.as_str()).is_some_and(|pair| self.equals(pair.value, value))
                };
                fields.len() == map.len() && map.iter().all(has)
            }
            (Content::Scalar { .. }, _) => {
                self.string(id).map_or_else(|| self.value(id) == *value, |text| value == text)
            }
            _ => false,
        }
    }

    /// The mappings that a `<<` key brings in, strongest first.
    fn merged<'p>(&'p self, pair: &'p Pair) -> Option<&'p [NodeId]> {
        match (&self[pair.key].content, &self.target(pair.value).content) {
            (Content::Scalar { text, quoting: Quoting::Plain, .. }, value) if text == "<<" => match value {
                Content::Sequence { items, .. } => Some(items),
                _ => Some(std::slice::from_ref(&pair.value)),
            },
            _ => None,
        }
    }

    /// The scalars that end past `start`, from the last one in `node` backwards.
    pub fn scalars_back_to(&self, start: usize, node: NodeId) -> impl Iterator<Item = &Node<'a>> {
        // Nodes are stored in the order in which they end.
        let inside = self.nodes[..=node].iter().rev().take_while(move |inner| inner.span.end > start);
        inside.filter(|inner| matches!(inner.content, Content::Scalar { .. }))
    }

    /// Just past the colon that follows a key.
    pub fn after_colon(&self, key: NodeId) -> Option<usize> {
        let rest = self.text[self[key].span.end..].trim_start().strip_prefix(':')?;
        Some(self.text.len() - rest.len())
    }
}

fn binary(text: &str) -> Option<Value> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?;
    Some(String::from_utf8_lossy_owned(bytes).into())
}
