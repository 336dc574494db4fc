//! The cache of pods: for each, little more than its name and the shape that it shares with others.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};

use super::census::Census;
use super::interner::Interner;
use super::objects::{ObjectRef, Uid};
use super::owners::Owners;
use super::verdict::{Coverage, ImageFacts, PackedLabels, Shape};
use crate::engine::image::ImageConfig;
use crate::engine::index::Index;
use crate::engine::kind::Kind;
use crate::engine::object::Object;
use crate::engine::pod::PodFacts;
use crate::engine::termination::Record;

/// Answers from memory.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Arc<ImageConfig>>;
type Image<'a> = (&'a str, Option<Arc<ImageConfig>>);

pub struct Entry {
    pub name: Arc<str>,
    pub shape: Arc<Shape>,
    /// Most pods never need one.
    pub record: Option<Box<Record>>,
    /// Of the fields that can change and that the shape depends on.
    fingerprint: u64,
    listing: u32,
    active: bool,
}

#[derive(Default)]
pub struct Pods {
    entries: HashMap<Uid, Entry>,
    pub census: Census,
    pub owners: Owners,
    /// Pods that came before their ReplicaSet or Job did, by its UID.
    early: HashMap<Uid, HashSet<Uid>>,
    /// How many pods each workload has, by its UID.
    workloads: HashMap<Uid, u32>,
    facts: Interner<PodFacts>,
    references: Interner<ObjectRef>,
    label_keys: Interner<String>,
    hasher: RandomState,
    /// Part of every fingerprint.
    generation: u32,
    listing: u32,
}

impl Pods {
    pub fn new(coverage: Coverage) -> Self {
        Self { census: Census::new(coverage), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, uid: &str) -> Option<(&Uid, &Entry)> {
        self.entries.get_key_value(uid)
    }

    pub fn get_mut(&mut self, uid: &str) -> Option<&mut Entry> {
        self.entries.get_mut(uid)
    }

    pub fn has_workload(&self, uid: &str) -> bool {
        self.workloads.contains_key(uid)
    }

    /// An `active` pod has neither finished nor been deleted.
    pub fn apply(&mut self, pod: &Object, active: bool, index: &Index, lookup: Option<Lookup>) -> Uid {
        let metadata = &pod.metadata;
        let images = read_images(pod, lookup);
        let known: Vec<_> = images.iter().map(|(image, config)| (image, config.is_some())).collect();
        let changeable = (&metadata.labels, &metadata.annotations, metadata.owner(), known);
        let fingerprint = self.hasher.hash_one((self.generation, changeable));
        let (uid, old) = match self.entries.remove_entry(&*metadata.uid) {
            Some((uid, entry)) => (uid, Some(entry)),
            None => (Uid::from(&*metadata.uid), None),
        };
        let name = old.as_ref().map_or_else(|| Arc::from(&*metadata.name), |old| old.name.clone());
        let mut entry = match old {
            Some(entry) if entry.fingerprint == fingerprint => entry,
            old => {
                let (facts, images) = self.read_facts(pod, lookup.map(|_| &images[..]), index);
                // The node is named as the owner of a mirror pod, but is no workload.
                let owner = metadata
                    .owner()
                    .filter(|owner| owner.kind != "Node")
                    .map(|owner| self.references.intern(ObjectRef::owner(&metadata.namespace, owner)));
                let workload = match &owner {
                    None => Arc::new(ObjectRef::pod(&self.census.shared_name(&metadata.namespace), &name, &uid)),
                    Some(direct) => (self.owners.top_level(direct))
                        // A ReplicaSet can go before its pods have stopped.
                        .or_else(|| Some(old.as_ref().filter(|old| old.shape.owner == owner)?.shape.workload.clone()))
                        .unwrap_or_else(|| direct.clone()),
                };
                let labels = PackedLabels::pack(&metadata.labels, &mut self.label_keys);
                let shape = Shape { workload, owner, facts, images, labels };
                let record = old.and_then(|old| self.leave(&uid, old).record);
                Entry { name, shape: self.join(&uid, shape, index), record, fingerprint, listing: 0, active: false }
            }
        };
        entry.listing = self.listing;
        self.set_active(&mut entry, active);
        self.entries.insert(uid.clone(), entry);
        uid
    }

    pub fn remove(&mut self, uid: &str) {
        if let Some((uid, entry)) = self.entries.remove_entry(uid) {
            self.leave(&uid, entry);
        }
    }

    /// Moves the pods that were waiting for this ReplicaSet or Job to their top-level owner.
    pub fn owner_arrived(&mut self, owner: &str, index: &Index) {
        for uid in self.early.remove(owner).unwrap_or_default() {
            let Some(shape) = self.entries.get(&uid).map(|entry| &entry.shape) else { continue };
            if let Some(workload) = shape.owner.as_ref().and_then(|owner| self.owners.top_level(owner)) {
                self.reshape(&uid, Shape { workload, ..(**shape).clone() }, index);
            }
        }
    }

    /// The pods with an image that has been read since, in groups of one shape, each with one of its pods.
    pub fn outdated(&self, lookup: Lookup) -> Vec<(ObjectRef, Vec<Uid>)> {
        let mut groups: HashMap<*const Shape, Option<(ObjectRef, Vec<Uid>)>> = HashMap::default();
        for (uid, Entry { name, shape, .. }) in self.entries.iter().filter(|(_, entry)| entry.active) {
            let group = groups.entry(Arc::as_ptr(shape)).or_insert_with(|| {
                let has_news = shape.images.as_ref()?.unread.iter().any(|image| lookup(image).is_some());
                has_news.then(|| (ObjectRef::pod(&shape.workload.namespace, name, uid), Vec::new()))
            });
            group.iter_mut().for_each(|(_, alike)| alike.push(uid.clone()));
        }
        groups.into_values().flatten().collect()
    }

    /// Gives these pods the facts of `sample`, which is one of them.
    pub fn learn(&mut self, alike: &[Uid], sample: &Object, index: &Index, lookup: Lookup) {
        let (facts, images) = self.read_facts(sample, Some(&read_images(sample, Some(lookup))), index);
        for uid in alike {
            let Some(entry) = self.entries.get(uid) else { continue };
            self.reshape(uid, Shape { facts: facts.clone(), images: images.clone(), ..(*entry.shape).clone() }, index);
        }
    }

    /// A relist updates entries in place, so that it needs no second copy of the cache.
    pub fn begin_listing(&mut self) {
        self.listing = self.listing.wrapping_add(1);
    }

    /// Has each pod's spec read again when it is next delivered.
    pub fn outdate_all(&mut self) {
        self.generation += 1;
    }

    /// The pods that went while nobody was watching.
    pub fn unlisted(&self) -> Vec<Uid> {
        self.entries.iter().filter(|(_, entry)| entry.listing != self.listing).map(|(uid, _)| uid.clone()).collect()
    }

    /// `images` is `None` when none are looked up.
    fn read_facts(
        &mut self,
        pod: &Object,
        images: Option<&[Image]>,
        index: &Index,
    ) -> (Arc<PodFacts>, Option<Box<ImageFacts>>) {
        let config_maps = |name: &str| index.config_map(&pod.metadata.namespace, name);
        let as_admitted = self.facts.intern(PodFacts::read(pod, Kind::Pod, &config_maps, &|_| None));
        let Some(images) = images else { return (as_admitted, None) };
        let config = |wanted: &str| images.iter().find(|(image, _)| *image == wanted)?.1.as_deref();
        let facts = self.facts.intern(PodFacts::read(pod, Kind::Pod, &config_maps, &config));
        let unread = images.iter().filter(|(_, config)| config.is_none()).map(|(image, _)| Box::from(*image)).collect();
        (facts, Some(Box::new(ImageFacts { as_admitted, unread })))
    }

    fn reshape(&mut self, uid: &Uid, shape: Shape, index: &Index) {
        let Some(entry) = self.entries.remove(uid) else { return };
        let active = entry.active;
        let mut entry = self.leave(uid, entry);
        entry.shape = self.join(uid, shape, index);
        self.set_active(&mut entry, active);
        self.entries.insert(uid.clone(), entry);
    }

    fn join(&mut self, uid: &Uid, shape: Shape, index: &Index) -> Arc<Shape> {
        if let Some(owner) = shape.owner.as_ref().filter(|owner| self.owners.top_level(owner).is_none()) {
            self.early.entry(owner.uid.clone()).or_default().insert(uid.clone());
        }
        *self.workloads.entry(shape.workload.uid.clone()).or_default() += 1;
        self.census.join(shape, index)
    }

    fn leave(&mut self, uid: &Uid, mut entry: Entry) -> Entry {
        self.set_active(&mut entry, false);
        self.census.leave(&entry.shape);
        if let Some(owner) = &entry.shape.owner
            && self.early.get_mut(&owner.uid).is_some_and(|pods| pods.remove(uid) && pods.is_empty())
        {
            self.early.remove(&owner.uid);
        }
        if let Some(pods) = self.workloads.get_mut(&entry.shape.workload.uid) {
            *pods -= 1;
            if *pods == 0 {
                self.workloads.remove(&entry.shape.workload.uid);
            }
        }
        entry
    }

    fn set_active(&mut self, entry: &mut Entry, active: bool) {
        if std::mem::replace(&mut entry.active, active) != active {
            self.census.add_active(&entry.shape, if active { 1 } else { -1 });
        }
    }
}

fn read_images<'a>(pod: &'a Object, lookup: Option<Lookup>) -> Vec<Image<'a>> {
    let sidecars = pod.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
    let containers = pod.spec.containers.iter().chain(sidecars);
    containers.map(|container| (&*container.image, lookup.and_then(|lookup| lookup(&container.image)))).collect()
}
