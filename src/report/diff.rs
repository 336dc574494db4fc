//! What `fix` would change, as a unified diff that `patch -p0` takes.

use std::fmt::Write;
use std::ops::Range;

use anstyle::Style;
use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use super::terminal::{ACCENT, BAD, BOLD, GOOD, PLAIN, paint, safe, safe_but_for_tabs};

const CONTEXT: u32 = 3;

pub fn unified(name: &str, old: &str, new: &str) -> String {
    // `patch` reads a name up to its first space, unless a tab ends it.
    let name = format!("{}{}", safe(name), if name.contains(' ') { "\t" } else { "" });
    let mut out = format!("{}\n{}\n", paint(BOLD, format!("--- {name}")), paint(BOLD, format!("+++ {name}")));
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let changes: Vec<Hunk> = diff.hunks().collect();
    let old_length = u32::try_from(input.before.len()).unwrap_or(u32::MAX);
    let write_lines = |out: &mut String, mark: char, style: Style, side: &[Token], lines: Range<u32>| {
        lines.for_each(|line| write_line(out, mark, style, input.interner[side[line as usize]]));
    };
    for group in changes.chunk_by(|earlier, later| later.before.start - earlier.before.end <= 2 * CONTEXT) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (lead, trail) = (first.before.start.min(CONTEXT), (old_length - last.before.end).min(CONTEXT));
        let span = |start: u32, end: u32| format!("{},{}", start - lead + 1, end + trail - (start - lead));
        let header = format!(
            "@@ -{} +{} @@",
            span(first.before.start, last.before.end),
            span(first.after.start, last.after.end)
        );
        let _ = writeln!(out, "{}", paint(ACCENT, header));
        let mut shown = first.before.start - lead;
        for change in group {
            write_lines(&mut out, ' ', PLAIN, &input.before, shown..change.before.start);
            write_lines(&mut out, '-', BAD, &input.before, change.before.clone());
            write_lines(&mut out, '+', GOOD, &input.after, change.after.clone());
            shown = change.before.end;
        }
        write_lines(&mut out, ' ', PLAIN, &input.before, shown..shown + trail);
    }
    out
}

fn write_line(out: &mut String, mark: char, style: Style, whole: &str) {
    let line = whole.trim_end_matches(['\r', '\n']);
    let ending = if whole.ends_with('\n') { &whole[line.len()..] } else { "\n\\ No newline at end of file\n" };
    let shown = safe_but_for_tabs(line);
    let _ = write!(out, "{}{ending}", paint(style, format_args!("{mark}{shown}")));
}
