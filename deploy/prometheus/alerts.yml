# A failed read takes a cluster's series away, which would start each `for` again. So the rules about nodes and
# accelerators keep the last value for up to 10 minutes, but only while the list that it came from is missing.
groups:
  - name: clustertop
    rules:
      - alert: ClustertopNotScraped
        expr: absent(clustertop_up)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No clustertop server is being scraped, so no other alert here can fire.

      - alert: ClusterSilent
        # The second half is for sites that give their clusters the same name.
        expr: |
          max_over_time(clustertop_up[2d:10m]) unless on (cluster) clustertop_up
            or max_over_time(clustertop_up[2d:10m]) and on (job, instance) up == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Nothing reports on {{ $labels.cluster }} any more, so none of its alerts can fire."

      - alert: ClusterUnreadable
        expr: clustertop_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} cannot be read; clustertop's page and log say why."

      - alert: ClusterReadInPart
        expr: clustertop_partial == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some nodes or jobs of {{ $labels.cluster }} cannot be read, so some figures are missing."

      - alert: ClusterFiguresOld
        expr: time() - clustertop_last_success_timestamp_seconds > 900 and clustertop_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The figures of {{ $labels.cluster }} are over 15 minutes old; check the hub or file that they come from."

      - alert: ClustertopReloadRefused
        expr: clustertop_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: clustertop still runs its old config; its log says what is wrong with the new one.

      - alert: ClustertopHistoryLosesReads
        # The gauge would flicker where only one of several clusters is refused, but the counter keeps growing.
        expr: increase(clustertop_history_lost_reads_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: clustertop cannot store its reads, so its history will have a gap; its log says why.

      - alert: NodeDown
        expr: |
          clustertop_node_state{state="down"}
            or last_over_time(clustertop_node_state{state="down"}[10m]) unless ignoring (node, state) clustertop_nodes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} in {{ $labels.cluster }} is down."

      - alert: NodeDrainedLong
        expr: |
          clustertop_node_state{state="draining"}
            or last_over_time(clustertop_node_state{state="draining"}[10m]) unless ignoring (node, state) clustertop_nodes
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} in {{ $labels.cluster }} has taken no jobs for 12 hours."

      - alert: NodeVanished
        expr: |
          max without (state) (max_over_time(clustertop_node_state[2d:10m]))
            unless on (cluster, node) last_over_time(clustertop_node_state[15m])
            and on (cluster) last_over_time(clustertop_nodes[10m])
            unless on (cluster) max_over_time(clustertop_adds_nodes[2d:10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is no longer listed in {{ $labels.cluster }}."

      - alert: AcceleratorsMissing
        expr: |
          clustertop_node_problem{cause=~"missing|unhealthy"}
            or last_over_time(clustertop_node_problem{cause=~"missing|unhealthy"}[10m])
              unless ignoring (node, cause, state) clustertop_nodes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} in {{ $labels.cluster }} has {{ $labels.cause }} hardware; see `clustertop nodes --problems`."

      - alert: AcceleratorsLost
        # A card that falls off the bus may leave no trace but a lower capacity. One that is cut into pieces is not lost.
        expr: |
          max_over_time((sum by (cluster, node) (max by (cluster, node, class, model) (clustertop_node_accelerators_capacity{class=~"gpu|npu|mlu|tpu"})))[2d:10m])
            - (
              sum by (cluster, node) (max by (cluster, node, class, model) (last_over_time(clustertop_node_accelerators_capacity{class=~"gpu|npu|mlu|tpu"}[10m])))
                or 0 * max by (cluster, node) (last_over_time(clustertop_node_state[10m]))
            ) > 0
            unless on (cluster, node) last_over_time(clustertop_node_accelerators_capacity{class!~"gpu|npu|mlu|tpu"}[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} in {{ $labels.cluster }} has {{ $value }} fewer accelerators than within the last two days."

      - alert: StuckJobHoldsAccelerators
        expr: |
          clustertop_node_problem{cause="stuck"}
            or last_over_time(clustertop_node_problem{cause="stuck"}[10m]) unless ignoring (node, cause, state) clustertop_jobs
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A job that cannot start its program holds accelerators on {{ $labels.node }} in {{ $labels.cluster }}."

      - alert: AcceleratorsUnavailable
        # Whole devices only: the shares of a card that is held whole are unavailable, and that is no fault.
        expr: |
          sum without (state) (last_over_time(clustertop_accelerators{state="unavailable", class=~"gpu|npu|mlu|tpu"}[10m]))
            / last_over_time(clustertop_accelerators_capacity[10m]) > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.class }}/{{ $labels.model }} in {{ $labels.cluster }} is broken, drained or blocked."

      - alert: JobsWaitLong
        expr: time() - clustertop_queue_oldest_pending_timestamp_seconds > 86400
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A job {{ with $labels.queue }}in {{ . }} {{ end }}on {{ $labels.cluster }} was submitted over a day ago and is pending; ask `clustertop why`."
