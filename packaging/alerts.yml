# Prometheus alerting rules for a scrape job named jpmq. Fit the thresholds to your traffic.
groups:
  - name: jpmq
    rules:
      - alert: JPMQDown
        expr: up{job="jpmq"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: JPMQStoreFull
        expr: jpmq_store_full == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has no room, and rejects sends."}
      - alert: JPMQDamagedMessages
        expr: jpmq_queue_damaged > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.queue }} holds messages that cannot be read."}
      - alert: JPMQQueueStuck
        expr: jpmq_queue_waiting{queue!~".*[.]dead"} > 0 and increase(jpmq_queue_acknowledged_total[5m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Messages wait in {{ $labels.queue }}, and none is consumed."}
      - alert: JPMQOldMessages
        expr: jpmq_queue_oldest_age_seconds{queue!~".*[.]dead"} > 3600 and jpmq_queue_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A message has been in {{ $labels.queue }} for over an hour."}
      - alert: JPMQDeadLetters
        expr: increase(jpmq_queue_dead_lettered_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Messages have died in {{ $labels.queue }}."}
      - alert: JPMQRejectedSends
        expr: increase(jpmq_queue_rejected_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} has refused sends."}
      - alert: JPMQSlowCommits
        expr: histogram_quantile(0.99, rate(jpmq_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} is slow."}
      - alert: JPMQViewMemory
        expr: jpmq_view_memory_bytes > 0.8 * 2 ^ 31 # the default of --max-view-memory
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is close to refusing new SPs and OFs."}
  # Scrape every node. A single broker has none of these metrics.
  - name: jpmq-cluster
    rules:
      - alert: JPMQNoLeader
        expr: jpmq_cluster_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has no leader, and refuses its clients."}
      - alert: JPMQMemberUnreachable
        expr: jpmq_cluster_member_reachable == 0 and on (job, instance) jpmq_cluster_is_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The leader {{ $labels.instance }} cannot reach node {{ $labels.member }}."}
      - alert: JPMQMemberLags
        expr: jpmq_cluster_member_lag_entries > 1000 and on (job, instance) jpmq_cluster_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.member }} is {{ $value }} entries behind its leader."}
      - alert: JPMQFrequentElections
        expr: changes(jpmq_cluster_term[15m]) > 5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has seen more than five elections in 15 minutes."}
