# For one store. `rules_test.yml` holds their tests.
groups:
  - name: memstream
    rules:
      # With every process gone, it goes on rising from the last that was known.
      - record: memstream:oldest_pending_age_seconds
        expr: >-
          max(memstream_oldest_pending_age_seconds)
          or time() - max(max_over_time(memstream_visible_through_timestamp_seconds[1h]))
      - record: memstream:freshness_objective_seconds
        expr: >-
          max(memstream_freshness_objective_seconds)
          or max(last_over_time(memstream_freshness_objective_seconds[1h]))

      - alert: MemoryIsStale
        expr: memstream:oldest_pending_age_seconds > memstream:freshness_objective_seconds
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A write has waited for longer than the objective, and is not visible.
          runbook: docs/runbook.md#memoryisstale

      - alert: NothingIsScraped
        expr: absent(memstream_oldest_pending_age_seconds)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker or server reports metrics.
          runbook: docs/runbook.md#nothingisscraped

      - alert: StoreIsUnreachable
        expr: memstream_store_reachable == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A process cannot reach the log or the index.
          runbook: docs/runbook.md#storeisunreachable

      - alert: CanaryIsFailing
        expr: sum(increase(memstream_canary_failures_total[5m])) >= 3
        labels:
          severity: critical
        annotations:
          summary: Test writes do not come back from recall.
          runbook: docs/runbook.md#canaryisfailing

      - alert: WritesAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(memstream_write_to_visible_seconds_bucket[5m]))) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: More than one write in a hundred takes over a second to show.
          runbook: docs/runbook.md#writesareslow

      - alert: RecallIsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(memstream_recall_seconds_bucket[5m]))) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: More than one read in a hundred takes over a second.
          runbook: docs/runbook.md#recallisslow

      - alert: DeadLettersArrived
        expr: sum(increase(memstream_dead_letters_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Some events could not be processed.
          runbook: docs/runbook.md#deadlettersarrived

      - alert: RefinerIsFailing
        expr: sum(increase(memstream_refiner_failures_total[15m])) > 10
        labels:
          severity: warning
        annotations:
          summary: Calls to the refiner's model keep failing.
          runbook: docs/runbook.md#refinerisfailing
