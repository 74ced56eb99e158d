# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'clustertop_up{cluster="lab"}', values: '1x10 stale'}
    alert_rule_test:
      - {eval_time: 10m, alertname: ClustertopNotScraped, exp_alerts: []}
      - eval_time: 20m
        alertname: ClustertopNotScraped
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No clustertop server is being scraped, so no other alert here can fire."

  - interval: 1m
    input_series:
      - {series: 'clustertop_up{cluster="lab"}', values: '1x5 0x20'}
      - {series: 'clustertop_up{cluster="hpc"}', values: '1x25'}
    alert_rule_test:
      - {eval_time: 9m, alertname: ClusterUnreadable, exp_alerts: []}
      - eval_time: 12m
        alertname: ClusterUnreadable
        exp_alerts:
          - exp_labels: {severity: critical, cluster: lab}
            exp_annotations:
              summary: "lab cannot be read; clustertop's page and log say why."

  - interval: 1m
    input_series:
      - {series: 'clustertop_partial{cluster="lab"}', values: '1x40'}
      - {series: 'clustertop_partial{cluster="hpc"}', values: '0x40'}
    alert_rule_test:
      - {eval_time: 25m, alertname: ClusterReadInPart, exp_alerts: []}
      - eval_time: 35m
        alertname: ClusterReadInPart
        exp_alerts:
          - exp_labels: {severity: warning, cluster: lab}
            exp_annotations:
              summary: "Some nodes or jobs of lab cannot be read, so some figures are missing."

  - interval: 1m
    input_series:
      - {series: 'clustertop_last_success_timestamp_seconds{cluster="frozen"}', values: '0x30'}
      - {series: 'clustertop_up{cluster="frozen"}', values: '1x30'}
      - {series: 'clustertop_last_success_timestamp_seconds{cluster="fresh"}', values: '0+60x30'}
      - {series: 'clustertop_up{cluster="fresh"}', values: '1x30'}
      - {series: 'clustertop_last_success_timestamp_seconds{cluster="down"}', values: '0x30'}
      - {series: 'clustertop_up{cluster="down"}', values: '0x30'}
    alert_rule_test:
      - {eval_time: 15m, alertname: ClusterFiguresOld, exp_alerts: []}
      - eval_time: 25m
        alertname: ClusterFiguresOld
        exp_alerts:
          - exp_labels: {severity: warning, cluster: frozen}
            exp_annotations:
              summary: "The figures of frozen are over 15 minutes old; check the hub or file that they come from."

  - interval: 1m
    input_series:
      - {series: 'clustertop_config_last_reload_successful', values: '1x5 0x20'}
    alert_rule_test:
      - {eval_time: 8m, alertname: ClustertopReloadRefused, exp_alerts: []}
      - eval_time: 15m
        alertname: ClustertopReloadRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "clustertop still runs its old config; its log says what is wrong with the new one."

  - interval: 1m
    input_series:
      - {series: 'clustertop_node_state{cluster="lab", node="g1", state="down"}', values: '1x20'}
      - {series: 'clustertop_node_state{cluster="lab", node="g2", state="draining"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: NodeDown, exp_alerts: []}
      - eval_time: 20m
        alertname: NodeDown
        exp_alerts:
          - exp_labels: {severity: warning, cluster: lab, node: g1, state: down}
            exp_annotations:
              summary: "g1 in lab is down."

  - interval: 1m
    input_series:
      - {series: 'clustertop_accelerators{cluster="lab", class="gpu", model="a100", state="unavailable"}', values: '4x70'}
      - {series: 'clustertop_accelerators_capacity{cluster="lab", class="gpu", model="a100"}', values: '16x70'}
      - {series: 'clustertop_accelerators{cluster="lab", class="gpu", model="t4", state="unavailable"}', values: '1x70'}
      - {series: 'clustertop_accelerators_capacity{cluster="lab", class="gpu", model="t4"}', values: '16x70'}
      - {series: 'clustertop_accelerators{cluster="lab", class="gpu-shared", model="t4", state="unavailable"}', values: '8x70'}
      - {series: 'clustertop_accelerators_capacity{cluster="lab", class="gpu-shared", model="t4"}', values: '16x70'}
    alert_rule_test:
      - {eval_time: 50m, alertname: AcceleratorsUnavailable, exp_alerts: []}
      - eval_time: 65m
        alertname: AcceleratorsUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, cluster: lab, class: gpu, model: a100}
            exp_annotations:
              summary: "25% of gpu/a100 in lab is broken, drained or blocked."

  - interval: 1m
    input_series:
      - {series: 'clustertop_queue_oldest_pending_timestamp_seconds{cluster="lab", queue="gpu"}', values: '-86000x30'}
      - {series: 'clustertop_queue_oldest_pending_timestamp_seconds{cluster="lab", queue="cpu"}', values: '0x30'}
      - {series: 'clustertop_queue_oldest_pending_timestamp_seconds{cluster="nameless"}', values: '-86000x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: JobsWaitLong, exp_alerts: []}
      - eval_time: 30m
        alertname: JobsWaitLong
        exp_alerts:
          - exp_labels: {severity: info, cluster: nameless}
            exp_annotations:
              summary: "A job on nameless was submitted over a day ago and is pending; ask `clustertop why`."
          - exp_labels: {severity: info, cluster: lab, queue: gpu}
            exp_annotations:
              summary: "A job in gpu on lab was submitted over a day ago and is pending; ask `clustertop why`."

  - interval: 1m
    input_series:
      - {series: 'clustertop_history_lost_reads_total{instance="full"}', values: '0+1x30'}
      - {series: 'clustertop_history_lost_reads_total{instance="mended"}', values: '0 1 2x28'}
    alert_rule_test:
      - {eval_time: 10m, alertname: ClustertopHistoryLosesReads, exp_alerts: []}
      - eval_time: 20m
        alertname: ClustertopHistoryLosesReads
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: "clustertop cannot store its reads, so its history will have a gap; its log says why."
