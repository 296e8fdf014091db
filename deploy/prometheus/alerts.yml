# Scrape every monitor of one cluster under one job, whose name starts with "picket".
# Each monitor reports each group, so the rules aggregate over instances and fire once.
groups:
  - name: picket
    rules:
      - alert: PicketMasterDown
        expr: max by (job, group) (picket_group_master_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No monitor sees a working master of {{ $labels.group }}. Run picket explain."

      - alert: PicketCannotFailOver
        expr: max by (job, group) (picket_group_ready) == 0 unless max by (job, group) (picket_group_paused) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} would not survive the loss of its master. Run picket doctor."

      - alert: PicketNoLeader
        expr: max by (job) (picket_raft_has_leader) == 0 and max by (job) (picket_raft_seats) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The monitors have no leader, so nothing can fail over. Start the missing ones."

      - alert: PicketFault
        expr: >-
          max by (job, group, code)
          (picket_problems{severity="fault", code!~"master-down|not-ready|no-majority"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Picket reports {{ $labels.code }}. Run picket doctor for the remedy."

      - alert: PicketWarning
        expr: >-
          max by (job, group, code)
          (picket_problems{severity="warning", code!~"paused|not-ready|monitor-down"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Picket reports {{ $labels.code }}. Run picket doctor for the remedy."

      - alert: PicketMonitorDown
        expr: up{job=~"picket.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The monitor {{ $labels.instance }} cannot be scraped."

      - alert: PicketSeatDown
        expr: max by (job) (picket_raft_seats - picket_raft_seats_alive) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some monitors cannot reach each other. Run picket status."

      - alert: PicketEpochsDiffer
        expr: max by (job, group) (picket_group_epoch) != min by (job, group) (picket_group_epoch)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A monitor has missed a change of master in {{ $labels.group }}."

      - alert: PicketReplicaLagging
        expr: >-
          max by (job, group, node)
          (picket_replica_lag_bytes > on (job, instance, group) group_left 5 * picket_group_write_bytes_per_second) > 16e6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} in {{ $labels.group }} is over 16 MB and 5 s of writes behind."

      - alert: PicketPausedTooLong
        expr: max by (job, group) (picket_group_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has been paused for two hours, and will not fail over."

      - alert: PicketFailedOver
        expr: max by (job, group) (increase(picket_operations_total{kind="failover", outcome="promoted"}[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.group }} has failed over. Run picket explain."

      - alert: PicketFlapping
        expr: max by (job, group) (increase(picket_operations_total{kind="failover", outcome="promoted"}[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has failed over three times in an hour."

      - alert: PicketRejectsClients
        expr: increase(picket_api_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns clients away. Check maxclients."
