# For `promtool test rules`: the alerts whose expressions join series.
rule_files: [../../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'rhumb_group_max_lag_seconds{group="a"}', values: 5x60 }
      - { series: 'rhumb_replica_lag_seconds{group="a",server="near"}', values: 1x60 }
      - { series: 'rhumb_replica_lag_seconds{group="a",server="far"}', values: 9x60 }
      - { series: 'rhumb_replica_lag_seconds{group="a",server="drained"}', values: 9x60 }
      - { series: 'rhumb_server_drained{group="a",server="near"}', values: 0x60 }
      - { series: 'rhumb_server_drained{group="a",server="far"}', values: 0x60 }
      - { series: 'rhumb_server_drained{group="a",server="drained"}', values: 1x60 }
      - { series: 'rhumb_statements_total{instance="p"}', values: 0+1000x60 }
      - { series: 'rhumb_statement_errors_total{instance="p",kind="server"}', values: 0+20x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="0"}', values: 0+60000x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="1"}', values: 0+600x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="2"}', values: 0+600x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="3"}', values: 0+600x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="4"}', values: 0+600x60 }
      - { series: 'rhumb_shard_statements_total{database="shop",shard="5"}', values: 0+600x60 }
      - { series: 'rhumb_job_runs_failed_total{job_name="new"}', values: _x35 1x25 }
      - { series: 'rhumb_job_runs_failed_total{job_name="old"}', values: 3x60 }
      - { series: 'rhumb_job_runs_running{job_name="stuck"}', values: 1x60 }
      - { series: 'rhumb_job_rows_total{job_name="stuck"}', values: 70x60 }
      - { series: 'rhumb_job_runs_running{job_name="busy"}', values: 1x60 }
      - { series: 'rhumb_job_rows_total{job_name="busy"}', values: 0+70x60 }
    promql_expr_test:
      - expr: count by (alertname, server, shard, job_name) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="RhumbReplicaLagging",server="far"}', value: 1 }
          - { labels: '{alertname="RhumbStatementsFailing"}', value: 1 }
          - { labels: '{alertname="RhumbHotShard",shard="0"}', value: 1 }
          - { labels: '{alertname="RhumbJobFailed",job_name="new"}', value: 1 }
          - { labels: '{alertname="RhumbJobStuck",job_name="stuck"}', value: 1 }
