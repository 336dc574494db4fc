use super::{Case, Rule};
use crate::engine::finding::{Finding, Level};
use crate::engine::budget::Row;
use crate::engine::hook::Hook;
use crate::engine::runtimes::{Role, Timeout};

pub static RULE: Rule = Rule {
    id: "sidecar-exits-first",
    level: Level::Warning,
    summary: "A proxy in an ordinary container stops before the app that needs it.",
    explanation: r#"
Ordinary containers stop in parallel, each on its own clock. When a mesh or database proxy goes first, the app loses its
network in the middle of its drain.

Make the proxy a native sidecar: move it to `initContainers` and give it `restartPolicy: Always`. It is then signalled
after the app has exited. Failing that, make its pause or drain outlast the app's. Injection gives a proxy the same pause
as the app. A sleep that the proxy already has grows by the pause that the app is given, so that it keeps its lead.
"#,
    opt_in: None,
    check,
};

fn check(case: &Case, findings: &mut Vec<Finding>) {
    let ordinary = || case.budget.rows.iter().filter(|row| !row.container.is_sidecar);
    let apps = ordinary().filter(|row| !matches!(row.container.role(), Role::Proxy { .. }));
    let Some(app) = apps.rev().max_by_key(|row| row.ends()) else { return };
    for proxy in ordinary().filter(|row| row.container.role() == Role::Proxy { waits_for_clients: false }) {
        // A hook of unknown length may well be waiting for the app.
        if matches!(&proxy.container.hook, Hook::Script(script) if !script.fully_known) {
            continue;
        }
        let stops = stops_after(proxy);
        // An app whose timeout is unknown still needs some time after its signal.
        let app_needs = match (stops.cmp(&app.ends()), app.timeout.is_known()) {
            (std::cmp::Ordering::Less, true) => format!("may need it until {} s", app.ends()),
            (std::cmp::Ordering::Less | std::cmp::Ordering::Equal, false) => format!("only starts to drain at {} s", app.ends()),
            _ => continue,
        };
        let message = format!("{} stops at {stops} s, but {} {app_needs}", proxy.container.name, app.container.name);
        let remedy = "make it a native sidecar: an init container with restartPolicy: Always".into();
        findings.push(case.on_container(&RULE, proxy.container, "", message, remedy).short_by(app.ends() - stops));
    }
}

/// Only its own settings keep a proxy up: a timeout that a policy allows for does not.
fn stops_after(proxy: &Row) -> u64 {
    let drain = match proxy.container.runtime.as_ref().map(|runtime| &runtime.timeout) {
        // From its signal on, it refuses the app's new requests.
        _ if &*proxy.container.name == "linkerd-proxy" => 0,
        Some(Timeout::Stated(setting)) => setting.seconds,
        Some(Timeout::Default(seconds)) => *seconds,
        _ => 0,
    };
    let hook = if let Hook::Script(script) = &proxy.container.hook { script.known_length } else { 0 };
    (proxy.pause.seconds + u64::from(drain)).max(hook.into())
}
