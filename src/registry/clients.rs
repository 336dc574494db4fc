//! The HTTP clients, and where their requests may go.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, Url, redirect};

use super::failure::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirects {
    Anywhere,
    /// For a request with a secret in its body, which a redirect takes along.
    WithinOrigin,
}

/// Each is built when first needed, since loading the system's certificates takes a while.
#[derive(Default)]
pub struct Clients([[OnceLock<Result<Client, Failure>>; 2]; 2]);

impl Clients {
    pub fn get(&self, on_loopback: bool, redirects: Redirects) -> Result<&Client, Failure> {
        let build = || {
            let policy = redirect::Policy::custom(move |attempt| {
                let leaves = attempt.previous().iter().any(|earlier| earlier.origin() != attempt.url().origin());
                if !may_visit(attempt.url(), on_loopback) {
                    attempt.error("unsafe address")
                } else if attempt.previous().len() > MAX_REDIRECTS || leaves && redirects == Redirects::WithinOrigin {
                    attempt.stop()
                } else {
                    attempt.follow()
                }
            });
            let builder = Client::builder()
                .user_agent(concat!("drainwell/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REQUEST_TIMEOUT)
                .redirect(policy);
            Ok(if on_loopback { builder.no_proxy() } else { builder }.build()?)
        };
        self.0[usize::from(on_loopback)][redirects as usize].get_or_init(build).as_ref().map_err(Failure::clone)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Whether to follow a redirect or go for a token.
pub fn may_visit(url: &Url, from_loopback: bool) -> bool {
    if is_loopback(url) { from_loopback } else { url.scheme() == "https" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_and_loopback_are_for_a_registry_on_loopback() {
        for (url, from_afar, from_loopback) in [
            ("https://example.com/", true, true),
            ("http://example.com/", false, false),
            ("http://localhost.example.com/", false, false),
            ("http://127.0.0.1.example.com/", false, false),
            ("http://localhost:5000/", false, true),
            ("https://127.0.0.2/", false, true),
            ("http://[::1]:5000/", false, true),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!((may_visit(&url, false), may_visit(&url, true)), (from_afar, from_loopback), "{url}");
        }
    }
}
