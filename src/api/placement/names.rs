//! The names that a placement request gives to things, and the numbers by which the core knows them.

use std::collections::BTreeMap;

use crate::api::check::checked_name;
use crate::storm::Deployment;
use crate::types::refusal::Refusal;

/// The names of one kind of thing, numbered in the order in which they were added.
pub struct Names {
    kind: &'static str,
    numbers: BTreeMap<String, usize>,
}

impl Names {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, numbers: BTreeMap::new() }
    }

    /// Numbers names that are known to be distinct.
    pub fn of<'a>(kind: &'static str, names: impl IntoIterator<Item = &'a String>) -> Self {
        Self { kind, numbers: names.into_iter().cloned().zip(0..).collect() }
    }

    pub fn add(&mut self, name: &str, field: &str) -> Result<String, Refusal> {
        let name = checked_name(name, field)?.to_owned();
        if self.numbers.insert(name.clone(), self.numbers.len()).is_some() {
            let message = format!("there is already a {} `{name}`", self.kind);
            return Err(Refusal::wrong("repeated_name", message).within(field));
        }
        Ok(name)
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn find(&self, name: &str, field: &str) -> Result<usize, Refusal> {
        self.get(name).ok_or_else(|| self.unknown(name).within(field))
    }

    pub fn unknown(&self, name: &str) -> Refusal {
        let shown: String = name.chars().take(200).collect();
        Refusal::wrong("unknown_name", format!("there is no {} `{shown}`", self.kind))
            .suggesting(name, self.numbers.keys())
    }
}

/// Finds things by the names that the request gave them.
pub struct Directory {
    pub nodes: Names,
    pub topologies: Names,
    /// The components of each topology.
    pub components: Vec<Names>,
}

impl Directory {
    pub fn of(deployment: &Deployment) -> Self {
        let topologies = || deployment.topologies.iter();
        Self {
            nodes: Names::of("node", deployment.nodes.iter().map(|node| &node.id)),
            topologies: Names::of("topology", topologies().map(|topology| &topology.name)),
            components: topologies().map(|t| Names::of("component", t.components.iter().map(|c| &c.id))).collect(),
        }
    }
}
