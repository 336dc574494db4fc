//! Turns incidents into Kubernetes events: one on the subject, and a running sum on a pod's owner.

mod outbox;
mod render;
mod send;

#[cfg(test)]
pub use outbox::Outcome;
pub use outbox::{Outbox, Write};
pub use send::send;
