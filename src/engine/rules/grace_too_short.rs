use super::{Case, Rule};
use crate::engine::finding::{Finding, Level};
use crate::engine::budget::Row;
use crate::engine::figure::Origin;
use crate::engine::probe::ProbeKind;

pub static RULE: Rule = Rule {
    id: "grace-too-short",
    level: Level::Error,
    summary: "The pause, the app's timeout and the slack do not fit in the grace period.",
    explanation: r#"
The grace period starts before the preStop hook, and SIGKILL comes when it ends. So:

    terminationGracePeriodSeconds >= pause + app timeout + slack

Raise the grace period, or shorten the app's timeout. Injection raises it, up to `maxGracePeriodSeconds`, but never
overrides an explicit 0.

A liveness or startup probe's own `terminationGracePeriodSeconds` replaces the pod's when that probe restarts the
container, so the container's sum has to fit in it too. Injection adds to it only the pause that it injects.

It is a warning when the sum is only the slack, since nothing shows that the app needs more. It is silent when every
container is known to wait for nothing, like Kubernetes' `pause`.
"#,
    opt_in: None,
    check,
};

fn check(case: &Case, findings: &mut Vec<Finding>) {
    let budget = case.budget.binding(case.review);
    let is_known = |row: &Row| matches!(row.timeout.origin, Origin::RuntimeDefault(_));
    let needs_nothing = budget.is_only_slack() && budget.rows.iter().all(is_known);
    if let Some(slowest) = budget.slowest().filter(|_| budget.needed > budget.grace && !needs_nothing) {
        let message = format!("{} can be killed before it has finished: {budget}", slowest.container.name);
        let remedy = match case.review.settings.grace_limit.filter(|limit| limit.seconds < budget.needed) {
            Some(limit) => format!("shorten its timeout or its pause until the sum is within the limit of {} s", limit.seconds),
            None => format!("set terminationGracePeriodSeconds to {} or more{}", budget.needed, set_a_limit(slowest)),
        };
        let finding = case.on_pod(&RULE, "/spec/terminationGracePeriodSeconds", message, remedy);
        let finding = finding.about(&slowest.container.name).short_by(budget.needed - budget.grace);
        findings.push(finding.warning_if(budget.is_only_slack()));
    }
    for row in &budget.rows {
        let slack = budget.slack.seconds;
        let needed = row.alone() + slack;
        for kind in ProbeKind::KILLING {
            let Some(grace) = row.container.own_grace(kind).filter(|&grace| grace < needed) else { continue };
            let (name, probe) = (&row.container.name, kind.field());
            let message = format!(
                "{name} can be killed before it has finished when its {probe} fails: {} + {} + {slack} = {needed}, has {grace}",
                row.pause, row.timeout,
            );
            let remedy = format!("set {probe}.terminationGracePeriodSeconds to {needed} or more");
            let field = format!("/{probe}/terminationGracePeriodSeconds");
            let finding = case.on_container(&RULE, row.container, &field, message, remedy);
            findings.push(finding.short_by(needed - grace).warning_if(needed == slack));
        }
    }
}

fn set_a_limit(row: &Row) -> String {
    match (&row.container.runtime, row.timeout.origin) {
        (Some(runtime), Origin::Unbounded(_)) => format!(", and {}", runtime.how_to_set),
        _ => String::new(),
    }
}
