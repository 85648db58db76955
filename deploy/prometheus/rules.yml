groups:
  - name: rawgate
    rules:
      # The counters of which a single step is worth an alert, under one name.
      - record: rawgate:events:total
        expr: rawgate_context_loss_total
        labels: {event: context_loss}
      - record: rawgate:events:total
        expr: rawgate_tool_calls_total{outcome=~"invalid|passed_invalid"}
        labels: {event: invalid_call}
      - record: rawgate:events:total
        expr: rawgate_guard_trips_total{guard=~"repetition|tool_loop"}
        labels: {event: loop}
      - record: rawgate:events:total
        expr: rawgate_guard_trips_total{guard=~"unsupported_answer|rule_mismatch"}
        labels: {event: guard}
      - record: rawgate:events:total
        expr: rawgate_window_use_ratio_count - ignoring (le) rawgate_window_use_ratio_bucket{le="0.9"}
        labels: {event: window_nearly_full}

      # Those that moved in the last ten minutes. increase() would miss a series that first appears above zero,
      # a step during a long gap in scraping, and a restart that brings a counter back to its old value.
      - record: rawgate:events:recent
        expr: |
          (rawgate:events:total > 0 unless rawgate:events:total == last_over_time(rawgate:events:total[1d] offset 10m))
          or
          (rawgate:events:total > 0 and on (job, instance) time() - rawgate_start_time_seconds < 600)

      - alert: RawgateContextLoss
        expr: rawgate:events:recent{event="context_loss"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} did not get all that was sent to it (cause: {{ $labels.cause }})."
          runbook: docs/runbook.md#rawgatecontextloss

      - alert: RawgateInvalidCalls
        expr: rawgate:events:recent{event="invalid_call"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} wrote a tool call that could not be mended."
          runbook: docs/runbook.md#rawgateinvalidcalls

      - alert: RawgateLoops
        expr: rawgate:events:recent{event="loop"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} went into a loop (guard: {{ $labels.guard }})."
          runbook: docs/runbook.md#rawgateloops

      - alert: RawgateUnsupportedAnswer
        expr: rawgate:events:recent{event="guard", guard="unsupported_answer"}
        labels: {severity: warning}
        annotations:
          summary: "An answer of {{ $labels.model }} names a file, address or code that appears nowhere before."
          runbook: docs/runbook.md#rawgateunsupportedanswer

      - alert: RawgateRuleMismatch
        expr: rawgate:events:recent{event="guard", guard="rule_mismatch"}
        labels: {severity: warning}
        annotations:
          summary: "A rule for {{ $labels.model }} names an argument that its tool does not declare."
          runbook: docs/runbook.md#rawgaterulemismatch

      - alert: RawgateWindowNearlyFull
        expr: rawgate:events:recent{event="window_nearly_full"}
        labels: {severity: warning}
        annotations:
          summary: "A prompt took more than 90% of the window of {{ $labels.model }}."
          runbook: docs/runbook.md#rawgatewindownearlyfull

      # A single one is asked again at once, and that usually helps.
      - alert: RawgateEmptyReplies
        expr: increase(rawgate_guard_trips_total{guard="empty_reply"}[10m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} keeps giving replies with no text and no call."
          runbook: docs/runbook.md#rawgateemptyreplies

      - alert: RawgateReloadFailed
        expr: rawgate_config_stale == 1
        labels: {severity: warning}
        annotations:
          summary: The config file was refused, and an older one is in use. A restart would fail.
          runbook: docs/runbook.md#rawgatereloadfailed

      - alert: RawgateBackendDown
        expr: rawgate_backend_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The backend {{ $labels.backend }} does not answer."
          runbook: docs/runbook.md#rawgatebackenddown

      - alert: RawgateDown
        expr: up{job="rawgate"} == 0 or absent(up{job="rawgate"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape rawgate, so no other alert can fire.
          runbook: docs/runbook.md#rawgatedown

      - alert: RawgateLogEntriesDropped
        expr: increase(rawgate_log_entries_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.log }} log is dropping entries."
          runbook: docs/runbook.md#rawgatelogentriesdropped
