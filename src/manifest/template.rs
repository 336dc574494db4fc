//! Tells an unrendered template from a manifest that is broken, or that only holds a template, as
//! an alerting rule does.

use std::path::Path;

use super::SyntaxError;

const HELM_WORDS: [&str; 6] = [".Values", ".Release", ".Chart", ".Capabilities", "include \"", "toYaml"];

pub fn is_template(text: &str, path: Option<&Path>, error: Option<&SyntaxError>) -> bool {
    if !text.contains("{{") && !text.contains("{%") {
        return false;
    }
    path.is_some_and(is_in_chart) || error.is_some_and(|error| stopped_at_action(text, error) || has_helm_action(text))
}

fn is_in_chart(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    path.ancestors().any(|folder| folder.ends_with("templates") && folder.with_file_name("Chart.yaml").is_file())
}

/// The error is on a line where an action stands for a value or for the whole line, or follows an
/// unindented action, which no block scalar can hold.
fn stopped_at_action(text: &str, error: &SyntaxError) -> bool {
    let is_action = |text: &str| text.starts_with("{{") || text.starts_with("{%");
    let (before, after) = text.split_at(text.floor_char_boundary(error.offset));
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = &text[start..before.len() + after.find('\n').unwrap_or(after.len())];
    let is_value = line.split(": ").skip(1).any(|value| value.trim_start().starts_with("{{"));
    is_action(line.trim_start_matches([' ', '-'])) || is_value || before.lines().any(is_action)
}

fn has_helm_action(text: &str) -> bool {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut actions = code.filter_map(|line| Some(line.split_once("{{")?.1));
    // What `helm template` has rendered may still quote a chart, as an Argo CD application does.
    !text.contains("# Source: ") && actions.any(|action| HELM_WORDS.iter().any(|word| action.contains(word)))
}
