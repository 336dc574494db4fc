//! The index for a set of files.
//!
//! A repository often defines one name several times, as in `staging/` and `production/`. A file is
//! judged against the definition nearest to it, so the index changes as the walk enters each folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::read::Definition;
use super::{insert_given, or_default};
use crate::engine::index::{Index, IndexedKind};
use crate::engine::policy::{Policy, PolicyId, Unknowns};
use crate::manifest::Source;
use crate::report::Problem;

pub struct Surroundings<'s> {
    pub index: Index,
    namespace: &'s str,
    /// The definitions of names that have several, with different contents.
    rivals: Vec<Definition<'s>>,
    /// For a file or folder, the rivals in it, with the nearest last.
    within: HashMap<&'s Path, Vec<usize>>,
    position: Option<&'s Path>,
}

type Name = (IndexedKind, String, String);

impl<'s> Surroundings<'s> {
    /// `given` policies replace those of the same name. Without a namespace, they apply in all of `namespaces`.
    pub fn new(
        definitions: Vec<Definition<'s>>,
        namespace: &'s str,
        given: Vec<Policy>,
        namespaces: &HashSet<&str>,
    ) -> (Self, Vec<(IndexedKind, Problem)>) {
        let mut this =
            Self { index: Index::default(), namespace, rivals: Vec::new(), within: HashMap::new(), position: None };
        let fixed: HashSet<Name> = insert_given(&mut this.index, given, namespaces).iter().map(policy_name).collect();
        let (mut seen, mut contested) = (HashSet::new(), HashSet::new());
        let (mut usable, mut refused) = (Vec::new(), Vec::new());
        for definition in definitions {
            let name = this.name_of(&definition);
            if fixed.contains(&name) {
                continue;
            }
            match insert(&mut this.index, &definition, namespace) {
                Ok(changed) => {
                    if !seen.insert(name.clone()) && changed {
                        contested.insert(name.clone());
                    }
                    usable.push((name, definition));
                }
                Err(reason) => {
                    refused.push((definition.kind, definition.problem(&reason)));
                    contested.insert(name);
                }
            }
        }
        if !this.index.has_policies() {
            this.index.insert_policy(Policy::default());
        }
        let rivals = usable.extract_if(.., |(name, _)| contested.contains(name));
        this.rivals = rivals.map(|(_, rival)| rival).collect();
        // The other threads would wait while these are freed, and the process is soon to end.
        std::mem::forget(usable);
        this.rivals.sort_by_key(|rival| std::cmp::Reverse(path_of(rival.source).components().count()));
        for (number, rival) in this.rivals.iter().enumerate() {
            path_of(rival.source).ancestors().for_each(|scope| this.within.entry(scope).or_default().push(number));
        }
        (this, refused)
    }

    fn name_of(&self, Definition { kind, object, .. }: &Definition) -> Name {
        let namespace = if kind.is_namespaced() { or_default(&object.metadata.namespace, self.namespace) } else { "" };
        (*kind, namespace.to_owned(), object.metadata.name.to_string())
    }

    /// Sets the index for the first of `sources`, and says for how many of them it holds.
    pub fn move_to(&mut self, sources: impl Iterator<Item = &'s Source>) -> usize {
        let mut served = 0;
        for path in sources.map(path_of) {
            let is_new = |scope: &&Path| !self.position.is_some_and(|position| position.starts_with(scope));
            let entered: Vec<_> =
                path.ancestors().take_while(is_new).filter_map(|scope| self.within.get(scope)).collect();
            if served > 0 && !entered.is_empty() {
                break;
            }
            for &rival in entered.into_iter().rev().flatten() {
                // It went in without an error before.
                let _ = insert(&mut self.index, &self.rivals[rival], self.namespace);
            }
            self.position = Some(path);
            served += 1;
        }
        served
    }
}

fn insert(index: &mut Index, Definition { kind, object, .. }: &Definition, namespace: &str) -> Result<bool, String> {
    index.insert(*kind, or_default(&object.metadata.namespace, namespace), object, Unknowns::Refuse)
}

fn policy_name(id: &PolicyId) -> Name {
    let kind = if id.namespace.is_some() { IndexedKind::ShutdownPolicy } else { IndexedKind::ClusterShutdownPolicy };
    (kind, id.namespace.as_deref().unwrap_or_default().to_owned(), id.name.to_string())
}

fn path_of(source: &Source) -> &Path {
    Path::new(&source.name)
}
