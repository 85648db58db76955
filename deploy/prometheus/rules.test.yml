# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: the first loss fires, and resolves ten minutes later
    interval: 1m
    input_series:
      - {series: 'rawgate_context_loss_total{model="m",cause="backend"}', values: 0x19 1x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: RawgateContextLoss}
      - eval_time: 20m
        alertname: RawgateContextLoss
        exp_alerts: &loss
          - exp_labels: {severity: critical, event: context_loss, model: m, cause: backend}
            exp_annotations: &loss_text
              summary: "m did not get all that was sent to it (cause: backend)."
              runbook: docs/runbook.md#rawgatecontextloss
      - {eval_time: 31m, alertname: RawgateContextLoss}

  - name: a series that first appears above zero fires
    interval: 1m
    input_series:
      - {series: 'rawgate_context_loss_total{model="m",cause="backend"}', values: _x20 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: RawgateContextLoss, exp_alerts: *loss}
      - {eval_time: 31m, alertname: RawgateContextLoss}

  - name: a gap in scraping does not bring back an old loss, nor hide a new one
    interval: 1m
    input_series:
      - {series: 'rawgate_context_loss_total{model="m",cause="backend"}', values: 1x19 _x30 1x19 _x30 2x5}
    alert_rule_test:
      - {eval_time: 51m, alertname: RawgateContextLoss}
      - {eval_time: 101m, alertname: RawgateContextLoss, exp_alerts: *loss}

  - name: a loss just after a restart fires though the counter looks unchanged
    interval: 1m
    input_series:
      - {series: 'rawgate_context_loss_total{model="m",cause="backend",instance="a"}', values: 1x40}
      - {series: 'rawgate_context_loss_total{model="sound",cause="backend",instance="a"}', values: 1x19 0x20}
      - {series: 'rawgate_start_time_seconds{instance="a"}', values: 0x19 1190x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: RawgateContextLoss}
      - eval_time: 20m
        alertname: RawgateContextLoss
        exp_alerts:
          - exp_labels: {severity: critical, event: context_loss, model: m, cause: backend, instance: a}
            exp_annotations: *loss_text
      - {eval_time: 31m, alertname: RawgateContextLoss}

  - name: an invalid call fires, and a mended one does not
    interval: 1m
    input_series:
      - {series: 'rawgate_tool_calls_total{model="m",outcome="retried"}', values: 0+1x10}
      - {series: 'rawgate_tool_calls_total{model="m",outcome="invalid"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateInvalidCalls}
      - eval_time: 5m
        alertname: RawgateInvalidCalls
        exp_alerts:
          - exp_labels: {severity: warning, event: invalid_call, model: m, outcome: invalid}
            exp_annotations:
              summary: m wrote a tool call that could not be mended.
              runbook: docs/runbook.md#rawgateinvalidcalls

  - name: a loop fires, and another guard does not
    interval: 1m
    input_series:
      - {series: 'rawgate_guard_trips_total{model="m",guard="output_limit"}', values: 0+1x10}
      - {series: 'rawgate_guard_trips_total{model="m",guard="tool_loop"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateLoops}
      - eval_time: 5m
        alertname: RawgateLoops
        exp_alerts:
          - exp_labels: {severity: warning, event: loop, model: m, guard: tool_loop}
            exp_annotations:
              summary: "m went into a loop (guard: tool_loop)."
              runbook: docs/runbook.md#rawgateloops

  - name: an unsupported answer and a mistaken rule each fire their own alert
    interval: 1m
    input_series:
      - {series: 'rawgate_guard_trips_total{model="m",guard="unsupported_answer"}', values: 0x4 1x5}
      - {series: 'rawgate_guard_trips_total{model="m",guard="rule_mismatch"}', values: 0x6 1x3}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateUnsupportedAnswer}
      - {eval_time: 5m, alertname: RawgateRuleMismatch}
      - eval_time: 5m
        alertname: RawgateUnsupportedAnswer
        exp_alerts:
          - exp_labels: {severity: warning, event: guard, model: m, guard: unsupported_answer}
            exp_annotations:
              summary: An answer of m names a file, address or code that appears nowhere before.
              runbook: docs/runbook.md#rawgateunsupportedanswer
      - eval_time: 7m
        alertname: RawgateRuleMismatch
        exp_alerts:
          - exp_labels: {severity: warning, event: guard, model: m, guard: rule_mismatch}
            exp_annotations:
              summary: A rule for m names an argument that its tool does not declare.
              runbook: docs/runbook.md#rawgaterulemismatch

  - name: one large prompt among small ones fires
    interval: 1m
    input_series:
      - {series: 'rawgate_window_use_ratio_bucket{model="m",le="0.9"}', values: 0+10x4 49+10x5}
      - {series: 'rawgate_window_use_ratio_count{model="m"}', values: 0+10x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateWindowNearlyFull}
      - eval_time: 5m
        alertname: RawgateWindowNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, event: window_nearly_full, model: m}
            exp_annotations:
              summary: A prompt took more than 90% of the window of m.
              runbook: docs/runbook.md#rawgatewindownearlyfull

  - name: three empty replies in ten minutes fire, and two, or as many in an hour, do not
    interval: 1m
    input_series:
      - {series: 'rawgate_guard_trips_total{model="m",guard="empty_reply"}', values: 0x19 1 2x3 3x40}
      - {series: 'rawgate_guard_trips_total{model="rare",guard="empty_reply"}', values: 0x11 1x11 2x11 3x11 4x20}
      - {series: 'rawgate_guard_trips_total{model="m",guard="output_limit"}', values: 0+1x60}
    alert_rule_test:
      - {eval_time: 24m, alertname: RawgateEmptyReplies}
      - eval_time: 25m
        alertname: RawgateEmptyReplies
        exp_alerts:
          - exp_labels: {severity: warning, model: m, guard: empty_reply}
            exp_annotations:
              summary: m keeps giving replies with no text and no call.
              runbook: docs/runbook.md#rawgateemptyreplies
      - {eval_time: 50m, alertname: RawgateEmptyReplies}

  - name: a failed reload fires until one succeeds
    interval: 1m
    input_series:
      - {series: rawgate_config_stale, values: 0x4 1x59 0x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateReloadFailed}
      - eval_time: 60m
        alertname: RawgateReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The config file was refused, and an older one is in use. A restart would fail.
              runbook: docs/runbook.md#rawgatereloadfailed
      - {eval_time: 65m, alertname: RawgateReloadFailed}

  - name: a backend or a gateway that stays down fires, and one missed scrape does not
    interval: 1m
    input_series:
      - {series: 'rawgate_backend_up{backend="local"}', values: 1 0 1 0 0}
      - {series: 'up{job="rawgate"}', values: 1 0 1 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: RawgateBackendDown}
      - {eval_time: 1m, alertname: RawgateDown}
      - eval_time: 4m
        alertname: RawgateBackendDown
        exp_alerts:
          - exp_labels: {severity: critical, backend: local}
            exp_annotations:
              summary: The backend local does not answer.
              runbook: docs/runbook.md#rawgatebackenddown
      - eval_time: 4m
        alertname: RawgateDown
        exp_alerts: &down
          - exp_labels: {severity: critical, job: rawgate}
            exp_annotations:
              summary: Prometheus cannot scrape rawgate, so no other alert can fire.
              runbook: docs/runbook.md#rawgatedown

  - name: a gateway that is not scraped at all fires
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateDown, exp_alerts: *down}

  - name: a dropped log entry fires
    interval: 1m
    input_series:
      - {series: 'rawgate_log_entries_dropped_total{log="audit"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: RawgateLogEntriesDropped}
      - eval_time: 5m
        alertname: RawgateLogEntriesDropped
        exp_alerts:
          - exp_labels: {severity: warning, log: audit}
            exp_annotations:
              summary: The audit log is dropping entries.
              runbook: docs/runbook.md#rawgatelogentriesdropped
