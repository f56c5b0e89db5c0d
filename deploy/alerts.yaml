# Prometheus rules. The thresholds are a start: fit them to your rates and windows.
groups:
  - name: varve
    rules:
      - alert: VarveJobGone
        expr: group by (group) (max_over_time(varve_ready[1d])) unless group by (group) (varve_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No member of {{ $labels.group }} answers. A refusal ends a member: read its last log line.'
      - alert: VarveMemberNotReady
        expr: varve_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is out of the group, or still loading.'
      - alert: VarveKafkaUnreachable
        expr: max by (group) (avg_over_time(varve_kafka_unreachable[2m])) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'A member of {{ $labels.group }} cannot reach Kafka, so its lag is not known.'
      - alert: VarveStalled
        expr: max by (group, partition) (varve_stalled_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: 'Partition {{ $labels.partition }} of {{ $labels.group }} has input or cannot see it, and has committed none for 5 minutes. The dashboard or the log says why.'
      - alert: VarveFallingBehind
        expr: sum by (group) (varve_lag_records) > 100000 and sum by (group) (deriv(varve_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} is {{ $value | humanize }} records behind, and not catching up.'
      - alert: VarveEventTimeStuck
        # A partition that holds nothing counts only if none has moved.
        expr: max by (group, node) (varve_watermark_delay_seconds and varve_watermark_awaited == 1) > 3600 or min by (group, node) (varve_watermark_delay_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Event time at {{ $labels.node }} of {{ $labels.group }} is over an hour old, or has not begun. The dashboard names the partition that holds it back.'
      - alert: VarveRestarting
        expr: max by (group) (increase(varve_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: 'A member of {{ $labels.group }} keeps going back to its last commit.'
      - alert: VarveNoEpoch
        expr: max by (group) (increase(varve_epoch_seconds_count[30m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} has completed no epoch lately, so a restore would go far back.'
      - alert: VarveRecordsSetAside
        expr: sum by (group, node) (increase(varve_records_bad_total[15m]) + increase(varve_records_late_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.node }} of {{ $labels.group }} is setting records aside: see runner tail.'
