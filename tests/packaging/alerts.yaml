# For `promtool test rules`. A case lists every alert that is firing, so it also shows that the others are quiet.
rule_files: [../../charts/drainwell/files/alerts.yaml]
tests:
  - name: a healthy operator, busy and then idle
    interval: 1m
    input_series:
      - {series: drainwell_build_info, values: 1x90}
      - {series: 'drainwell_leader{pod="a"}', values: 1x90}
      - {series: 'drainwell_leader{pod="b"}', values: 0x90}
      - {series: 'drainwell_new_pods_total{pod="a"}', values: 0+1x30 30x60}
      - {series: 'drainwell_admissions_total{pod="a",webhook="mutate"}', values: 0x90}
      - {series: 'drainwell_admissions_total{pod="b",webhook="mutate"}', values: 0+1x30 30x60}
      - {series: 'drainwell_watch_last_contact_timestamp_seconds{resource="pods"}', values: -180+60x90}
      - {series: 'drainwell_certificate_expiry_timestamp_seconds{certificate="leaf"}', values: 28800+60x90}
      - {series: 'drainwell_api_errors_total{reason="forbidden",verb="list",resource="pods"}', values: 0 1 2 2x87}
      - {series: 'drainwell_event_writes_total{result="namespace-closed"}', values: 0+1x90}
      - {series: 'drainwell_policies{state="unusable"}', values: 0x90}
      - {series: 'drainwell_selected_pods{state="compliant"}', values: 9x90}
      - {series: 'drainwell_selected_pods{state="restart-needed"}', values: 3x20 0x70}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: nothing is scraped
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DrainwellDown"}', value: 1}]

  - name: everything else goes wrong
    interval: 1m
    input_series:
      - {series: drainwell_build_info, values: 1x90}
      - {series: drainwell_leader, values: 0x90}
      - {series: drainwell_new_pods_total, values: 0+1x90}
      - {series: 'drainwell_admissions_total{webhook="mutate"}', values: 0+1x30 30x60}
      - {series: 'drainwell_admissions_total{webhook="validate"}', values: 0+1x90}
      - {series: 'drainwell_watch_last_contact_timestamp_seconds{resource="pods",pod="a"}', values: 0+60x90}
      - {series: 'drainwell_watch_last_contact_timestamp_seconds{resource="pods",pod="b"}', values: 0+60x30 1800x60}
      - {series: 'drainwell_watch_last_contact_timestamp_seconds{resource="jobs",pod="b"}', values: 0+60x90}
      - {series: 'drainwell_certificate_expiry_timestamp_seconds{certificate="leaf"}', values: 10000x90}
      - {series: 'drainwell_api_errors_total{reason="forbidden",verb="list",resource="pods"}', values: 0+6x90}
      - {series: 'drainwell_event_writes_total{result="failed"}', values: 0+2x90}
      - {series: 'drainwell_policies{state="unusable"}', values: 1x90}
      - {series: 'drainwell_selected_pods{state="violating"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname, resource) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="DrainwellNotCalled"}', value: 1}
          - {labels: '{alertname="DrainwellWatchStale",resource="pods"}', value: 1}
          - {labels: '{alertname="DrainwellNoLeader"}', value: 1}
          - {labels: '{alertname="DrainwellPermissionMissing",resource="pods"}', value: 1}
          - {labels: '{alertname="DrainwellEventsFailing"}', value: 1}
          - {labels: '{alertname="DrainwellCertificateExpiring"}', value: 1}
          - {labels: '{alertname="DrainwellPolicyUnusable"}', value: 1}
          - {labels: '{alertname="DrainwellPodsNotCompliant"}', value: 1}

  - name: a first kill, quiet, and a second
    interval: 1m
    input_series:
      - series: drainwell_kills_total{namespace="shop",kind="Deployment",workload="web",cause="grace-expired"}
        values: _x20 1x30 2x10
    alert_rule_test:
      - {alertname: DrainwellContainersKilled, eval_time: 19m}
      - alertname: DrainwellContainersKilled
        eval_time: 21m
        exp_alerts: &killed
          - exp_labels: {severity: info, namespace: shop, kind: Deployment, workload: web, cause: grace-expired}
            exp_annotations:
              summary: "Deployment shop/web had a container killed: grace-expired."
              description: Its SIGKILLed event has the timeline and the remedy.
      - {alertname: DrainwellContainersKilled, eval_time: 45m}
      - {alertname: DrainwellContainersKilled, eval_time: 55m, exp_alerts: *killed}

  - name: a scrape fails long after a kill
    interval: 1m
    input_series:
      - series: drainwell_kills_total{namespace="shop",kind="Deployment",workload="web",cause="grace-expired"}
        values: 3x29 stale 3x30
    alert_rule_test:
      - {alertname: DrainwellContainersKilled, eval_time: 45m}
