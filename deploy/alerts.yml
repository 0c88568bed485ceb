# For one pipeline, scraped as the jobs wdtsync-poller and wdtsync-consumer. Tested by alerts.test.yml.
# Every program serves the same pipeline metrics, so those are merged with `max`.
# An alert about a named account has its name in the label `account`.
groups:
  - name: wdtsync # one group, since later rules read the results of earlier ones
    rules:
      - record: stream:wdtsync_consumer_lag:sum
        expr: sum by (account, stream) (max by (account, stream, partition) (wdtsync_consumer_lag))

      # Present only while a position is older than its limit.
      - record: stream_position:wdtsync_age_seconds:overdue
        expr: |
          max by (account, stream, position) (wdtsync_age_seconds)
          > on (account, position) group_left () max by (account, position) (wdtsync_age_limit_seconds)

      - alert: WdtsyncProgramDown
        # `absent`, because a stopped container leaves discovery and has no `up` at all.
        expr: absent(up{job="wdtsync-poller"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No poller answers Prometheus, so new orders are probably not being read.
          runbook: docs/how-to/operate.md#wdtsyncprogramdown

      - alert: WdtsyncServerDown
        expr: count by (account, server) (wdtsync_server_up == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} does not answer {{ $value }} of the pollers and consumers."
          runbook: docs/how-to/operate.md#wdtsyncserverdown

      - alert: WdtsyncErpFailing
        expr: |
          sum by (account) (increase(wdtsync_erp_calls_total{outcome!="ok"}[5m])) > 0
          unless sum by (account) (increase(wdtsync_erp_calls_total{outcome="ok"}[5m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Every ERP call of the last 5 minutes failed or was rate-limited.
          runbook: docs/how-to/operate.md#wdtsyncerpfailing

      - alert: WdtsyncErpRefuses
        expr: max by (account, stream) (wdtsync_erp_refused) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The ERP refuses to serve {{ $labels.stream }}.
          runbook: docs/how-to/operate.md#wdtsyncerprefuses

      - alert: WdtsyncTopicStuck
        expr: max by (account, stream) (wdtsync_kafka_stuck) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The topic of {{ $labels.stream }} is missing, or one of its partitions has no leader.
          runbook: docs/how-to/operate.md#wdtsynctopicstuck

      - alert: WdtsyncPollerBehind
        expr: max by (account, stream) (stream_position:wdtsync_age_seconds:overdue{position="read_through"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Reading {{ $labels.stream }} from the ERP is {{ $value | humanizeDuration }} behind.
          runbook: docs/how-to/operate.md#wdtsyncpollerbehind

      - alert: WdtsyncNoConsumer
        expr: sum by (account) (stream:wdtsync_consumer_lag:sum) > 0 unless sum by (account) (wdtsync_assigned_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No consumer is reading, and Kafka holds {{ $value | printf "%.0f" }} unwritten messages.
          runbook: docs/how-to/operate.md#wdtsyncnoconsumer

      - alert: WdtsyncConsumersBehind
        # Draining is judged by the lag's low points, which new messages passing through do not move.
        expr: |
          (
            (
              # The tables are stale, not through the poller or a loss, and the lag is not draining.
              max by (account, stream) (stream_position:wdtsync_age_seconds:overdue{position="landed_through"})
              unless on (account, stream) stream_position:wdtsync_age_seconds:overdue{position="read_through"}
              unless on (account, stream) wdtsync_lost_ranges > 0
              unless on (account, stream)
                min_over_time(stream:wdtsync_consumer_lag:sum[2m])
                < min_over_time(stream:wdtsync_consumer_lag:sum[2m] offset 2m)
            ) or (
              # Messages have waited for 5 minutes, and none was consumed.
              stream:wdtsync_consumer_lag:sum
              and min_over_time(stream:wdtsync_consumer_lag:sum[5m]) > 0
              unless on (account) sum by (account) (increase(wdtsync_consumed_total[5m])) > 0
            )
          )
          unless on (account) ALERTS{alertname="WdtsyncNoConsumer", alertstate="firing"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The consumers are stuck, or too slow to keep {{ $labels.stream }} fresh in MySQL.
          runbook: docs/how-to/operate.md#wdtsyncconsumersbehind

      - alert: WdtsyncIncomplete
        expr: max by (account, stream) (stream_position:wdtsync_age_seconds:overdue{position="complete_through"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last {{ $value | humanizeDuration }} of {{ $labels.stream }} are not known to be complete in MySQL.
          runbook: docs/how-to/operate.md#wdtsyncincomplete

      - alert: WdtsyncDeadLetters
        expr: max by (account, stream) (wdtsync_open_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.stream }} could not be stored. Open dead letters: {{ $value }}."
          runbook: docs/how-to/operate.md#wdtsyncdeadletters

      - alert: WdtsyncUnprovenWindows
        expr: max by (account, stream) (wdtsync_unproven_windows) > 0
        for: 30m # the poller reads them again by itself
        labels: {severity: warning}
        annotations:
          summary: "Orders of {{ $labels.stream }} may be missing. Windows still unproven: {{ $value }}."
          runbook: docs/how-to/operate.md#wdtsyncunprovenwindows

      - alert: WdtsyncOrdersVanished
        expr: max by (account, stream) (wdtsync_vanished_orders{state="held_back"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Orders of {{ $labels.stream }} have vanished from the ERP, and are not marked: {{ $value }}."
          runbook: docs/how-to/operate.md#wdtsyncordersvanished

      - alert: WdtsyncMessagesLost
        expr: max by (account, stream) (wdtsync_lost_ranges) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka lost messages of {{ $labels.stream }} before they were written. Run `wdtsync recover`.
          runbook: docs/how-to/operate.md#wdtsyncmessageslost
