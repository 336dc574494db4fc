//! Label selectors, and a set of things that is searched by the labels they select.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::object::Labels;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: Box<str>,
    /// Empty asks only whether the key exists.
    values: Box<[Box<str>]>,
    negated: bool,
}

impl Requirement {
    fn is_met_by(&self, value: Option<&str>) -> bool {
        let holds = value.is_some_and(|value| self.values.is_empty() || self.values.iter().any(|one| **one == *value));
        holds != self.negated
    }
}

impl Selector {
    pub fn of_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let equal =
            |(key, value): (&str, &str)| Requirement { key: key.into(), values: [value.into()].into(), negated: false };
        Self(pairs.into_iter().map(equal).collect())
    }

    pub fn parse(selector: &LabelSelector) -> Result<Self, String> {
        let pairs = selector.match_labels.iter().flatten();
        let mut parsed = Self::of_pairs(pairs.map(|(key, value)| (&**key, &**value)));
        for expression in selector.match_expressions.iter().flatten() {
            let values: Box<[Box<str>]> =
                expression.values.iter().flatten().map(|value| value.as_str().into()).collect();
            let negated = match (&*expression.operator, values.is_empty()) {
                ("In", false) | ("Exists", true) => false,
                ("NotIn", false) | ("DoesNotExist", true) => true,
                _ => {
                    return Err(
                        "matchExpressions needs In or NotIn with values, or Exists or DoesNotExist without".into()
                    );
                }
            };
            parsed.0.push(Requirement { key: expression.key.as_str().into(), values, negated });
        }
        Ok(parsed)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|wanted| wanted.is_met_by(labels.get(&*wanted.key).map(|value| &**value)))
    }

    /// Whether it can match an object of which only this label is known.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        self.0.iter().filter(|wanted| *wanted.key == *key).all(|wanted| wanted.is_met_by(Some(value)))
    }

    /// The labels that an object must have.
    pub fn required_keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|wanted| !wanted.negated).map(|wanted| &*wanted.key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| &*requirement.key)
    }

    /// For each requirement that a label must meet: the anchors of which any matching object has one.
    pub fn anchors(&self, scope: Scope) -> impl Iterator<Item = Vec<Anchor>> {
        self.0.iter().filter(|wanted| !wanted.negated).map(move |wanted| match &*wanted.values {
            [] => vec![Anchor::new(scope, &wanted.key, None)],
            values => values.iter().map(|value| Anchor::new(scope, &wanted.key, Some(value))).collect(),
        })
    }
}

/// Whose labels a selector reads.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Scope {
    Pod,
    Namespace,
}

/// A label, or a label's key, hashed. A collision only adds a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Anchor(u64);

impl Anchor {
    /// Holds the selectors that no label can rule out.
    const EVERYTHING: Self = Self(0);

    fn new(scope: Scope, key: &str, value: Option<&str>) -> Self {
        Self(FixedState::default().hash_one((scope, key, value)))
    }

    pub fn of_labels(scope: Scope, labels: &Labels) -> impl Iterator<Item = Self> {
        labels.iter().flat_map(move |(key, value)| [Self::new(scope, key, Some(value)), Self::new(scope, key, None)])
    }
}

/// Named items, each filed under one label that it requires, so that a lookup costs the same among ten
/// or ten thousand of them.
#[derive(Debug)]
pub struct SelectorSet<T> {
    items: HashMap<Box<str>, (Arc<T>, Vec<Anchor>)>,
    filed: HashMap<Anchor, Vec<Arc<T>>>,
}

impl<T> Default for SelectorSet<T> {
    fn default() -> Self {
        Self { items: HashMap::default(), filed: HashMap::default() }
    }
}

impl<T> SelectorSet<T> {
    /// Files the item under the least crowded of its `choices`, from [`Selector::anchors`].
    pub fn insert(&mut self, name: &str, item: Arc<T>, choices: impl Iterator<Item = Vec<Anchor>>) {
        self.remove(name);
        let crowd = |anchors: &Vec<Anchor>| anchors.iter().filter_map(|one| self.filed.get(one)).map(Vec::len).max();
        let mut anchors = choices.min_by_key(crowd).unwrap_or_else(|| vec![Anchor::EVERYTHING]);
        anchors.sort_unstable();
        anchors.dedup();
        for anchor in &anchors {
            self.filed.entry(*anchor).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(&item));
        }
        self.items.insert(name.into(), (item, anchors));
    }

    pub fn remove(&mut self, name: &str) -> bool {
        let Some((item, anchors)) = self.items.remove(name) else { return false };
        for anchor in anchors {
            let Some(neighbours) = self.filed.get_mut(&anchor) else { continue };
            neighbours.retain(|other| !Arc::ptr_eq(other, &item));
            if neighbours.is_empty() {
                self.filed.remove(&anchor);
            }
        }
        true
    }

    /// Every item that could select an object with these anchors. The caller checks that it does.
    pub fn candidates(&self, anchors: impl Iterator<Item = Anchor>) -> impl Iterator<Item = &Arc<T>> {
        let anchors = (!self.items.is_empty()).then(|| anchors.chain([Anchor::EVERYTHING]));
        anchors.into_iter().flatten().filter_map(|anchor| self.filed.get(&anchor)).flatten()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<T>> {
        self.items.get(name).map(|(item, _)| item)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.items.keys().map(|name| &**name)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}
