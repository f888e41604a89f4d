# Alert rules for Prometheus. For its operator, put `groups` into the `spec` of a PrometheusRule.
groups:
  # On the output of `hookcert scan -o prometheus`.
  - name: hookcert-servers
    rules:
      - alert: WebhookBroken
        expr: hookcert_server_status{status="broken"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Calls to {{ $labels.server }} fail. Run: hookcert scan {{ $labels.server }}"
      - alert: WebhookCertificateExpiring
        expr: hookcert_server_status{status="expiring"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Calls to {{ $labels.server }} will fail. Run: hookcert scan {{ $labels.server }}"
      # This one also fires between two scans.
      - alert: WebhookCertificateExpired
        expr: hookcert_certificate_expiration_timestamp_seconds <= time()
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.server }}, or its CA, has expired."
      - alert: HookcertScanIncomplete
        expr: hookcert_scan_success == 0
        labels: {severity: warning}
        annotations:
          summary: The last scan failed, or could not list every kind of target.
      - alert: HookcertScanStale
        expr: time() - hookcert_scan_timestamp_seconds > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: The last scan is more than a day old.
  # On kube-state-metrics' series, for the scan's CronJob and hookcert's own. Adjust the pattern if you gave --name.
  - name: hookcert-cronjobs
    rules:
      - alert: HookcertCronJobFailing
        expr: |
          kube_cronjob_status_last_schedule_time{cronjob=~".*hookcert.*"}
          unless kube_cronjob_status_last_successful_time >= kube_cronjob_status_last_schedule_time
        # Longer than a run.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The last run of the CronJob {{ $labels.namespace }}/{{ $labels.cronjob }} did not succeed."
      - alert: HookcertCronJobStopped
        expr: |
          kube_cronjob_spec_suspend{cronjob=~".*hookcert.*"} == 1
          or time() - kube_cronjob_next_schedule_time{cronjob=~".*hookcert.*"} > 3600
        labels: {severity: warning}
        annotations:
          summary: "The CronJob {{ $labels.namespace }}/{{ $labels.cronjob }} is suspended, or has missed its time."
