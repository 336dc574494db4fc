//! What the real registry cannot be made to do: tokens, rate limits and misbehaviour.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{User, assert_one_warning, digest, image, install_tls_provider};

#[derive(Clone, Debug)]
struct Call {
    host: String,
    /// `GET /path?query`
    line: String,
    authorization: String,
    body: String,
    /// How many calls came before it.
    number: usize,
}

struct Scripted {
    host: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// Where `script` has no answer, it is a registry in which every name is the same image.
async fn serve(script: impl Fn(&Call) -> Option<Response> + Clone + Send + Sync + 'static) -> Scripted {
    install_tls_provider();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let scripted = Scripted { host: listener.local_addr().unwrap().to_string(), calls: Arc::default() };
    let (host, calls) = (scripted.host.clone(), scripted.calls.clone());
    let handler = move |request: Request| async move {
        let (head, body) = request.into_parts();
        let body = String::from_utf8(axum::body::to_bytes(body, 4096).await.unwrap().into()).unwrap();
        let authorization = head.headers.get("authorization").map_or("", |value| value.to_str().unwrap()).into();
        let mut calls = calls.lock();
        let call =
            Call { host, line: format!("{} {}", head.method, head.uri), authorization, body, number: calls.len() };
        calls.push(call.clone());
        let (config, manifest) = image(json!({"Cmd": ["web"]}));
        let content = if call.line.contains("/blobs/") { config } else { manifest };
        script(&call).unwrap_or_else(|| ([("docker-content-digest", digest(&content))], content).into_response())
    };
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await });
    scripted
}

impl Scripted {
    async fn fetch(&self, user: &User) -> drainwell::registry::Fetched {
        user.fetch(&[&format!("{}/team/web", self.host)]).await
    }
}

fn challenge(realm: &str) -> Response {
    let header = format!(r#"Bearer realm="{realm}",service="scripted",scope="repository:team/web:pull,push""#);
    (StatusCode::UNAUTHORIZED, [("www-authenticate", header)]).into_response()
}

fn with_tokens(call: &Call) -> Option<Response> {
    match call.line.split('?').next().unwrap() {
        "GET /token" => Some(r#"{"token": "granted"}"#.into_response()),
        "POST /token" => Some(r#"{"access_token": "granted"}"#.into_response()),
        _ => (call.authorization != "Bearer granted").then(|| challenge(&format!("http://{}/token", call.host))),
    }
}

#[tokio::test]
async fn a_token_is_fetched_once_and_only_to_pull() {
    let registry = serve(with_tokens).await;
    let identity = User::new(json!({"auths": {&registry.host: {"identitytoken": "refresh"}}}));
    let fields = "scope=repository%3Ateam%2Fweb%3Apull&service=scripted";
    for (user, expected) in [
        (User::anonymous(), format!("GET /token?{fields}||")),
        (User::with_password(&registry.host, "pw"), format!("GET /token?{fields}|Basic dXNlcjpwdw==|")),
        (identity, format!("POST /token||{fields}&grant_type=refresh_token&client_id=drainwell&refresh_token=refresh")),
    ] {
        assert_eq!(registry.fetch(&user).await.configs.len(), 1);
        let calls = std::mem::take(&mut *registry.calls.lock());
        assert_eq!(calls.len(), 4, "{calls:?}");
        assert_eq!(format!("{}|{}|{}", calls[1].line, calls[1].authorization, calls[1].body), expected);
    }
}

#[tokio::test]
async fn a_cached_tag_costs_one_head_request() {
    let (registry, user) = (serve(|_| None).await, User::anonymous());
    assert_eq!(registry.fetch(&user).await.configs, registry.fetch(&user).await.configs);
    let lines: Vec<_> = registry.calls.lock().iter().skip(2).map(|call| call.line.clone()).collect();
    assert_eq!(lines, ["HEAD /v2/team/web/manifests/latest"]);
}

#[tokio::test]
async fn a_redirect_is_followed_without_the_login() {
    let (open, guarded) = (serve(|_| None).await, serve(with_tokens).await);
    for (storage, sent) in [(open, &[""][..]), (guarded, &["", "", "Bearer granted"])] {
        let location = format!("http://{}/blobs/x", storage.host);
        let to_storage = move |call: &Call| call.line.contains("/blobs/").then(|| Redirect::temporary(&location));
        let registry = serve(move |call| with_tokens(call).or(to_storage(call).map(IntoResponse::into_response))).await;
        assert_eq!(registry.fetch(&User::with_password(&registry.host, "pw")).await.configs.len(), 1);
        let calls = storage.calls.lock();
        assert!(calls.iter().map(|call| &call.authorization).eq(sent), "{calls:?}");
    }
}

#[tokio::test]
async fn a_refresh_token_does_not_follow_a_redirect() {
    let elsewhere = serve(with_tokens).await;
    let location = format!("http://{}/token", elsewhere.host);
    let away = move |call: &Call| (call.line == "POST /token").then(|| Redirect::temporary(&location).into_response());
    let registry = serve(move |call| away(call).or_else(|| with_tokens(call))).await;
    let user = User::new(json!({"auths": {&registry.host: {"identitytoken": "refresh"}}}));
    assert_one_warning(&registry.fetch(&user).await, "status 307");
    assert!(elsewhere.calls.lock().is_empty());
}

#[tokio::test]
async fn a_cached_tag_is_read_again_where_head_is_refused() {
    let registry = serve(|call| call.line.starts_with("HEAD").then(|| StatusCode::FORBIDDEN.into_response())).await;
    let user = User::anonymous();
    for _ in 0..2 {
        assert_eq!(registry.fetch(&user).await.configs.len(), 1);
    }
}

#[tokio::test]
async fn a_repository_that_is_down_spares_the_others_and_a_registry_that_is_down_is_left_alone() {
    for (down, read, most_calls) in [("/v2/app-0/", 99, 201), ("/v2/", 0, 24 * 3)] {
        let outage = || (StatusCode::BAD_GATEWAY, [("retry-after", "0")]).into_response();
        let registry = serve(move |call| call.line.contains(down).then(outage)).await;
        let images: Vec<_> = (0..100).map(|number| format!("{}/app-{number}", registry.host)).collect();
        let fetched = User::anonymous().fetch(&images.iter().map(String::as_str).collect::<Vec<_>>()).await;
        assert_eq!(fetched.configs.len(), read);
        assert!(registry.calls.lock().len() <= most_calls);
    }
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out() {
    let limit = || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response();
    let registry = serve(move |call| (call.number < 2).then(limit)).await;
    assert_eq!(registry.fetch(&User::anonymous()).await.configs.len(), 1);
}

#[tokio::test]
async fn a_registry_that_limits_us_for_long_is_left_alone() {
    let registry = serve(|_| Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]).into_response())).await;
    let images: Vec<_> = (0..50).map(|number| format!("{}/web:{number}", registry.host)).collect();
    let fetched = User::anonymous().fetch(&images.iter().map(String::as_str).collect::<Vec<_>>()).await;
    assert_one_warning(&fetched, "49 other images");
    assert_one_warning(&fetched, "limiting");
    assert!(registry.calls.lock().len() <= 12);
}

#[tokio::test]
async fn a_silent_registry_times_out() {
    install_tls_provider();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let image = format!("{}/web", listener.local_addr().unwrap());
    assert_one_warning(&User::anonymous().fetch(&[&image]).await, "did not answer in time");
}

#[tokio::test]
async fn nonsense_leaves_the_image_unknown() {
    for (path, body, words) in [
        ("/manifests/", "<html>".to_owned(), "not an image"),
        ("/manifests/", r#"{"schemaVersion": 1}"#.into(), "no config"),
        ("/manifests/", r#"{"config": {"digest": "../../x"}}"#.into(), "malformed digest"),
        ("/manifests/", " ".repeat(5 << 20), "more than 4 MiB"),
        ("/blobs/", r#"{"config": {}}"#.into(), "does not match its digest"),
    ] {
        let registry = serve(move |call| call.line.contains(path).then(|| body.clone().into_response())).await;
        let fetched = registry.fetch(&User::anonymous()).await;
        assert!(fetched.configs.is_empty());
        assert_one_warning(&fetched, words);
    }
}
