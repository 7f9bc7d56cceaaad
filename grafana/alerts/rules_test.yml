# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 15s
tests:
  - name: a worker is stuck, and then recovers
    interval: 15s
    input_series:
      - series: 'memstream_freshness_objective_seconds'
        values: 10x40
      - series: 'memstream_oldest_pending_age_seconds'
        values: 0x8 15+15x8 0x20
    alert_rule_test:
      - {alertname: MemoryIsStale, eval_time: 2m, exp_alerts: []}
      - {alertname: MemoryIsStale, eval_time: 2m30s, exp_alerts: []}
      - {alertname: MemoryIsStale, eval_time: 5m, exp_alerts: []}
      - alertname: MemoryIsStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A write has waited for longer than the objective, and is not visible.
              runbook: docs/runbook.md#memoryisstale

  - name: a brief wait is no alarm
    interval: 15s
    input_series:
      - series: 'memstream_freshness_objective_seconds'
        values: 10x40
      - series: 'memstream_oldest_pending_age_seconds'
        values: 0x8 12 0x30
    alert_rule_test:
      - {alertname: MemoryIsStale, eval_time: 2m15s, exp_alerts: []}
      - {alertname: MemoryIsStale, eval_time: 3m, exp_alerts: []}

  - name: every process is gone
    interval: 15s
    input_series:
      - series: 'memstream_freshness_objective_seconds'
        values: 10x8 stale
      - series: 'memstream_oldest_pending_age_seconds'
        values: 0x8 stale
      - series: 'memstream_visible_through_timestamp_seconds'
        values: 0+15x8 stale
    alert_rule_test:
      - {alertname: MemoryIsStale, eval_time: 2m, exp_alerts: []}
      - alertname: MemoryIsStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A write has waited for longer than the objective, and is not visible.
              runbook: docs/runbook.md#memoryisstale

  - name: the series end
    interval: 15s
    input_series:
      - series: 'memstream_oldest_pending_age_seconds'
        values: 0x8 stale
    alert_rule_test:
      - {alertname: NothingIsScraped, eval_time: 2m, exp_alerts: []}
      - {alertname: NothingIsScraped, eval_time: 4m, exp_alerts: []}
      - alertname: NothingIsScraped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker or server reports metrics.
              runbook: docs/runbook.md#nothingisscraped

  - name: one process loses the store
    interval: 15s
    input_series:
      - series: 'memstream_store_reachable{instance="a"}'
        values: 1x20
      - series: 'memstream_store_reachable{instance="b"}'
        values: 1x8 0x12
    alert_rule_test:
      - {alertname: StoreIsUnreachable, eval_time: 3m, exp_alerts: []}
      - alertname: StoreIsUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations:
              summary: A process cannot reach the log or the index.
              runbook: docs/runbook.md#storeisunreachable

  - name: one canary is lost, and later all
    interval: 15s
    input_series:
      - series: 'memstream_canary_failures_total'
        values: 0x8 1x31 2+1x20
    alert_rule_test:
      - {alertname: CanaryIsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: CanaryIsFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Test writes do not come back from recall.
              runbook: docs/runbook.md#canaryisfailing

  - name: a tenth of the writes become slow
    interval: 15s
    input_series:
      - series: 'memstream_write_to_visible_seconds_bucket{le="1.0"}'
        values: 0+100x80 8090+90x80
      - series: 'memstream_write_to_visible_seconds_bucket{le="5.0"}'
        values: 0+100x161
      - series: 'memstream_write_to_visible_seconds_bucket{le="+Inf"}'
        values: 0+100x161
    alert_rule_test:
      - {alertname: WritesAreSlow, eval_time: 20m, exp_alerts: []}
      - {alertname: WritesAreSlow, eval_time: 28m, exp_alerts: []}
      - alertname: WritesAreSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one write in a hundred takes over a second to show.
              runbook: docs/runbook.md#writesareslow

  - name: a tenth of the reads become slow
    interval: 15s
    input_series:
      - series: 'memstream_recall_seconds_bucket{le="1.0"}'
        values: 0+100x80 8090+90x80
      - series: 'memstream_recall_seconds_bucket{le="5.0"}'
        values: 0+100x161
      - series: 'memstream_recall_seconds_bucket{le="+Inf"}'
        values: 0+100x161
    alert_rule_test:
      - {alertname: RecallIsSlow, eval_time: 20m, exp_alerts: []}
      - {alertname: RecallIsSlow, eval_time: 28m, exp_alerts: []}
      - alertname: RecallIsSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one read in a hundred takes over a second.
              runbook: docs/runbook.md#recallisslow

  - name: one event is unreadable
    interval: 15s
    input_series:
      - series: 'memstream_dead_letters_total'
        values: 0x8 1x100
    alert_rule_test:
      - {alertname: DeadLettersArrived, eval_time: 2m, exp_alerts: []}
      - {alertname: DeadLettersArrived, eval_time: 20m, exp_alerts: []}
      - alertname: DeadLettersArrived
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Some events could not be processed.
              runbook: docs/runbook.md#deadlettersarrived

  - name: a few calls fail, and later all
    interval: 15s
    input_series:
      - series: 'memstream_refiner_failures_total{cause="timeout"}'
        values: 0x8 3x31 4+1x40
    alert_rule_test:
      - {alertname: RefinerIsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: RefinerIsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Calls to the refiner's model keep failing.
              runbook: docs/runbook.md#refinerisfailing
