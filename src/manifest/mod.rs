//! Manifests as files: finding them, reading them as kubectl does, and editing them in place.
//!
//! [`find`] turns paths into inputs, a [`Source`] holds the text of one, and that splits into
//! [`Document`]s. A document is parsed once, into a tree that gives both the values of its objects
//! and their places in the text.

mod direct;
mod document;
pub mod edit;
mod parse;
mod scalar;
mod source;
mod split;
mod template;
mod tree;
mod walk;

pub use document::{Document, Entry};
pub use source::{Excerpt, Source};
pub use walk::{Input, STDIN_NAME, find};

/// Why a document cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// In bytes from the start of the text.
    pub offset: usize,
    pub message: String,
    /// The document seems to hold a Secret, so its text must not be shown.
    pub is_in_secret: bool,
}

impl SyntaxError {
    fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into(), is_in_secret: false }
    }
}

#[cfg(test)]
mod tests;
