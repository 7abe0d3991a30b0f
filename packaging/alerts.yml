# Prometheus alert rules for yoda-proxy. They expect its /metrics under the job "yoda-proxy".
groups:
  - name: yoda-proxy
    rules:
      - alert: YodaDown
        expr: up{job="yoda-proxy"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: YodaRetainedWALNearLimit
        expr: yoda_retained_wal_bytes / yoda_retained_wal_limit_bytes > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot holds {{ $value | humanizePercentage }} of max_slot_wal_keep_size. At the limit it is lost, and history gets a gap."
      - alert: YodaRetainedWALUnbounded
        expr: yoda_retained_wal_bytes > 10 * 2^30 unless yoda_retained_wal_limit_bytes
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot holds {{ $value | humanize1024 }}B of WAL, and nothing keeps it from filling the source's disk."
      - alert: YodaDiskLow
        expr: yoda_disk_free_bytes / yoda_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the data directory's disk is free."
      - alert: YodaCaptureStopped
        expr: yoda_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} is not being captured. The status page says why."
      - alert: YodaMirrorBehind
        expr: yoda_lag_seconds > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The mirror is {{ $value | humanizeDuration }} behind, so the source answers reports."
      - alert: YodaMirrorRestarting
        expr: increase(yoda_mirror_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The mirror's process keeps ending. The log has each cause."
      - alert: YodaHistoryGap
        expr: delta(yoda_history_gaps[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "History has a new gap. yoda.tables says where."
      - alert: YodaTablesCopiedAgain
        expr: increase(yoda_copies_total{kind="again"}[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Tables keep being copied again, which loads the source. The log has each reason."
      - alert: YodaConnectionsNearLimit
        expr: yoda_connections / yoda_max_connections > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of max_connections are in use."
      - alert: YodaServerErrors
        expr: rate(yoda_errors_total{class=~"08|53|58|XX"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients keep getting errors of SQLSTATE class {{ $labels.class }}."
      - alert: YodaReadsFallingBack
        expr: >-
          sum without (route) (rate(yoda_fallbacks_total{route="oltp"}[15m]))
          > sum without (route) (rate(yoda_queries_total{route="olap"}[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most reads that were meant for the mirror go to the source. yoda.queries has the reasons."
      - alert: YodaShadowReadDiffered
        expr: yoda_shadow_pinned_shapes > 0
        labels: {severity: warning}
        annotations:
          summary: "The mirror's answer differed from the source's, which now answers that query."
