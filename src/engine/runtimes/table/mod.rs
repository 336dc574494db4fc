//! Every runtime that drainwell knows. To add one, add an entry to its family and a test to `../tests.rs`.

mod dotnet;
mod jvm;
mod node;
mod proxies;
mod python;
mod ruby;
mod servers;

use std::sync::LazyLock;

use foldhash::HashMap;

use super::entry::Entry;
use crate::engine::path::last_segment;

static TABLE: [&[Entry]; 7] =
    [jvm::ENTRIES, python::ENTRIES, ruby::ENTRIES, node::ENTRIES, dotnet::ENTRIES, servers::ENTRIES, proxies::ENTRIES];

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    TABLE.iter().copied().flatten()
}

/// What is asked of the table for every container, worked out once.
pub static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    let mut signs = Signs::default();
    for entry in entries() {
        entry.programs.iter().for_each(|name| _ = signs.programs.entry(name).or_insert(entry));
        entry.containers.iter().for_each(|name| _ = signs.containers.entry(name).or_insert(entry));
        for image in entry.images {
            let (repository, flavour) = image.split_once(':').unwrap_or((image, ""));
            signs.images.entry(last_segment(repository)).or_default().push((repository, flavour, entry));
        }
        if !entry.arguments.is_empty() || !entry.variables.is_empty() || entry.probe_path.is_some() {
            signs.hinted.push(entry);
        }
    }
    signs
});

#[derive(Default)]
pub struct Signs {
    pub programs: HashMap<&'static str, &'static Entry>,
    pub containers: HashMap<&'static str, &'static Entry>,
    /// By a repository's last part: how it must end, and what the tag must contain.
    images: HashMap<&'static str, Vec<(&'static str, &'static str, &'static Entry)>>,
    /// The entries that an argument, a variable or a probe can give away.
    pub hinted: Vec<&'static Entry>,
}

impl Signs {
    pub fn image(&self, repository: &str, tag: &str) -> Option<&'static Entry> {
        let ends_with = |end| repository.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        let namesakes = self.images.get(last_segment(repository))?;
        namesakes.iter().find(|(end, flavour, _)| ends_with(*end) && tag.contains(flavour)).map(|(.., entry)| *entry)
    }
}
