rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'yoda_retained_wal_bytes{source="logical"}', values: '10x10 75x10'}
      - {series: 'yoda_retained_wal_limit_bytes{source="logical"}', values: '100x21'}
      - {series: 'yoda_mirror_restarts_total', values: '0x10 1+1x10'}
      - {series: 'yoda_history_gaps', values: '3x10 4x10'}
    promql_expr_test:
      - expr: count(ALERTS) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="YodaRetainedWALNearLimit"}', value: 1}
          - {labels: '{alertname="YodaMirrorRestarting"}', value: 1}
          - {labels: '{alertname="YodaHistoryGap"}', value: 1}
