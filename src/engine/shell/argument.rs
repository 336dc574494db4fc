//! The words that a program is started with, and where in the spec they come from.

use std::borrow::Cow;

use super::{ExecInsertion, Word};
use crate::engine::environment::{Environment, UNKNOWN_TEXT};
use crate::engine::image::ImageConfig;
use crate::engine::path::last_segment;
use crate::engine::spec::Container;

#[derive(Clone, Debug, Default)]
pub struct Argument {
    pub text: String,
    /// Where the text stands, unchanged but for the kubelet's expansion.
    pub origin: Option<Origin>,
    /// An environment value went into it.
    pub from_environment: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub word: Word,
    /// Bytes into the word as the kubelet expands it.
    pub offset: usize,
}

impl Argument {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN_TEXT)
    }

    /// As the name of a program, without its directory.
    pub fn name(&self) -> &str {
        last_segment(&self.text)
    }
}

impl Origin {
    pub fn advanced(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// Whether any of `arguments` is one of `words`.
pub fn mentions(arguments: &[Argument], words: &[&str]) -> bool {
    arguments.iter().any(|argument| words.contains(&argument.text.as_str()))
}

/// What the container is started with. `command` replaces the image's entrypoint and command, `args` only its command.
pub fn of_container(container: &Container, environment: &Environment, image: Option<&ImageConfig>) -> Vec<Argument> {
    let mut argv = Vec::new();
    if let Some(image) = image.filter(|_| container.command.is_empty()) {
        let cmd = if container.args.is_empty() { image.cmd.as_slice() } else { &[] };
        // An entrypoint of one empty word is how a Dockerfile removes the one that it inherits.
        let entrypoint = if image.entrypoint == [""] { &[] } else { image.entrypoint.as_slice() };
        argv.extend(entrypoint.iter().chain(cmd).map(|word| Argument::plain(word)));
    }
    let command = container.command.iter().enumerate().map(|(index, text)| (Word::Command(index), text));
    let args = container.args.iter().enumerate().map(|(index, text)| (Word::Args(index), text));
    argv.extend(command.chain(args).map(|(word, written)| {
        let text = environment.expand(written);
        let from_environment = matches!(&text, Cow::Owned(text) if **text != **written);
        Argument { text: text.into_owned(), origin: Some(Origin { word, offset: 0 }), from_environment }
    }));
    argv
}

/// The place in the word as it is written. `None` at or inside the value of a `$(NAME)`.
pub fn unexpanded(origin: Origin, container: &Container, environment: &Environment) -> Option<ExecInsertion> {
    let written: &str = match origin.word {
        Word::Command(index) => container.command.get(index)?,
        Word::Args(index) => container.args.get(index)?,
    };
    let (mut offset, mut left) = (0, origin.offset);
    while left > 0 {
        let piece = first_piece(written.get(offset..).filter(|rest| !rest.is_empty())?);
        let expanded = environment.expand(piece);
        if expanded == piece && left < piece.len() {
            offset += left;
            break;
        }
        left = left.checked_sub(expanded.len())?;
        offset += piece.len();
    }
    let next = first_piece(written.get(offset..)?);
    (environment.expand(next) == next || next == "$$").then_some(ExecInsertion { word: origin.word, offset })
}

/// The first stretch that the kubelet expands as one.
fn first_piece(text: &str) -> &str {
    let length = match text.as_bytes() {
        [b'$', b'$', ..] => 2,
        [b'$', b'(', ..] => text.find(')').map_or(2, |close| close + 1),
        [b'$', ..] => 1,
        _ => text.find('$').unwrap_or(text.len()),
    };
    &text[..length]
}
