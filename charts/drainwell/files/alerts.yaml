# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: drainwell-operator
    rules:
      - alert: DrainwellDown
        expr: absent(drainwell_build_info)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of drainwell is being scraped.
          description: New pods get no pause, and kills are not reported.
      - alert: DrainwellNotCalled
        expr: |
          sum(increase(drainwell_new_pods_total[15m])) > 0
          unless sum(increase(drainwell_admissions_total{webhook="mutate"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Selected pods are being created, but the API server does not call the webhook.
          description: Check the MutatingWebhookConfiguration, its caBundle, and the route from the API server to the pods.
      - alert: DrainwellWatchStale
        # A healthy watch is renewed every three minutes.
        expr: max by (resource) (time() - drainwell_watch_last_contact_timestamp_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica has stopped hearing about {{ $labels.resource }}.
          description: It decides from old data. Its log says why the watch fails.
      - alert: DrainwellNoLeader
        expr: sum(drainwell_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the Lease.
          description: Admission works, but no event or status is written.
      - alert: DrainwellPermissionMissing
        expr: sum by (verb, resource) (increase(drainwell_api_errors_total{reason="forbidden"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: drainwell may not {{ $labels.verb }} {{ $labels.resource }}.
          description: Compare its roles with the chart's.
      - alert: DrainwellEventsFailing
        expr: sum(increase(drainwell_event_writes_total{result=~"failed|invalid"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses drainwell's events.
          description: Kills are still logged and counted.
      - alert: DrainwellCertificateExpiring
        expr: min by (certificate) (drainwell_certificate_expiry_timestamp_seconds - time()) < 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook's {{ $labels.certificate }} certificate has not been renewed.
          description: Once it expires, the API server cannot call the webhook.
  - name: drainwell-workloads
    rules:
      - alert: DrainwellContainersKilled
        # A series begins at its first kill, which increase() alone would miss. A failed scrape does not end it.
        expr: |
          sum by (namespace, kind, workload, cause) (
            (drainwell_kills_total unless last_over_time(drainwell_kills_total[5m] offset 15m))
            or increase(drainwell_kills_total[15m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.workload }} had a container killed: {{ $labels.cause }}."
          description: Its SIGKILLed event has the timeline and the remedy.
      - alert: DrainwellPolicyUnusable
        expr: sum(drainwell_policies{state="unusable"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stored policy is not in force.
          description: Its Ready condition says why. List them with kubectl get drainwell -A.
      - alert: DrainwellPodsNotCompliant
        expr: sum by (state) (drainwell_selected_pods{state!="compliant"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Running pods do not meet their policies ({{ $labels.state }}).
          description: The status of each policy names the workloads.
