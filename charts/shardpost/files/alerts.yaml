# Needs the labels that the chart's PodMonitors add. Tested by charts/tests/alerts.yaml.
# A counter that appears with its first event shows no increase then, hence `unless … offset`.
groups:
  - name: shardpost-users
    rules:
      - alert: ShardPostNoServer
        expr: |-
          count by (namespace, shardpost_cluster) (up{job="shardpost", component="server"})
          unless count by (namespace, shardpost_cluster) (imapceph_store_unreachable{component="server"} == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No server of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} serves mail'
          description: 'Look at `ceph -s`, and at `kubectl shardpost status`.'
      - alert: ShardPostPodNotServing
        expr: |-
          count by (namespace, shardpost_cluster, pod) (up{job="shardpost"})
          unless count by (namespace, shardpost_cluster, pod) (imapceph_store_unreachable == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pod }} is down or cut off from the store'
          description: 'Read the pod''s log.'
      - alert: ShardPostDeliveriesDeferred
        expr: |-
          sum by (namespace, shardpost_cluster) (rate(imapceph_lmtp_deliveries_total{outcome="deferred"}[10m]))
          / sum by (namespace, shardpost_cluster) (rate(imapceph_lmtp_deliveries_total[10m])) > 0.05
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} defers {{ $value | humanizePercentage }} of its mail'
          description: 'The log event `delivery_deferred` has the cause, such as a full or slow Ceph.'
      - alert: ShardPostUserSourceFailing
        expr: |-
          sum by (namespace, shardpost_cluster, backend) (rate(imapceph_auth_backend_requests_total{result="unavailable"}[10m]))
          / sum by (namespace, shardpost_cluster, backend) (rate(imapceph_auth_backend_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} gets no answer from {{ $labels.backend }}'
          description: 'Logins fail and mail is deferred. The log event `login_unavailable` has the cause.'
      - alert: ShardPostConnectionsNearLimit
        expr: |-
          max by (namespace, shardpost_cluster, pool) (imapceph_edge_connections / imapceph_edge_connection_limit) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A pod of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} will soon refuse connections of {{ $labels.pool }}'
          description: 'Add servers, or raise `edge.maxConnections` or `lmtp.max_connections`.'
      - alert: ShardPostAccountLocked
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_lmtp_deliveries_total{outcome="locked"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} keeps deferring mail for a locked account'
          description: 'The log event `delivery_deferred` names it, and `shardpostctl account show` the job that holds it.'
      - alert: ShardPostOutgoingMailStuck
        expr: |-
          max by (namespace, shardpost_cluster) (imapceph_outgoing_oldest_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Outgoing mail of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has waited for over an hour'
          description: '`shardpostctl queue list` shows the relay''s last replies.'
      - alert: ShardPostDeliveriesSlow
        expr: |-
          histogram_quantile(0.99, sum by (namespace, shardpost_cluster, le) (rate(imapceph_lmtp_delivery_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Deliveries to {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} are slow'
          description: 'Compare the latency of RADOS operations.'
      - alert: ShardPostCommandsSlow
        expr: |-
          histogram_quantile(0.99, sum by (namespace, shardpost_cluster, le) (rate(imapceph_imap_command_seconds_bucket{command=~"SELECT|EXAMINE|STATUS|LIST|NOOP"}[5m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'IMAP commands in {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} are slow'
          description: 'Compare the latency of RADOS operations, and the pods'' CPU.'
      - alert: ShardPostCertificateExpiring
        expr: |-
          min by (namespace, shardpost_cluster, certificate) (imapceph_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.certificate }} certificate of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} expires within a week'
          description: 'Renew the Secret of `tls`. The operator renews the others, so see that it runs.'
      - alert: ShardPostReloadFailing
        expr: |-
          max by (namespace, shardpost_cluster, files) (imapceph_reload_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} cannot use its new {{ $labels.files }} files'
          description: 'Mend the Secret before a pod restarts. The log event `reload_failed` says why.'
  - name: shardpost-store
    rules:
      - alert: ShardPostMailDamaged
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_store_damaged_chunks_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: 'Stored mail of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} is missing or damaged'
          description: 'The log event `blob_damaged` names the object. Run a scrub with `--verify`.'
      - alert: ShardPostSearchIndexDamaged
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_fts_index_errors_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A full-text index of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} was damaged'
          description: 'The log event `fts_damaged` names the account. Search scans until the rebuild, which is queued. Find out what damaged the pool.'
      - alert: ShardPostSearchIndexCapped
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_fts_shards_capped_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A full-text index of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has outgrown its cap'
          description: 'The log event `fts_capped` names the account. Raise `fts.shards_max` or `fts.dict_shards_max`.'
      - alert: ShardPostCheckpointsFailing
        expr: |-
          sum by (namespace, shardpost_cluster) (rate(imapceph_store_checkpoints_total{outcome="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Checkpoints keep failing in {{ $labels.namespace }}/{{ $labels.shardpost_cluster }}'
          description: 'An account defers mail after 256 changes without one. The log has the cause.'
      - alert: ShardPostRadosSlow
        expr: |-
          histogram_quantile(0.99, sum by (namespace, shardpost_cluster, le) (rate(imapceph_rados_op_seconds_bucket{op=~"read|write"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Ceph answers {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} slowly'
          description: 'Look at `ceph health detail` and `ceph osd perf`.'
      - alert: ShardPostRadosSaturated
        expr: |-
          max by (namespace, shardpost_cluster, pod) (imapceph_rados_inflight_ops) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Operations queue inside {{ $labels.namespace }}/{{ $labels.pod }}'
          description: 'If Ceph is fast, add pods.'
      - alert: ShardPostWritesContended
        expr: |-
          sum by (namespace, shardpost_cluster) (rate(imapceph_rados_cas_retries_total[10m]))
          / sum by (namespace, shardpost_cluster) (rate(imapceph_rados_op_seconds_count{op="write"}[10m])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Pods of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} keep losing writes to each other'
          description: 'Look for an account that is flooded through several pods.'
      - alert: ShardPostWatchesFailing
        expr: |-
          sum by (namespace, shardpost_cluster) (rate(imapceph_imap_watch_rearms_total[5m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} keeps losing its watches'
          description: 'Idle clients hear of mail up to a minute late. Look at the network to the OSDs.'
  - name: shardpost-maintenance
    rules:
      - alert: ShardPostFindingsUnrepaired
        expr: |-
          sum by (namespace, shardpost_cluster) (
            (imapceph_scrub_findings_total{repaired="false"} unless imapceph_scrub_findings_total{repaired="false"} offset 1h)
            or increase(imapceph_scrub_findings_total{repaired="false"}[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: 'A scrub of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has found what it cannot repair'
          description: '`shardpostctl job show` names the accounts.'
      - alert: ShardPostJobFailed
        expr: |-
          sum by (namespace, shardpost_cluster, kind) (
            (imapceph_jobs_ended_total{state="failed"} unless imapceph_jobs_ended_total{state="failed"} offset 1h)
            or increase(imapceph_jobs_ended_total{state="failed"}[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.kind }} job of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has failed'
          description: 'See `shardpostctl job list --state failed`.'
      - alert: ShardPostJobsWaitForRunners
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_job_claim_wait_seconds_sum[1h]))
          / sum by (namespace, shardpost_cluster) (increase(imapceph_job_claim_wait_seconds_count[1h])) > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Jobs of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} wait long for a runner'
          description: 'Add runners, or raise `jobs.max_running`.'
      - alert: ShardPostRunnersLost
        expr: |-
          sum by (namespace, shardpost_cluster) (increase(imapceph_job_takeovers_total[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: 'Jobs of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} keep losing their runners'
          description: 'Look for pods that are killed for their memory.'
      - alert: ShardPostLearningStuck
        expr: |-
          max by (namespace, shardpost_cluster) (imapceph_learning_oldest_seconds) > 6 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The spam filter of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has left a message unlearned for 6 hours'
          description: 'The log event `learning` has rspamd''s answer.'
      - alert: ShardPostPushPartitionsUnheld
        expr: |-
          64 - sum by (namespace, shardpost_cluster) (imapceph_push_partitions) > 0
          and max by (namespace, shardpost_cluster) (imapceph_push_enabled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} of the 64 push partitions of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} have no holder'
          description: 'Their accounts get no push until they have one. Look at the push pods, and at `shardpostctl push-status`.'
      - alert: ShardPostScrubOverdue
        expr: |-
          time() - max by (resource_namespace, name) (shardpost_operator_maintenance_last_success_timestamp_seconds{work="scrub"}) > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'No scrub of {{ $labels.resource_namespace }}/{{ $labels.name }} has ended clean for 3 days'
          description: '`kubectl shardpost status` shows the last result, and what it waits for.'
      - alert: ShardPostSweepOverdue
        expr: |-
          time() - max by (resource_namespace, name) (shardpost_operator_maintenance_last_success_timestamp_seconds{work="sweep"}) > 22 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'No sweep of {{ $labels.resource_namespace }}/{{ $labels.name }} has ended clean for 22 days'
          description: '`kubectl shardpost status` shows the last result, and what it waits for.'
      - alert: ShardPostBackupOverdue
        expr: |-
          time() - max by (namespace, shardpost_cluster) (imapceph_backup_last_good_timestamp_seconds != 0) > 2 * 86400
          and max by (namespace, shardpost_cluster) (imapceph_backup_enabled) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: 'The last good backup of {{ $labels.namespace }}/{{ $labels.shardpost_cluster }} is over 2 days old'
          description: '`shardpostctl backup status` names the problems, and `job list` what a backup waits for.'
      - alert: ShardPostNoGoodBackup
        expr: |-
          max by (namespace, shardpost_cluster) (imapceph_backup_last_good_timestamp_seconds) == 0
          and max by (namespace, shardpost_cluster) (imapceph_backup_enabled) == 1
        for: 48h
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.shardpost_cluster }} has never had a good backup'
          description: '`shardpostctl backup status` names the problems, and `job list` what a backup waits for.'
  - name: shardpost-operator
    rules:
      - alert: ShardPostOperatorDown
        expr: |-
          max by (namespace) (shardpost_operator_leader) == 0 or absent(shardpost_operator_leader)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'No ShardPost operator leads'
          description: 'Mail is served, but nothing is rolled out, scheduled or renewed. Read the operator''s log.'
      - alert: ShardPostOperatorFailing
        expr: |-
          sum by (namespace, kind) (rate(shardpost_operator_reconciles_total{result="error"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The ShardPost operator keeps failing to reconcile a {{ $labels.kind }}'
          description: 'Read the operator''s log.'
      - alert: ShardPostResourceStalled
        expr: |-
          max by (kind, resource_namespace, name) (shardpost_operator_resource_state{state="Stalled"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} needs help'
          description: 'Its condition `Stalled` says why.'
