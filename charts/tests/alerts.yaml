# For `promtool test rules`. Beside each cluster that is `bad` stands one that only comes close.
# charts/test puts the rules here as the chart renders them.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: ShardPostNoServer
    interval: 1m
    input_series:
      - {series: 'up{namespace="ns",shardpost_cluster="bad",job="shardpost",component="server",pod="a"}', values: 1x20}
      - {series: 'up{namespace="ns",shardpost_cluster="bad",job="shardpost",component="server",pod="b"}', values: 0x20}
      - {series: 'up{namespace="ns",shardpost_cluster="good",job="shardpost",component="server",pod="c"}', values: 1x20}
      - {series: 'up{namespace="ns",shardpost_cluster="good",job="shardpost",component="server",pod="d"}', values: 0x20}
      - {series: 'imapceph_store_unreachable{namespace="ns",shardpost_cluster="bad",component="server",pod="a"}', values: 1x20}
      - {series: 'imapceph_store_unreachable{namespace="ns",shardpost_cluster="bad",component="runner",pod="r"}', values: 0x20}
      - {series: 'imapceph_store_unreachable{namespace="ns",shardpost_cluster="good",component="server",pod="c"}', values: 0x20}
    promql_expr_test:
      - expr: &ShardPostNoServer 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostNoServer", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - {expr: *ShardPostNoServer, eval_time: 6m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostPodNotServing
    interval: 1m
    input_series:
      - {series: 'up{namespace="ns",shardpost_cluster="bad",job="shardpost",pod="starting"}', values: 1x20}
      - {series: 'up{namespace="ns",shardpost_cluster="bad",job="shardpost",pod="cut-off"}', values: 1x20}
      - {series: 'up{namespace="ns",shardpost_cluster="bad",job="shardpost",pod="well"}', values: 1x20}
      - {series: 'imapceph_store_unreachable{namespace="ns",shardpost_cluster="bad",pod="cut-off"}', values: 1x20}
      - {series: 'imapceph_store_unreachable{namespace="ns",shardpost_cluster="bad",pod="well"}', values: 1 1 1 0x17}
    promql_expr_test:
      - expr: &ShardPostPodNotServing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostPodNotServing", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - {expr: *ShardPostPodNotServing, eval_time: 11m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",pod="starting"}', value: 1}, {labels: '{namespace="ns",shardpost_cluster="bad",pod="cut-off"}', value: 1}]}
  - name: ShardPostDeliveriesDeferred
    interval: 1m
    input_series:
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="bad",outcome="deferred"}', values: 0+10x40}
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="bad",outcome="delivered"}', values: 0+90x40}
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="good",outcome="deferred"}', values: 0+4x40}
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="good",outcome="delivered"}', values: 0+96x40}
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="idle",outcome="deferred"}', values: 0x40}
    promql_expr_test:
      - expr: &ShardPostDeliveriesDeferred 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostDeliveriesDeferred", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostDeliveriesDeferred, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
    alert_rule_test:
      - alertname: ShardPostDeliveriesDeferred
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: ns, shardpost_cluster: bad, severity: critical}
            exp_annotations:
              summary: ns/bad defers 10% of its mail
              description: 'The log event `delivery_deferred` has the cause, such as a full or slow Ceph.'
  - name: ShardPostUserSourceFailing
    interval: 1m
    input_series:
      - {series: 'imapceph_auth_backend_requests_total{namespace="ns",shardpost_cluster="bad",backend="ldap",result="unavailable"}', values: 0+10x20}
      - {series: 'imapceph_auth_backend_requests_total{namespace="ns",shardpost_cluster="bad",backend="ldap",result="accepted"}', values: 0+90x20}
      - {series: 'imapceph_auth_backend_requests_total{namespace="ns",shardpost_cluster="good",backend="ldap",result="unavailable"}', values: 0+4x20}
      - {series: 'imapceph_auth_backend_requests_total{namespace="ns",shardpost_cluster="good",backend="ldap",result="refused"}', values: 0+96x20}
    promql_expr_test:
      - expr: &ShardPostUserSourceFailing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostUserSourceFailing", alertstate="firing"})'
        eval_time: 8m
        exp_samples: []
      - {expr: *ShardPostUserSourceFailing, eval_time: 13m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",backend="ldap"}', value: 1}]}
  - name: ShardPostConnectionsNearLimit
    interval: 1m
    input_series:
      - {series: 'imapceph_edge_connections{namespace="ns",shardpost_cluster="bad",pool="clients"}', values: 81x20}
      - {series: 'imapceph_edge_connection_limit{namespace="ns",shardpost_cluster="bad",pool="clients"}', values: 100x20}
      - {series: 'imapceph_edge_connections{namespace="ns",shardpost_cluster="good",pool="clients"}', values: 80x20}
      - {series: 'imapceph_edge_connection_limit{namespace="ns",shardpost_cluster="good",pool="clients"}', values: 100x20}
    promql_expr_test:
      - expr: &ShardPostConnectionsNearLimit 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostConnectionsNearLimit", alertstate="firing"})'
        eval_time: 8m
        exp_samples: []
      - {expr: *ShardPostConnectionsNearLimit, eval_time: 11m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",pool="clients"}', value: 1}]}
  - name: ShardPostAccountLocked
    interval: 1m
    input_series:
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="bad",outcome="locked"}', values: 0+1x90}
      - {series: 'imapceph_lmtp_deliveries_total{namespace="ns",shardpost_cluster="good",outcome="locked"}', values: 0+1x10 10x80}
    promql_expr_test:
      - expr: &ShardPostAccountLocked 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostAccountLocked", alertstate="firing"})'
        eval_time: 50m
        exp_samples: []
      - {expr: *ShardPostAccountLocked, eval_time: 70m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostOutgoingMailStuck
    interval: 1m
    input_series:
      - {series: 'imapceph_outgoing_oldest_seconds{namespace="ns",shardpost_cluster="bad",pod="a"}', values: 3601+60x20}
      - {series: 'imapceph_outgoing_oldest_seconds{namespace="ns",shardpost_cluster="bad",pod="r"}', values: 0x20}
      - {series: 'imapceph_outgoing_oldest_seconds{namespace="ns",shardpost_cluster="good",pod="b"}', values: 3600x20}
      - {series: 'imapceph_outgoing_oldest_seconds{namespace="ns",shardpost_cluster="good",pod="c"}', values: 3600x20}
    promql_expr_test:
      - expr: &ShardPostOutgoingMailStuck 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostOutgoingMailStuck", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - {expr: *ShardPostOutgoingMailStuck, eval_time: 11m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostDeliveriesSlow
    interval: 1m
    input_series:
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="bad",le="4.096"}', values: 0+90x40}
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="bad",le="8.192"}', values: 0+100x40}
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="bad",le="+Inf"}', values: 0+100x40}
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="good",le="4.096"}', values: 0+995x40}
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="good",le="8.192"}', values: 0+1000x40}
      - {series: 'imapceph_lmtp_delivery_seconds_bucket{namespace="ns",shardpost_cluster="good",le="+Inf"}', values: 0+1000x40}
    promql_expr_test:
      - expr: &ShardPostDeliveriesSlow 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostDeliveriesSlow", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostDeliveriesSlow, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostCommandsSlow
    interval: 1m
    input_series:
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="bad",command="SELECT",le="1.024"}', values: 0+90x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="bad",command="SELECT",le="4.096"}', values: 0+100x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="bad",command="SELECT",le="+Inf"}', values: 0+100x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SELECT",le="1.024"}', values: 0+995x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SELECT",le="4.096"}', values: 0+1000x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SELECT",le="+Inf"}', values: 0+1000x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SEARCH",le="1.024"}', values: 0x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SEARCH",le="4.096"}', values: 0+900x40}
      - {series: 'imapceph_imap_command_seconds_bucket{namespace="ns",shardpost_cluster="good",command="SEARCH",le="+Inf"}', values: 0+900x40}
    promql_expr_test:
      - expr: &ShardPostCommandsSlow 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostCommandsSlow", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostCommandsSlow, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'imapceph_certificate_expiry_timestamp_seconds{namespace="ns",shardpost_cluster="bad",certificate="tls",pod="a"}', values: 600000x40}
      - {series: 'imapceph_certificate_expiry_timestamp_seconds{namespace="ns",shardpost_cluster="bad",certificate="tls",pod="b"}', values: 9000000x40}
      - {series: 'imapceph_certificate_expiry_timestamp_seconds{namespace="ns",shardpost_cluster="good",certificate="tls",pod="c"}', values: 610000x40}
    promql_expr_test:
      - expr: &ShardPostCertificateExpiring 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostCertificateExpiring", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostCertificateExpiring, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",certificate="tls"}', value: 1}]}
  - name: ShardPostReloadFailing
    interval: 1m
    input_series:
      - {series: 'imapceph_reload_failing{namespace="ns",shardpost_cluster="bad",files="ceph"}', values: 1x20}
      - {series: 'imapceph_reload_failing{namespace="ns",shardpost_cluster="good",files="ceph"}', values: 1x5 0x15}
    promql_expr_test:
      - expr: &ShardPostReloadFailing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostReloadFailing", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostReloadFailing, eval_time: 11m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",files="ceph"}', value: 1}]}
  - name: ShardPostMailDamaged
    interval: 1m
    input_series:
      - {series: 'imapceph_store_damaged_chunks_total{namespace="ns",shardpost_cluster="bad"}', values: 0x9 1x90}
      - {series: 'imapceph_store_damaged_chunks_total{namespace="ns",shardpost_cluster="good"}', values: 0x100}
    promql_expr_test:
      - expr: &ShardPostMailDamaged 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostMailDamaged", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostMailDamaged, eval_time: 15m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
      - {expr: *ShardPostMailDamaged, eval_time: 80m, exp_samples: []}
  - name: ShardPostSearchIndexDamaged
    interval: 1m
    input_series:
      - {series: 'imapceph_fts_index_errors_total{namespace="ns",shardpost_cluster="bad"}', values: 0x9 1x90}
      - {series: 'imapceph_fts_index_errors_total{namespace="ns",shardpost_cluster="good"}', values: 0x100}
    promql_expr_test:
      - expr: &ShardPostSearchIndexDamaged 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostSearchIndexDamaged", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostSearchIndexDamaged, eval_time: 15m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
      - {expr: *ShardPostSearchIndexDamaged, eval_time: 80m, exp_samples: []}
  - name: ShardPostSearchIndexCapped
    interval: 1m
    input_series:
      - {series: 'imapceph_fts_shards_capped_total{namespace="ns",shardpost_cluster="bad"}', values: 0x9 1x90}
      - {series: 'imapceph_fts_shards_capped_total{namespace="ns",shardpost_cluster="good"}', values: 0x100}
    promql_expr_test:
      - expr: &ShardPostSearchIndexCapped 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostSearchIndexCapped", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostSearchIndexCapped, eval_time: 15m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
      - {expr: *ShardPostSearchIndexCapped, eval_time: 80m, exp_samples: []}
  - name: ShardPostCheckpointsFailing
    interval: 1m
    input_series:
      - {series: 'imapceph_store_checkpoints_total{namespace="ns",shardpost_cluster="bad",outcome="failed"}', values: 1+1x40}
      - {series: 'imapceph_store_checkpoints_total{namespace="ns",shardpost_cluster="good",outcome="failed"}', values: 1 2x40}
    promql_expr_test:
      - expr: &ShardPostCheckpointsFailing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostCheckpointsFailing", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostCheckpointsFailing, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostRadosSlow
    interval: 1m
    input_series:
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="bad",op="write",le="0.512"}', values: 0+90x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="bad",op="write",le="2.048"}', values: 0+100x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="bad",op="write",le="+Inf"}', values: 0+100x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="write",le="0.512"}', values: 0+995x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="write",le="2.048"}', values: 0+1000x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="write",le="+Inf"}', values: 0+1000x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="notify",le="0.512"}', values: 0x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="notify",le="2.048"}', values: 0+900x40}
      - {series: 'imapceph_rados_op_seconds_bucket{namespace="ns",shardpost_cluster="good",op="notify",le="+Inf"}', values: 0+900x40}
    promql_expr_test:
      - expr: &ShardPostRadosSlow 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostRadosSlow", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostRadosSlow, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostRadosSaturated
    interval: 1m
    input_series:
      - {series: 'imapceph_rados_inflight_ops{namespace="ns",shardpost_cluster="bad",pod="a"}', values: 1000x20}
      - {series: 'imapceph_rados_inflight_ops{namespace="ns",shardpost_cluster="good",pod="b"}', values: 1000x3 800x17}
    promql_expr_test:
      - expr: &ShardPostRadosSaturated 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostRadosSaturated", alertstate="firing"})'
        eval_time: 3m
        exp_samples: []
      - {expr: *ShardPostRadosSaturated, eval_time: 10m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",pod="a"}', value: 1}]}
  - name: ShardPostWritesContended
    interval: 1m
    input_series:
      - {series: 'imapceph_rados_cas_retries_total{namespace="ns",shardpost_cluster="bad"}', values: 0+30x50}
      - {series: 'imapceph_rados_cas_retries_total{namespace="ns",shardpost_cluster="good"}', values: 0+20x50}
      - {series: 'imapceph_rados_op_seconds_count{namespace="ns",shardpost_cluster="bad",op="write"}', values: 0+100x50}
      - {series: 'imapceph_rados_op_seconds_count{namespace="ns",shardpost_cluster="good",op="write"}', values: 0+100x50}
    promql_expr_test:
      - expr: &ShardPostWritesContended 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostWritesContended", alertstate="firing"})'
        eval_time: 20m
        exp_samples: []
      - {expr: *ShardPostWritesContended, eval_time: 40m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostWatchesFailing
    interval: 1m
    input_series:
      - {series: 'imapceph_imap_watch_rearms_total{namespace="ns",shardpost_cluster="bad"}', values: 0+10x50}
      - {series: 'imapceph_imap_watch_rearms_total{namespace="ns",shardpost_cluster="good"}', values: 0x20 5000x30}
    promql_expr_test:
      - expr: &ShardPostWatchesFailing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostWatchesFailing", alertstate="firing"})'
        eval_time: 23m
        exp_samples: []
      - {expr: *ShardPostWatchesFailing, eval_time: 40m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostFindingsUnrepaired
    interval: 1m
    input_series:
      - {series: 'imapceph_scrub_findings_total{namespace="ns",shardpost_cluster="bad",repaired="false"}', values: _x69 1x150}
      - {series: 'imapceph_scrub_findings_total{namespace="ns",shardpost_cluster="again",repaired="false"}', values: 1x69 2x150}
      - {series: 'imapceph_scrub_findings_total{namespace="ns",shardpost_cluster="good",repaired="false"}', values: 3x220}
      - {series: 'imapceph_scrub_findings_total{namespace="ns",shardpost_cluster="good",repaired="true"}', values: 0+1x220}
    promql_expr_test:
      - expr: &ShardPostFindingsUnrepaired 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostFindingsUnrepaired", alertstate="firing"})'
        eval_time: 65m
        exp_samples: []
      - {expr: *ShardPostFindingsUnrepaired, eval_time: 75m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}, {labels: '{namespace="ns",shardpost_cluster="again"}', value: 1}]}
      - {expr: *ShardPostFindingsUnrepaired, eval_time: 140m, exp_samples: []}
  - name: ShardPostJobFailed
    interval: 1m
    input_series:
      - {series: 'imapceph_jobs_ended_total{namespace="ns",shardpost_cluster="bad",kind="purge",state="failed"}', values: _x69 1x150}
      - {series: 'imapceph_jobs_ended_total{namespace="ns",shardpost_cluster="again",kind="purge",state="failed"}', values: 1x69 2x150}
      - {series: 'imapceph_jobs_ended_total{namespace="ns",shardpost_cluster="good",kind="purge",state="failed"}', values: 3x220}
      - {series: 'imapceph_jobs_ended_total{namespace="ns",shardpost_cluster="good",kind="purge",state="done"}', values: 0+1x220}
    promql_expr_test:
      - expr: &ShardPostJobFailed 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostJobFailed", alertstate="firing"})'
        eval_time: 65m
        exp_samples: []
      - {expr: *ShardPostJobFailed, eval_time: 75m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad",kind="purge"}', value: 1}, {labels: '{namespace="ns",shardpost_cluster="again",kind="purge"}', value: 1}]}
      - {expr: *ShardPostJobFailed, eval_time: 140m, exp_samples: []}
  - name: ShardPostJobsWaitForRunners
    interval: 1m
    input_series:
      - {series: 'imapceph_job_claim_wait_seconds_sum{namespace="ns",shardpost_cluster="bad"}', values: 0+400x40}
      - {series: 'imapceph_job_claim_wait_seconds_count{namespace="ns",shardpost_cluster="bad"}', values: 0+1x40}
      - {series: 'imapceph_job_claim_wait_seconds_sum{namespace="ns",shardpost_cluster="good"}', values: 0+400x40}
      - {series: 'imapceph_job_claim_wait_seconds_count{namespace="ns",shardpost_cluster="good"}', values: 0+2x40}
    promql_expr_test:
      - expr: &ShardPostJobsWaitForRunners 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostJobsWaitForRunners", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostJobsWaitForRunners, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostRunnersLost
    interval: 1m
    input_series:
      - {series: 'imapceph_job_takeovers_total{namespace="ns",shardpost_cluster="bad"}', values: 0x69 5x20}
      - {series: 'imapceph_job_takeovers_total{namespace="ns",shardpost_cluster="good"}', values: 0x69 2x20}
    promql_expr_test:
      - expr: &ShardPostRunnersLost 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostRunnersLost", alertstate="firing"})'
        eval_time: 65m
        exp_samples: []
      - {expr: *ShardPostRunnersLost, eval_time: 75m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostLearningStuck
    interval: 1m
    input_series:
      - {series: 'imapceph_learning_oldest_seconds{namespace="ns",shardpost_cluster="bad",pod="a"}', values: 21601+60x20}
      - {series: 'imapceph_learning_oldest_seconds{namespace="ns",shardpost_cluster="bad",pod="r"}', values: 0x20}
      - {series: 'imapceph_learning_oldest_seconds{namespace="ns",shardpost_cluster="good",pod="b"}', values: 21600x20}
      - {series: 'imapceph_learning_oldest_seconds{namespace="ns",shardpost_cluster="good",pod="c"}', values: 21600x20}
    promql_expr_test:
      - expr: &ShardPostLearningStuck 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostLearningStuck", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - {expr: *ShardPostLearningStuck, eval_time: 11m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostPushPartitionsUnheld
    interval: 1m
    input_series:
      - {series: 'imapceph_push_partitions{namespace="ns",shardpost_cluster="bad",pod="a"}', values: 63x20}
      - {series: 'imapceph_push_enabled{namespace="ns",shardpost_cluster="bad",pod="a"}', values: 1x20}
      - {series: 'imapceph_push_partitions{namespace="ns",shardpost_cluster="good",pod="b"}', values: 32x20}
      - {series: 'imapceph_push_partitions{namespace="ns",shardpost_cluster="good",pod="c"}', values: 32x20}
      - {series: 'imapceph_push_enabled{namespace="ns",shardpost_cluster="good",pod="b"}', values: 1x20}
      - {series: 'imapceph_push_partitions{namespace="ns",shardpost_cluster="off",pod="d"}', values: 0x20}
      - {series: 'imapceph_push_enabled{namespace="ns",shardpost_cluster="off",pod="d"}', values: 0x20}
    promql_expr_test:
      - expr: &ShardPostPushPartitionsUnheld 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostPushPartitionsUnheld", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - {expr: *ShardPostPushPartitionsUnheld, eval_time: 6m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostScrubOverdue
    interval: 1m
    input_series:
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="bad",work="scrub"}', values: -259200x40}
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="good",work="scrub"}', values: -255600x40}
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="good",work="sweep"}', values: -9000000x40}
    promql_expr_test:
      - expr: &ShardPostScrubOverdue 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostScrubOverdue", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostScrubOverdue, eval_time: 20m, exp_samples: [{labels: '{resource_namespace="ns",name="bad"}', value: 1}]}
  - name: ShardPostSweepOverdue
    interval: 1m
    input_series:
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="bad",work="sweep"}', values: -1900800x40}
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="good",work="sweep"}', values: -1897200x40}
      - {series: 'shardpost_operator_maintenance_last_success_timestamp_seconds{resource_namespace="ns",name="good",work="scrub"}', values: -9000000x40}
    promql_expr_test:
      - expr: &ShardPostSweepOverdue 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostSweepOverdue", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostSweepOverdue, eval_time: 20m, exp_samples: [{labels: '{resource_namespace="ns",name="bad"}', value: 1}]}
  - name: ShardPostBackupOverdue
    interval: 1m
    input_series:
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="bad"}', values: -172800x40}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="bad"}', values: 1x40}
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="good"}', values: -169200x40}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="good"}', values: 1x40}
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="off"}', values: -900000x40}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="off"}', values: 0x40}
    promql_expr_test:
      - expr: &ShardPostBackupOverdue 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostBackupOverdue", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostBackupOverdue, eval_time: 20m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostNoGoodBackup
    interval: 1m
    input_series:
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="bad"}', values: 0x2900}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="bad"}', values: 1x2900}
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="good"}', values: 60x2900}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="good"}', values: 1x2900}
      - {series: 'imapceph_backup_last_good_timestamp_seconds{namespace="ns",shardpost_cluster="off"}', values: 0x2900}
      - {series: 'imapceph_backup_enabled{namespace="ns",shardpost_cluster="off"}', values: 0x2900}
    promql_expr_test:
      - expr: &ShardPostNoGoodBackup 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostNoGoodBackup", alertstate="firing"})'
        eval_time: 47h59m
        exp_samples: []
      - {expr: *ShardPostNoGoodBackup, eval_time: 48h1m, exp_samples: [{labels: '{namespace="ns",shardpost_cluster="bad"}', value: 1}]}
  - name: ShardPostOperatorDown
    interval: 1m
    input_series:
      - {series: 'shardpost_operator_leader{namespace="bad",pod="a"}', values: 0x20}
      - {series: 'shardpost_operator_leader{namespace="good",pod="b"}', values: 0x20}
      - {series: 'shardpost_operator_leader{namespace="good",pod="c"}', values: 1x20}
    promql_expr_test:
      - expr: &ShardPostOperatorDown 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostOperatorDown", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostOperatorDown, eval_time: 15m, exp_samples: [{labels: '{namespace="bad"}', value: 1}]}
      - {expr: *ShardPostOperatorDown, eval_time: 40m, exp_samples: [{labels: '{}', value: 1}]}
  - name: ShardPostOperatorFailing
    interval: 1m
    input_series:
      - {series: 'shardpost_operator_reconciles_total{namespace="bad",kind="Job",result="error"}', values: 1+1x50}
      - {series: 'shardpost_operator_reconciles_total{namespace="good",kind="Job",result="error"}', values: 1+1x5 6x45}
      - {series: 'shardpost_operator_reconciles_total{namespace="good",kind="Job",result="ok"}', values: 0+9x50}
    promql_expr_test:
      - expr: &ShardPostOperatorFailing 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostOperatorFailing", alertstate="firing"})'
        eval_time: 10m
        exp_samples: []
      - {expr: *ShardPostOperatorFailing, eval_time: 40m, exp_samples: [{labels: '{namespace="bad",kind="Job"}', value: 1}]}
  - name: ShardPostResourceStalled
    interval: 1m
    input_series:
      - {series: 'shardpost_operator_resource_state{kind="Job",resource_namespace="ns",name="bad",state="Stalled"}', values: 1x20}
      - {series: 'shardpost_operator_resource_state{kind="Job",resource_namespace="ns",name="good",state="Reconciling"}', values: 1x20}
    promql_expr_test:
      - expr: &ShardPostResourceStalled 'count without (alertname, alertstate, severity) (ALERTS{alertname="ShardPostResourceStalled", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - {expr: *ShardPostResourceStalled, eval_time: 15m, exp_samples: [{labels: '{kind="Job",resource_namespace="ns",name="bad"}', value: 1}]}
