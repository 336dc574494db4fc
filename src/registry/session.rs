//! HTTP with one registry: authentication, limits and retries.

use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use http_auth::ChallengeRef;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::clients::{Clients, Redirects, is_loopback, may_visit};
use super::failure::Failure;
use super::health::Health;
use super::login::{self, Login};
use super::reference::DOCKER_HUB;

const RETRIES: u64 = 2;
/// A registry that asks for a longer wait is given up on.
const MAX_RETRY_SECONDS: u64 = 5;
/// The distribution spec's limit for a manifest.
const MAX_BODY_BYTES: usize = 4 << 20;

#[derive(Clone)]
enum Authorization {
    Password,
    Token(String),
}

pub struct Session<'a> {
    registry: &'a str,
    clients: &'a Clients,
    docker_config: Option<&'a Path>,
    /// Looked up only once the registry asks.
    login: OnceCell<Login>,
    /// By repository.
    authorizations: Mutex<HashMap<String, Authorization>>,
    /// Known once it has answered.
    loopback_uses_tls: OnceLock<bool>,
    pub health: Health,
}

impl<'a> Session<'a> {
    pub fn new(registry: &'a str, clients: &'a Clients, docker_config: Option<&'a Path>) -> Self {
        let (login, authorizations, loopback_uses_tls, health) = Default::default();
        Self { registry, clients, docker_config, login, authorizations, loopback_uses_tls, health }
    }

    /// A successful response to a request for `path` in `repository`.
    pub async fn request(
        &self,
        method: Method,
        repository: &str,
        path: &str,
        accept: &str,
    ) -> Result<Response, Failure> {
        let host = if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { self.registry };
        let address = |scheme| {
            let url = Url::parse(&format!("{scheme}://{host}/v2/{repository}/{path}"));
            url.map_err(|error| Failure::Unreachable(error.to_string()))
        };
        let on_loopback = is_loopback(&address("https")?);
        let client = self.clients.get(on_loopback, Redirects::Anywhere)?;
        let request_to = |url: &Url| client.request(method.clone(), url.clone()).header(ACCEPT, accept);
        let mut plain = on_loopback && self.loopback_uses_tls.get() != Some(&true);
        let mut authorization = self.authorizations.lock().get(repository).cloned();
        let mut challenged = false;
        loop {
            let url = address(if plain { "http" } else { "https" })?;
            let request = match &authorization {
                Some(Authorization::Token(token)) => request_to(&url).bearer_auth(token),
                Some(Authorization::Password) => with_password(request_to(&url), self.login().await),
                None => request_to(&url),
            };
            let sent = send(request).await;
            if plain && self.loopback_uses_tls.get() != Some(&false) && wants_tls(&sent) {
                plain = false;
                continue;
            }
            let mut response = sent?;
            self.loopback_uses_tls.get_or_init(|| !plain);
            let is_challenge = response.status() == StatusCode::UNAUTHORIZED;
            let was_redirected = response.url().origin() != url.origin();
            if is_challenge && !was_redirected && !challenged {
                let answer = self.answer(&response, repository, on_loopback).await?;
                self.authorizations.lock().insert(repository.into(), answer.clone());
                (authorization, challenged) = (Some(answer), true);
                continue;
            }
            // A gateway has sent us on to another registry, which must not win the user's login.
            if let Some(bearer) = bearer_challenge(&response).filter(|_| is_challenge && was_redirected) {
                let scope = parameter(&bearer, "scope").unwrap_or_else(|| pull_scope(repository));
                let token = self.token(&bearer, scope, &Login::None, on_loopback).await?;
                response = send(request_to(response.url()).bearer_auth(token)).await?;
            }
            return self.successful(response).await;
        }
    }

    async fn answer(&self, refusal: &Response, repository: &str, on_loopback: bool) -> Result<Authorization, Failure> {
        match (bearer_challenge(refusal), self.login().await) {
            (Some(bearer), login) => {
                self.token(&bearer, pull_scope(repository), login, on_loopback).await.map(Authorization::Token)
            }
            (None, Login::Password { .. }) => Ok(Authorization::Password),
            (None, _) => Err(self.refusal().await),
        }
    }

    async fn token(
        &self,
        bearer: &ChallengeRef<'_>,
        scope: String,
        login: &Login,
        on_loopback: bool,
    ) -> Result<String, Failure> {
        let realm = parameter(bearer, "realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.ok_or(Failure::Malformed("a challenge with no address for tokens"))?;
        if !may_visit(&realm, on_loopback) {
            return Err(Failure::UnsafeAddress);
        }
        let mut fields = vec![("scope", scope)];
        fields.extend(parameter(bearer, "service").map(|service| ("service", service)));
        let request = match login {
            Login::Identity(token) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "drainwell"), ("refresh_token", token)];
                fields.extend(grant.map(|(name, value)| (name, value.to_owned())));
                self.clients.get(on_loopback, Redirects::WithinOrigin)?.post(realm).form(&fields)
            }
            _ => with_password(self.clients.get(on_loopback, Redirects::Anywhere)?.get(realm).query(&fields), login),
        };

        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let body = body(self.successful(send(request).await?).await?).await?;
        let tokens =
            serde_json::from_slice(&body).into_iter().flat_map(|grant: Grant| [grant.token, grant.access_token]);
        let token =
            tokens.flatten().find(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()));
        token.ok_or(Failure::Malformed("no usable token"))
    }

    async fn login(&self) -> &Login {
        let Some(docker_config) = self.docker_config else { return &Login::None };
        self.login.get_or_init(|| login::find(docker_config, self.registry)).await
    }

    async fn refusal(&self) -> Failure {
        match self.login().await {
            Login::None => Failure::WantsLogin,
            Login::Unreadable => Failure::LoginUnreadable,
            Login::Password { .. } | Login::Identity(_) => Failure::RefusedLogin,
        }
    }

    async fn successful(&self, response: Response) -> Result<Response, Failure> {
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.refusal().await),
            StatusCode::NOT_FOUND => Err(Failure::NotFound),
            StatusCode::TOO_MANY_REQUESTS => Err(Failure::RateLimited),
            status => Err(Failure::Status(status.as_u16())),
        }
    }
}

pub async fn body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(Failure::Malformed("more than 4 MiB"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// A TLS server refuses plain HTTP, or hangs up on it.
fn wants_tls(sent: &Result<Response, Failure>) -> bool {
    match sent {
        Ok(response) => response.status() == StatusCode::BAD_REQUEST,
        Err(failure) => matches!(failure, Failure::Unreachable(_)),
    }
}

fn with_password(request: RequestBuilder, login: &Login) -> RequestBuilder {
    match login {
        Login::Password { user, password } => request.basic_auth(user, Some(password)),
        _ => request,
    }
}

fn pull_scope(repository: &str) -> String {
    format!("repository:{repository}:pull")
}

fn parameter(challenge: &ChallengeRef, name: &str) -> Option<String> {
    challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
}

fn bearer_challenge(refusal: &Response) -> Option<ChallengeRef<'_>> {
    let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
    let mut challenges = headers.filter_map(|header| http_auth::parse_challenges(header).ok()).flatten();
    challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
}

/// Sends it again, after the wait that the registry asks for, while the registry is busy.
async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    for retry in 1..=RETRIES {
        let Some(copy) = request.try_clone() else { break };
        let response = copy.send().await?;
        // A date in place of a number is further off than we wait.
        let asked = response.headers().get(RETRY_AFTER).map(|wait| wait.to_str().ok()?.parse().ok());
        match asked.unwrap_or(Some(retry)) {
            Some(seconds @ ..=MAX_RETRY_SECONDS) if matches!(response.status().as_u16(), 429 | 502..=504) => {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
            }
            _ => return Ok(response),
        }
    }
    Ok(request.send().await?)
}
