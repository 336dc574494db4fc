//! The text of one input, and the way back from text to the file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use rayon::prelude::*;

use super::edit::{self, Splice};
use super::{Document, Input, SyntaxError, split, template};

const MAX_MEBIBYTES: u64 = 512;

/// Bytes of a line that an excerpt keeps before and after its start. Minified JSON is one line.
const EXCERPT_REACH: usize = 400;

pub struct Source {
    pub input: Input,
    pub name: String,
    text: String,
    encoding: &'static Encoding,
    has_bom: bool,
    /// Some bytes were not valid in the encoding, so the text cannot be written back as it was.
    lossy: bool,
    line_starts: OnceLock<Vec<usize>>,
}

/// A place in a source, with the text around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub line: usize,
    /// From 1, in characters. Unknown far along a very long line.
    pub column: Option<usize>,
    pub text: String,
    /// The bytes of `text` that are meant.
    pub marked: Range<usize>,
}

impl Excerpt {
    pub fn without_text(self) -> Self {
        Self { text: String::new(), marked: 0..0, ..self }
    }
}

impl Source {
    pub fn read(input: &Input) -> io::Result<Self> {
        let limit = MAX_MEBIBYTES << 20;
        let too_large = || io::Error::other(format!("larger than the limit of {MAX_MEBIBYTES} MiB; split it"));
        let mut bytes = Vec::new();
        match input.path() {
            None => io::stdin().lock().take(limit + 1).read_to_end(&mut bytes)?,
            Some(path) => {
                let file = File::open(path)?;
                match file.metadata()?.len() {
                    size if size > limit => return Err(too_large()),
                    size => bytes.reserve(size as usize + 1),
                }
                file.take(limit + 1).read_to_end(&mut bytes)?
            }
        };
        if bytes.len() as u64 > limit {
            return Err(too_large());
        }
        Ok(Self::from_bytes(input.clone(), &bytes))
    }

    pub fn from_bytes(input: Input, bytes: &[u8]) -> Self {
        let (text, encoding, lossy) = UTF_8.decode(bytes);
        let has_bom = Encoding::for_bom(bytes).is_some();
        let line_starts = OnceLock::new();
        Self { name: input.name(), input, text: text.into_owned(), encoding, has_bom, lossy, line_starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where the first bytes were that are not valid in the encoding.
    pub fn first_invalid(&self) -> Option<usize> {
        self.lossy.then(|| self.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0))
    }

    /// Parses each document by itself, so that a broken one hides no other.
    pub fn documents(&self) -> impl IndexedParallelIterator<Item = Result<Document<'_>, SyntaxError>> {
        split::documents(&self.text).into_par_iter().map(|range| Document::parse(&self.text, range))
    }

    /// Whether this is a template still to be rendered, given its first syntax error, if any.
    pub fn is_template(&self, error: Option<&SyntaxError>) -> bool {
        template::is_template(&self.text, self.input.path(), error)
    }

    /// The first line of `span`.
    pub fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let text = &self.text;
        let starts = self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
            let breaks = breaks.filter(|&at| !text[at..].starts_with("\r\n"));
            [0].into_iter().chain(breaks.map(|at| at + 1)).collect()
        });
        // An error at the very end belongs to the last line that has text.
        let at = text.floor_char_boundary(span.start.min(text.trim_end().len()));
        let line = starts.partition_point(|start| *start <= at);
        let from = starts[line - 1].max(text.floor_char_boundary(at.saturating_sub(EXCERPT_REACH)));
        let to = starts.get(line).copied().unwrap_or(text.len()).min(text.floor_char_boundary(at + EXCERPT_REACH));
        let to = at + text[at..to].trim_end().len();
        Excerpt {
            line,
            column: (from == starts[line - 1]).then(|| text[from..at].chars().count() + 1),
            text: text[from..to].to_owned(),
            marked: at - from..text.floor_char_boundary(span.end.clamp(at, to)) - from,
        }
    }

    /// The source as it is after `splices`, which come from [`edit::apply`] on its documents.
    pub fn edited(&self, splices: &[Splice]) -> Option<Self> {
        let text = edit::splice(&self.text, splices)?;
        Some(Self { input: self.input.clone(), name: self.name.clone(), text, line_starts: OnceLock::new(), ..*self })
    }

    /// The byte order mark that stands before the text in the file, if any.
    pub fn bom(&self) -> &'static str {
        if self.has_bom { "\u{feff}" } else { "" }
    }

    /// The text in the encoding that it came in.
    pub fn bytes(&self) -> Vec<u8> {
        let (bom, text) = (self.bom(), self.text());
        let units = bom.encode_utf16().chain(text.encode_utf16());
        if self.encoding == UTF_16LE {
            units.flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            units.flat_map(u16::to_be_bytes).collect()
        } else {
            [bom, text].concat().into_bytes()
        }
    }

    /// Replaces the file at `path` in one step, keeping its mode, its owner and the links to it.
    pub fn replace(&self, path: &Path, new: &Self) -> io::Result<()> {
        let target = path.canonicalize()?;
        let metadata = fs::metadata(&target)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file; use `fix -` for a stream"));
        }
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let mut file = tempfile::Builder::new().prefix(".drainwell").tempfile_in(target.parent().unwrap_or(&target))?;
        file.write_all(&new.bytes())?;
        // Only root may give a file away; anyone else becomes its owner, as with any editor.
        let _ = fchown(file.as_file(), Some(metadata.uid()), Some(metadata.gid()));
        file.as_file().set_permissions(metadata.permissions())?;
        file.as_file().sync_data()?;
        if fs::read(&target)? != self.bytes() {
            return Err(io::Error::other("it changed while it was being fixed"));
        }
        file.persist(&target)?;
        Ok(())
    }
}
