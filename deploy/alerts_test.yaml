# Run with: make test-alerts. In each case the job named good must stay quiet.
rule_files: [alerts.yaml]
tests:
  - name: every member has gone
    interval: 1m
    input_series:
      - {series: 'varve_ready{group="bad",instance="a"}', values: '1x5 stale'}
      - {series: 'varve_ready{group="good",instance="a"}', values: '1x5 stale'}
      - {series: 'varve_ready{group="good",instance="b"}', values: '1x30'}
    alert_rule_test:
      - {alertname: VarveJobGone, eval_time: 8m, exp_alerts: []}
      - alertname: VarveJobGone
        eval_time: 15m
        exp_alerts:
          - exp_labels: {group: bad, severity: critical}
            exp_annotations: {summary: 'No member of bad answers. A refusal ends a member: read its last log line.'}
  - name: a member stays out
    interval: 1m
    input_series:
      - {series: 'varve_ready{group="bad",instance="a"}', values: '0x20'}
      - {series: 'varve_ready{group="good",instance="b"}', values: '0x5 1x15'}
    alert_rule_test:
      - alertname: VarveMemberNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {group: bad, instance: a, severity: warning}
            exp_annotations: {summary: 'a is out of the group, or still loading.'}
  - name: an outage, in which a member comes and goes
    interval: 1m
    input_series:
      - {series: 'varve_kafka_unreachable{group="bad"}', values: '1x3 0 1x10'}
      - {series: 'varve_kafka_unreachable{group="good"}', values: '0x5 1 0x10'}
    alert_rule_test:
      - alertname: VarveKafkaUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {group: bad, severity: critical}
            exp_annotations: {summary: 'A member of bad cannot reach Kafka, so its lag is not known.'}
  - name: input and no commit, however little
    interval: 1m
    input_series:
      - {series: 'varve_stalled_seconds{group="bad",partition="2"}', values: '0+60x10'}
      - {series: 'varve_stalled_seconds{group="good",partition="2"}', values: '0+60x3 0x7'}
    alert_rule_test:
      - {alertname: VarveStalled, eval_time: 4m, exp_alerts: []}
      - alertname: VarveStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: {group: bad, partition: '2', severity: critical}
            exp_annotations: {summary: 'Partition 2 of bad has input or cannot see it, and has committed none for 5 minutes. The dashboard or the log says why.'}
  - name: lag that does not shrink
    interval: 1m
    input_series:
      - {series: 'varve_lag_records{group="bad",topic="in",partition="0"}', values: '200000x30'}
      - {series: 'varve_lag_records{group="good",topic="in",partition="0"}', values: '900000-10000x30'}
    alert_rule_test:
      - alertname: VarveFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {group: bad, severity: warning}
            exp_annotations: {summary: 'bad is 200k records behind, and not catching up.'}
  - name: time that never begins
    interval: 1m
    input_series:
      - {series: 'varve_watermark_delay_seconds{group="bad",node="hourly",partition="0"}', values: '0+60x90'}
      - {series: 'varve_watermark_delay_seconds{group="good",node="hourly",partition="0"}', values: '12x90'}
    alert_rule_test:
      - {alertname: VarveEventTimeStuck, eval_time: 70m, exp_alerts: []}
      - alertname: VarveEventTimeStuck
        eval_time: 80m
        exp_alerts:
          - exp_labels: {group: bad, node: hourly, severity: warning}
            exp_annotations: {summary: 'Event time at hourly of bad is over an hour old, or has not begun. The dashboard names the partition that holds it back.'}
  - name: one partition whose rows wait, and not one that is empty
    interval: 1m
    input_series:
      - {series: 'varve_watermark_delay_seconds{group="bad",node="hourly",partition="0"}', values: '0+60x90'}
      - {series: 'varve_watermark_delay_seconds{group="good",node="hourly",partition="0"}', values: '12x90'}
      - {series: 'varve_watermark_delay_seconds{group="bad",node="hourly",partition="1"}', values: '12x90'}
      - {series: 'varve_watermark_awaited{group="bad",node="hourly",partition="0"}', values: '1x90'}
      - {series: 'varve_watermark_delay_seconds{group="good",node="hourly",partition="1"}', values: '0+60x90'}
      - {series: 'varve_watermark_awaited{group="good",node="hourly",partition="0"}', values: '1x90'}
      - {series: 'varve_watermark_awaited{group="good",node="hourly",partition="1"}', values: '0x90'}
    alert_rule_test:
      - {alertname: VarveEventTimeStuck, eval_time: 70m, exp_alerts: []}
      - alertname: VarveEventTimeStuck
        eval_time: 80m
        exp_alerts:
          - exp_labels: {group: bad, node: hourly, severity: warning}
            exp_annotations: {summary: 'Event time at hourly of bad is over an hour old, or has not begun. The dashboard names the partition that holds it back.'}
  - name: one member restarts often, and not many once
    interval: 1m
    input_series:
      - {series: 'varve_restarts_total{group="bad",instance="a"}', values: '0+1x20'}
      - {series: 'varve_restarts_total{group="good",instance="a"}', values: '0x10 2x10'}
      - {series: 'varve_restarts_total{group="good",instance="b"}', values: '0x10 2x10'}
    alert_rule_test:
      - alertname: VarveRestarting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {group: bad, severity: warning}
            exp_annotations: {summary: 'A member of bad keeps going back to its last commit.'}
  - name: no complete epoch, and not some partial ones
    interval: 1m
    input_series:
      - {series: 'varve_epoch_seconds_count{group="bad"}', values: '7x70'}
      - {series: 'varve_epoch_seconds_count{group="good"}', values: '0+1x70'}
      - {series: 'varve_partial_epochs_total{group="good"}', values: '0+2x70'}
    alert_rule_test:
      - alertname: VarveNoEpoch
        eval_time: 65m
        exp_alerts:
          - exp_labels: {group: bad, severity: warning}
            exp_annotations: {summary: 'bad has completed no epoch lately, so a restore would go far back.'}
  - name: records set aside
    interval: 1m
    input_series:
      - {series: 'varve_records_bad_total{group="bad",node="in"}', values: '0x5 3x5'}
      - {series: 'varve_records_late_total{group="bad",node="in"}', values: '0x10'}
      - {series: 'varve_records_bad_total{group="good",node="in"}', values: '9x10'}
      - {series: 'varve_records_late_total{group="good",node="in"}', values: '0x10'}
    alert_rule_test:
      - alertname: VarveRecordsSetAside
        eval_time: 10m
        exp_alerts:
          - exp_labels: {group: bad, node: in, severity: info}
            exp_annotations: {summary: 'in of bad is setting records aside: see runner tail.'}
