//! Writing to a terminal: colours, width, and text that came from someone else.
//!
//! Output is built with its colours in it. [`print`] and [`eprint`] drop them when the stream is
//! no terminal or `NO_COLOR` is set.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const FRAME: Style = AnsiColor::Blue.on_default().bold();

/// Makes untrusted text one line that a terminal or a CI log shows and does not obey: control
/// characters and those that reorder text are spelled out.
pub fn safe(text: &str) -> Cow<'_, str> {
    without_command(spelled_out(text))
}

/// Like [`safe`], for a line of a file, which keeps its tabs.
pub fn safe_but_for_tabs(text: &str) -> Cow<'_, str> {
    without_command(text.split('\t').map(spelled_out).collect::<Vec<_>>().join("\t").into())
}

/// GitHub's runner obeys a line that starts with `::`, even after spaces.
fn without_command(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.trim_start().starts_with("::") { text.replacen("::", "\\::", 1).into() } else { text }
}

fn spelled_out(text: &str) -> Cow<'_, str> {
    // With no early exit, this is done many bytes at a time.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~') & (byte != b'#'));
    if is_plain || !text.contains(is_active) && !text.contains("##[") {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            active if is_active(active) => shown.extend(active.escape_default()),
            // CI runners obey `##[command]` anywhere in a line.
            '[' if shown.ends_with("##") => shown.push_str("\\["),
            _ => shown.push(character),
        }
    }
    Cow::Owned(shown)
}

/// Like [`safe`], for a message that may run over several lines. Later lines start with a bar.
pub fn safe_lines(text: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join("\n  | ")
}

pub(super) fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` in `style`. A width in the format string pads the text, not the colour codes.
pub fn paint(style: Style, text: impl Display) -> impl Display {
    // Codes that no stream would show are not worth writing and stripping again.
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
            || AutoStream::choice(&io::stderr()) != ColorChoice::Never
    });
    fmt::from_fn(move |formatter| {
        if !*IS_WANTED {
            return text.fmt(formatter);
        }
        write!(formatter, "{style}")?;
        text.fmt(formatter)?;
        write!(formatter, "{style:#}")
    })
}

/// The columns of the terminal, if standard output is one or `COLUMNS` says.
pub fn known_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
    stated.or_else(measured).map(|columns: usize| columns.clamp(40, 400))
}

/// The columns to draw in.
pub fn width() -> usize {
    known_width().unwrap_or(100).min(120)
}

/// `text`, cut with an ellipsis if it is wider than `columns`.
pub fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return Cow::Borrowed(text);
    }
    let mut used = 1;
    let kept = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used <= columns
    });
    Cow::Owned(kept.chain(['…']).collect())
}

/// `text` followed by enough spaces to fill `columns`.
pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

/// Breaks one line of text at spaces. No later line starts with `::`, which CI would obey.
pub fn wrap(text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let (mut start, mut end, mut used) = (0, 0, 0);
    for word in text.split_inclusive(' ') {
        let bare = word.trim();
        if used > 0 && used + bare.width() > columns && !bare.is_empty() && !bare.starts_with("::") {
            lines.push(text[start..end].trim_end());
            (start, used) = (end, 0);
        }
        end += word.len();
        used += word.width();
    }
    lines.push(&text[start..]);
    lines
}

/// "1 error", "2 errors".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes coloured text to standard output. A reader that has gone away is not an error.
pub fn print(text: &str) -> io::Result<()> {
    print_bytes(for_stream(text, AutoStream::choice(&io::stdout())).as_bytes())
}

/// Writes to standard output unchanged. A reader that has gone away is not an error.
pub fn print_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes coloured text to standard error. If that fails, there is nowhere left to say so.
pub fn eprint(text: &str) {
    let _ = io::stderr().write_all(for_stream(text, AutoStream::choice(&io::stderr())).as_bytes());
}

/// Stripping first keeps the output to one write; a stripping stream makes one for each line.
fn for_stream(text: &str, choice: ColorChoice) -> Cow<'_, str> {
    match choice {
        ColorChoice::Never if text.contains('\x1b') => Cow::Owned(anstream::adapter::strip_str(text).collect()),
        _ => Cow::Borrowed(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_stays_text() {
        assert_eq!(safe("café 日本"), "café 日本");
        assert_eq!(safe("a\x1b[2J\u{9b}b\r\n::stop"), "a\\u{1b}[2J\\u{9b}b\\r\\n::stop");
        assert_eq!(safe("\u{202e}gpj ##[error]x"), "\\u{202e}gpj ##\\[error]x");
        assert_eq!(safe("  ::error::a ::b"), "  \\::error::a ::b");
        assert_eq!(["\t::a", "a\t::1"].map(safe_but_for_tabs), ["\t\\::a", "a\t::1"]);
        assert_eq!(safe_lines("first\nsecond"), "first\n  | second");
    }

    #[test]
    fn wrapping_starts_no_line_with_a_workflow_command() {
        assert_eq!(wrap("one two three", 8), ["one two", "three"]);
        assert_eq!(wrap("one two  ::error three", 8), ["one two  ::error", "three"]);
    }

    #[test]
    fn fitting_counts_columns() {
        assert_eq!(fit("日本語です", 6), "日本…");
        assert_eq!(fit("short", 5), "short");
    }
}
