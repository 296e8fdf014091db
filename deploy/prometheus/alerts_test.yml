# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one monitor's trouble with a master, and a planned pause, page nobody
    interval: 1m
    input_series:
      - {series: 'picket_group_master_up{job="picket", instance="a", group="g"}', values: 0x20}
      - {series: 'picket_group_master_up{job="picket", instance="b", group="g"}', values: 1x20}
      - {series: 'picket_group_ready{job="picket", instance="a", group="g"}', values: 0x20}
      - {series: 'picket_group_paused{job="picket", instance="a", group="g"}', values: 1x130}
      - {series: 'picket_problems{job="picket", instance="a", group="g", code="paused", severity="warning"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="PicketPausedTooLong"}', value: 1}

  - name: an outage fires each alert once, however many monitors report it
    interval: 1m
    input_series:
      - {series: 'picket_group_master_up{job="picket", instance="a", group="g"}', values: 0x20}
      - {series: 'picket_group_master_up{job="picket", instance="b", group="g"}', values: 0x20}
      - {series: 'picket_group_ready{job="picket", instance="a", group="g"}', values: 0x20}
      - {series: 'picket_group_epoch{job="picket", instance="a", group="g"}', values: 1x20}
      - {series: 'picket_group_epoch{job="picket", instance="b", group="g"}', values: 2x20}
      - {series: 'picket_raft_has_leader{job="picket", instance="a"}', values: 0x20}
      - {series: 'picket_raft_seats{job="picket", instance="a"}', values: 5x20}
      - {series: 'picket_raft_seats_alive{job="picket", instance="a"}', values: 2x20}
      - {series: 'picket_problems{job="picket", instance="a", group="g", code="blind", severity="fault"}', values: 1x20}
      - {series: 'picket_problems{job="picket", instance="a", group="g", code="master-down", severity="fault"}', values: 1x20}
      - {series: 'picket_problems{job="picket", instance="a", group="g", code="node-down", severity="warning"}', values: 1x20}
      - {series: 'picket_api_rejected_connections_total{job="picket", instance="a"}', values: 0+1x20}
      - {series: 'up{job="picket", instance="c"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PicketMasterDown"}', value: 1}
          - {labels: '{alertname="PicketCannotFailOver"}', value: 1}
          - {labels: '{alertname="PicketNoLeader"}', value: 1}
          - {labels: '{alertname="PicketFault"}', value: 1}
          - {labels: '{alertname="PicketWarning"}', value: 1}
          - {labels: '{alertname="PicketMonitorDown"}', value: 1}
          - {labels: '{alertname="PicketSeatDown"}', value: 1}
          - {labels: '{alertname="PicketEpochsDiffer"}', value: 1}
          - {labels: '{alertname="PicketRejectsClients"}', value: 1}

  - name: failovers are counted, and a monitor's restart is not one
    interval: 10m
    input_series:
      - {series: 'picket_operations_total{job="picket", instance="a", group="g", kind="failover", outcome="promoted"}', values: 0 1 2 3 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PicketFailedOver"}', value: 1}
          - {labels: '{alertname="PicketFlapping"}', value: 1}
    alert_rule_test:
      - {alertname: PicketFailedOver, eval_time: 40m, exp_alerts: []}

  - name: lag is weighed against the write rate
    interval: 1m
    input_series:
      - {series: 'picket_replica_lag_bytes{job="picket", instance="a", group="busy", node="n:1"}', values: 20000000x10}
      - {series: 'picket_group_write_bytes_per_second{job="picket", instance="a", group="busy"}', values: 30000000x10}
      - {series: 'picket_replica_lag_bytes{job="picket", instance="a", group="slow", node="n:2"}', values: 20000000x10}
      - {series: 'picket_group_write_bytes_per_second{job="picket", instance="a", group="slow"}', values: 1000x10}
    alert_rule_test:
      - alertname: PicketReplicaLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: picket, group: slow, node: "n:2", severity: warning}
            exp_annotations: {summary: "n:2 in slow is over 16 MB and 5 s of writes behind."}
