//! Why an image could not be read.

/// Each message follows the registry's name, and holds nothing that the registry wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not answer in time")]
    TimedOut,
    #[error("is limiting our requests; try later, or log in with docker login")]
    RateLimited,
    #[error("has no such image, or wants a login for it; see docker login")]
    WantsLogin,
    #[error("has no such image, or refuses the login")]
    RefusedLogin,
    #[error("wants a login, and Docker's config or its credential helper could not supply one")]
    LoginUnreadable,
    #[error("has no such image")]
    NotFound,
    #[error("answered with status {0}")]
    Status(u16),
    #[error("sends us on to plain HTTP or to this machine, which only a registry on loopback may do")]
    UnsafeAddress,
    #[error("sent {0}")]
    Malformed(&'static str),
}

impl Failure {
    /// It says nothing of the image, and asking again soon would fare no better.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::TimedOut | Self::RateLimited | Self::Status(502..=504))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::TimedOut;
        }
        if error.is_redirect() {
            return Self::UnsafeAddress;
        }
        // The outer errors only name the URL, which may be a signed one.
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        let cause = cause.map_or_default(ToString::to_string);
        Self::Unreachable(cause.chars().filter(|letter| matches!(letter, ' '..='~')).take(200).collect())
    }
}
