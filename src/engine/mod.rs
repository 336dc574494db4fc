//! Everything that drainwell decides. It is synchronous and has no client, clock, file or network.
//!
//! An [`object::Object`] is read into a [`workload::Workload`], whose [`pod::PodFacts`] are all that is kept of a
//! pod. A [`review::Review`] joins those to the [`index::Index`] of policies and Services. It gives the
//! [`budget::Budget`], the findings of the [`rules`] and the [`plan::Plan`] of edits.

pub mod admission;
pub mod budget;
pub mod duration;
pub mod environment;
pub mod figure;
pub mod finding;
pub mod fuel;
pub mod hook;
pub mod image;
pub mod index;
pub mod kind;
pub mod load_balancer;
pub mod object;
pub mod overrides;
mod path;
pub mod plan;
pub mod pod;
pub mod policy;
pub mod port;
pub mod probe;
pub mod review;
pub mod routing;
pub mod rules;
pub mod runtimes;
pub mod selector;
pub mod settings;
pub mod shell;
pub mod spec;
pub mod strategy;
pub mod template;
pub mod termination;
pub mod wire;
pub mod workload;
