# promtool test rules deploy/alerts.test.yml
# A series has one value a minute: `0x4` is five zeros, and `0+10x2` is 0, 10, 20.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: the last poller stops answering, then leaves discovery
    interval: 1m
    input_series:
      - {series: 'up{job="wdtsync-poller", instance="a"}', values: 0x14 stale}
      - {series: 'up{job="wdtsync-poller", instance="b"}', values: 1x4 0 1x3 0x4 stale}
      - {series: 'up{job="wdtsync-consumer", instance="c"}', values: 1x16 stale}
    alert_rule_test:
      - {alertname: WdtsyncProgramDown, eval_time: 4m} # one of two is enough
      - {alertname: WdtsyncProgramDown, eval_time: 5m30s} # a restart
      - &program-down
        alertname: WdtsyncProgramDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No poller answers Prometheus, so new orders are probably not being read.
              runbook: docs/how-to/operate.md#wdtsyncprogramdown
      - {<<: *program-down, eval_time: 20m} # nothing at all is scraped

  - name: one program loses MySQL, and Kafka restarts
    interval: 1m
    input_series:
      - {series: 'wdtsync_server_up{server="mysql", instance="a"}', values: 1x9}
      - {series: 'wdtsync_server_up{server="mysql", instance="b"}', values: 1x4 0x4}
      - {series: 'wdtsync_server_up{server="kafka", instance="a"}', values: 1 1 0 1x6}
    alert_rule_test:
      - {alertname: WdtsyncServerDown, eval_time: 2m30s}
      - alertname: WdtsyncServerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, server: mysql}
            exp_annotations:
              summary: mysql does not answer 1 of the pollers and consumers.
              runbook: docs/how-to/operate.md#wdtsyncserverdown

  - name: some ERP calls fail, then all do, then none is made
    interval: 1m
    input_series:
      - {series: 'wdtsync_erp_calls_total{outcome="ok"}', values: 0+5x10 50x29}
      - {series: 'wdtsync_erp_calls_total{outcome="failed"}', values: 0+2x20 40x19}
    alert_rule_test:
      - {alertname: WdtsyncErpFailing, eval_time: 10m}
      - &erp-failing
        alertname: WdtsyncErpFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Every ERP call of the last 5 minutes failed or was rate-limited.
              runbook: docs/how-to/operate.md#wdtsyncerpfailing
      - {alertname: WdtsyncErpFailing, eval_time: 35m}

  - name: a poller is rate-limited from its first call
    interval: 1m
    input_series:
      - {series: 'wdtsync_erp_calls_total{outcome="rate_limited"}', values: 1+1x5}
    alert_rule_test:
      - {<<: *erp-failing, eval_time: 4m}

  - name: the poller stalls on one stream, and the consumers are not blamed
    interval: 1m
    input_series:
      - {series: 'wdtsync_age_limit_seconds{position="read_through", instance="a"}', values: 905x25}
      - {series: 'wdtsync_age_limit_seconds{position="read_through", instance="b"}', values: 905x25}
      - {series: 'wdtsync_age_limit_seconds{position="landed_through", instance="a"}', values: 905x25}
      - {series: 'wdtsync_age_seconds{stream="trades", position="read_through", instance="a"}', values: 0+60x25}
      - {series: 'wdtsync_age_seconds{stream="trades", position="read_through", instance="b"}', values: 0+60x25}
      - {series: 'wdtsync_age_seconds{stream="trades", position="landed_through", instance="a"}', values: 0+60x25}
      - {series: 'wdtsync_age_seconds{stream="transfers", position="read_through", instance="a"}', values: 10x25}
    alert_rule_test:
      - {alertname: WdtsyncPollerBehind, eval_time: 15m}
      - alertname: WdtsyncPollerBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, stream: trades}
            exp_annotations:
              summary: Reading trades from the ERP is 20m 0s behind.
              runbook: docs/how-to/operate.md#wdtsyncpollerbehind
      - {alertname: WdtsyncConsumersBehind, eval_time: 25m}

  - name: the consumers stop while two pollers report the lag
    interval: 1m
    input_series:
      - {series: 'wdtsync_assigned_partitions{instance="c"}', values: 12x4 stale}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0", instance="a"}', values: 30x20}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0", instance="b"}', values: 30x20}
      - {series: 'wdtsync_consumer_lag{stream="transfers", partition="0", instance="a"}', values: 4x20}
      - {series: 'wdtsync_consumed_total{instance="c"}', values: 0+50x4 stale}
    alert_rule_test:
      - {alertname: WdtsyncNoConsumer, eval_time: 4m}
      - &no-consumer
        alertname: WdtsyncNoConsumer
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No consumer is reading, and Kafka holds 34 unwritten messages.
              runbook: docs/how-to/operate.md#wdtsyncnoconsumer
      - {alertname: WdtsyncConsumersBehind, eval_time: 20m} # one alert for one cause

  - name: a consumer runs but holds no partition
    interval: 1m
    input_series:
      - {series: 'wdtsync_assigned_partitions{instance="c"}', values: 0x9}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0", instance="a"}', values: 0x4 34x4}
    alert_rule_test:
      - {alertname: WdtsyncNoConsumer, eval_time: 4m} # nothing waits yet
      - *no-consumer

  - name: the consumers hold their partitions and stop consuming
    interval: 1m
    input_series:
      - {series: 'wdtsync_assigned_partitions{instance="c"}', values: 12x20}
      - {series: 'wdtsync_consumed_total{instance="c"}', values: 0+50x5 250x14}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0"}', values: 0x5 10+10x14}
      - {series: 'wdtsync_consumer_lag{stream="transfers", partition="0"}', values: 0x20}
    alert_rule_test:
      - {alertname: WdtsyncConsumersBehind, eval_time: 10m}
      - &consumers-behind
        alertname: WdtsyncConsumersBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, stream: trades}
            exp_annotations:
              summary: The consumers are stuck, or too slow to keep trades fresh in MySQL.
              runbook: docs/how-to/operate.md#wdtsyncconsumersbehind

  - name: the consumers work, but the tables fall behind
    interval: 1m
    input_series:
      - {series: 'wdtsync_assigned_partitions{instance="c"}', values: 12x20}
      - {series: 'wdtsync_consumed_total{instance="c"}', values: 0+50x20}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0"}', values: 100+100x20}
      - {series: 'wdtsync_age_limit_seconds{position="landed_through"}', values: 905x20}
      - {series: 'wdtsync_age_seconds{stream="trades", position="landed_through"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: WdtsyncConsumersBehind, eval_time: 15m}
      - {<<: *consumers-behind, eval_time: 20m}

  - name: a backfill piles up, then drains steadily with live orders queued behind it
    interval: 1m
    input_series:
      - {series: 'wdtsync_assigned_partitions{instance="c"}', values: 12x30}
      - {series: 'wdtsync_consumed_total{instance="c"}', values: 0+5000x30}
      - {series: 'wdtsync_consumer_lag{stream="trades", partition="0"}', values: 0+20000x10 195000-5000x19}
      - {series: 'wdtsync_age_limit_seconds{position="landed_through"}', values: 905x30}
      - {series: 'wdtsync_age_seconds{stream="trades", position="landed_through"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: WdtsyncConsumersBehind, eval_time: 10m}
      - {alertname: WdtsyncConsumersBehind, eval_time: 30m}

  - name: Kafka loses messages, which holds the tables back through no fault of the consumers
    interval: 1m
    input_series:
      - {series: 'wdtsync_lost_ranges{stream="trades"}', values: 0 2x20}
      - {series: 'wdtsync_age_limit_seconds{position="landed_through"}', values: 905x20}
      - {series: 'wdtsync_age_seconds{stream="trades", position="landed_through"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: WdtsyncMessagesLost, eval_time: 0m}
      - alertname: WdtsyncMessagesLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, stream: trades}
            exp_annotations:
              summary: Kafka lost messages of trades before they were written. Run `wdtsync recover`.
              runbook: docs/how-to/operate.md#wdtsyncmessageslost
      - {alertname: WdtsyncConsumersBehind, eval_time: 20m}

  - name: completeness stands still, and is judged by its own limit
    interval: 1m
    input_series:
      - {series: 'wdtsync_age_limit_seconds{position="read_through"}', values: 905x40}
      - {series: 'wdtsync_age_limit_seconds{position="complete_through"}', values: 2710x40}
      - {series: 'wdtsync_age_seconds{stream="trades", position="complete_through"}', values: 900+60x40}
    alert_rule_test:
      - {alertname: WdtsyncIncomplete, eval_time: 30m}
      - alertname: WdtsyncIncomplete
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, stream: trades}
            exp_annotations:
              summary: The last 55m 0s of trades are not known to be complete in MySQL.
              runbook: docs/how-to/operate.md#wdtsyncincomplete

  - name: dead letters, as two programs report them, until they are dealt with
    interval: 1m
    input_series:
      - {series: 'wdtsync_open_dead_letters{stream="trades", instance="a"}', values: 0 3 0}
      - {series: 'wdtsync_open_dead_letters{stream="trades", instance="b"}', values: 0 3 0}
    alert_rule_test:
      - alertname: WdtsyncDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, stream: trades}
            exp_annotations:
              summary: "Records of trades could not be stored. Open dead letters: 3."
              runbook: docs/how-to/operate.md#wdtsyncdeadletters
      - {alertname: WdtsyncDeadLetters, eval_time: 2m}

  - name: one unproven window is proven in time, and another is not
    interval: 1m
    input_series:
      - {series: 'wdtsync_unproven_windows{stream="trades"}', values: 1x31}
      - {series: 'wdtsync_unproven_windows{stream="transfers"}', values: 1x25 0x5}
    alert_rule_test:
      - {alertname: WdtsyncUnprovenWindows, eval_time: 25m}
      - alertname: WdtsyncUnprovenWindows
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, stream: trades}
            exp_annotations:
              summary: "Orders of trades may be missing. Windows still unproven: 1."
              runbook: docs/how-to/operate.md#wdtsyncunprovenwindows

  - name: vanished orders alert only when they are held back
    interval: 1m
    input_series:
      - {series: 'wdtsync_vanished_orders{stream="trades", state="held_back"}', values: 12x6}
      - {series: 'wdtsync_vanished_orders{stream="transfers", state="suspected"}', values: 3x6}
    alert_rule_test:
      - {alertname: WdtsyncOrdersVanished, eval_time: 4m}
      - alertname: WdtsyncOrdersVanished
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, stream: trades}
            exp_annotations:
              summary: "Orders of trades have vanished from the ERP, and are not marked: 12."
              runbook: docs/how-to/operate.md#wdtsyncordersvanished

  - name: one stream stays refused and one topic stuck, while the other of each recovers
    interval: 1m
    input_series:
      - {series: 'wdtsync_erp_refused{stream="trades"}', values: 1 0x4}
      - {series: 'wdtsync_erp_refused{stream="transfers"}', values: 1x5}
      - {series: 'wdtsync_kafka_stuck{stream="trades"}', values: 1 0x4}
      - {series: 'wdtsync_kafka_stuck{stream="goods"}', values: 1x5}
    alert_rule_test:
      - {alertname: WdtsyncErpRefuses, eval_time: 1m}
      - {alertname: WdtsyncTopicStuck, eval_time: 1m}
      - alertname: WdtsyncErpRefuses
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, stream: transfers}
            exp_annotations:
              summary: The ERP refuses to serve transfers.
              runbook: docs/how-to/operate.md#wdtsyncerprefuses
      - alertname: WdtsyncTopicStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, stream: goods}
            exp_annotations:
              summary: The topic of goods is missing, or one of its partitions has no leader.
              runbook: docs/how-to/operate.md#wdtsynctopicstuck
