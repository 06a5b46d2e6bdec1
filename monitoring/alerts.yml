# Prometheus alert rules for Rhumb's proxies and job workers. Scrape them as the jobs `rhumb` and `rhumb-workers`.
groups:
  - name: rhumb-proxy
    rules:
      - alert: RhumbUnreachable
        expr: up{job=~"rhumb|rhumb-workers"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
      - alert: RhumbGroupHasNoPrimary
        expr: rhumb_group_writable == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.group }} takes no writes. The proxy's log says why."
      - alert: RhumbServerDown
        expr: rhumb_server_up == 0 and rhumb_server_drained == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.server }} of group {{ $labels.group }} does not answer."
      - alert: RhumbReplicaLagging
        expr: >
          rhumb_replica_lag_seconds > on (job, instance, group) group_left rhumb_group_max_lag_seconds
          and rhumb_server_drained == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.server }} is beyond max_lag_ms, and gets no reads."
      - alert: RhumbTransactionsInDoubt
        expr: rhumb_transactions_in_doubt > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Prepared transactions hold locks on group {{ $labels.group }}. Bring back the group that decides them."
      - alert: RhumbStatementsFailing
        expr: >
          sum without (kind) (rate(rhumb_statement_errors_total{kind=~"server|overload"}[5m]))
          / rate(rhumb_statements_total[5m]) > 0.01
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of the statements on {{ $labels.instance }} find no server or no connection."
      - alert: RhumbStatementsSlow
        expr: histogram_quantile(0.99, rate(rhumb_statement_seconds_bucket{route="single"}[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The p99 of one-shard statements on {{ $labels.instance }} is over 500 ms. See SHOW RHUMB STATEMENTS."
      - alert: RhumbPoolExhausted
        expr: increase(rhumb_pool_timeouts_total[5m]) > 0 or min_over_time(rhumb_pool_waiting[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Statements wait for connections to {{ $labels.server }}. See SHOW RHUMB CLIENTS."
      - alert: RhumbClientsNearLimit
        expr: rhumb_clients / rhumb_clients_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near max_clients."
      - alert: RhumbHotShard
        expr: >
          sum by (database, shard) (rate(rhumb_shard_statements_total[5m])) > 100
          > on (database) group_left
          5 * avg by (database) (sum by (database, shard) (rate(rhumb_shard_statements_total[5m])))
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.database }} has over 5 times the mean load. See SHOW RHUMB HOT KEYS."
      - alert: RhumbRulesNotInForce
        expr: rhumb_reload_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot take in its rules file, and might not start again."
      - alert: RhumbLogLosesLines
        expr: increase(rhumb_log_lines_dropped_total[10m]) > 0
        labels: { severity: info }
        annotations:
          summary: "The log of {{ $labels.instance }} is too slow for its statements."

  - name: rhumb-jobs
    rules:
      # A counter that begins with its first failure shows no increase.
      - alert: RhumbJobFailed
        expr: >
          sum by (job_name) (
            increase(rhumb_job_runs_failed_total[15m]) > 0
            or (rhumb_job_runs_failed_total > 0 unless rhumb_job_runs_failed_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: "A run of {{ $labels.job_name }} has failed."
      - alert: RhumbJobsLate
        expr: histogram_quantile(0.99, sum by (job_name, le) (rate(rhumb_job_lateness_seconds_bucket[15m]))) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Runs of {{ $labels.job_name }} start over 5 seconds late."
      - alert: RhumbJobStuck
        expr: >
          sum by (job_name) (min_over_time(rhumb_job_runs_running[30m])) > 0
          and sum by (job_name) (increase(rhumb_job_rows_total[30m])) == 0
          and sum by (job_name) (rhumb_job_rows_total) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} has been running for 30 minutes without a row."
