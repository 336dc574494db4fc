//! Paths as manifests write them: of a program, an image's repository or a URL.

pub fn last_segment(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}
