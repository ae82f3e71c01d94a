rule_files:
  - alerts.yml

tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - series: 'up{job="rarcane", instance="box:40110"}'
        values: 1 0 1 0 0 0 1
      - series: 'up{job="other", instance="box:9100"}'
        values: 0x6
    alert_rule_test:
      - {alertname: RarcaneDown, eval_time: 1m}
      - {alertname: RarcaneDown, eval_time: 4m}
      - alertname: RarcaneDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: critical}
            exp_annotations:
              summary: "rarcane at box:40110 cannot be scraped"
              description: "It is down, or it refuses Prometheus's token. Run: rarcane doctor"
      - {alertname: RarcaneDown, eval_time: 6m}

  - name: Arcane stops and comes back
    interval: 1m
    input_series:
      - series: 'rarcane_arcane_up{job="rarcane", instance="box:40110"}'
        values: 1 0 1 0 0 0 1
    alert_rule_test:
      - {alertname: ArcaneDown, eval_time: 1m}
      - {alertname: ArcaneDown, eval_time: 4m}
      - alertname: ArcaneDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: critical}
            exp_annotations:
              summary: "rarcane at box:40110 cannot reach Arcane"
              description: "Calls fail until it can. Start Arcane, or run: rarcane doctor"
      - {alertname: ArcaneDown, eval_time: 6m}

  - name: one refusal of the key is enough
    interval: 1m
    input_series:
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="unauthorized"}'
        values: 0 0 0 1x40
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="not_found"}'
        values: 0+1x40
    alert_rule_test:
      - {alertname: ArcaneRefusesKey, eval_time: 2m}
      - alertname: ArcaneRefusesKey
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: warning, code: unauthorized}
            exp_annotations:
              summary: "Arcane refused the key of rarcane at box:40110"
              description: "It has expired, was revoked, or lacks a permission. Run: rarcane doctor"
      - {alertname: ArcaneRefusesKey, eval_time: 20m}

  - name: one write without a verdict is enough
    interval: 1m
    input_series:
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="outcome_unknown"}'
        values: 0 0 0 1x40
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="not_found"}'
        values: 0+1x40
    alert_rule_test:
      - {alertname: RarcaneWriteOutcomeUnknown, eval_time: 2m}
      - alertname: RarcaneWriteOutcomeUnknown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: warning, code: outcome_unknown}
            exp_annotations:
              summary: "A write by rarcane at box:40110 got no verdict"
              description: "It may be half done, and is never retried. Find its target with: rarcane audit"
      - {alertname: RarcaneWriteOutcomeUnknown, eval_time: 40m}

  - name: one internal error is enough
    interval: 1m
    input_series:
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="internal_error"}'
        values: 0 0 0 1x40
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="not_found"}'
        values: 0+1x40
    alert_rule_test:
      - {alertname: RarcaneInternalError, eval_time: 2m}
      - alertname: RarcaneInternalError
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: warning, code: internal_error}
            exp_annotations:
              summary: "rarcane at box:40110 failed inside"
              description: "Its disk may be full, or this is a bug. The log has the cause."
      - {alertname: RarcaneInternalError, eval_time: 40m}

  - name: failing calls, until Arcane is down altogether
    interval: 1m
    input_series:
      - series: 'rarcane_call_failures_total{job="rarcane", instance="box:40110", code="upstream_error"}'
        values: 0+1x20 25+5x50
      - series: 'rarcane_calls_total{job="rarcane", instance="box:40110", operation="container.list", outcome="ok"}'
        values: 0+9x20 185+5x50
      - series: 'rarcane_calls_total{job="rarcane", instance="box:40110", operation="container.list", outcome="upstream_error"}'
        values: 0+1x20 25+5x50
      - series: 'rarcane_arcane_up{job="rarcane", instance="box:40110"}'
        values: 1x50 0x20
    alert_rule_test:
      - {alertname: RarcaneCallsFailing, eval_time: 20m}
      - {alertname: RarcaneCallsFailing, eval_time: 30m}
      - alertname: RarcaneCallsFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: warning}
            exp_annotations:
              summary: "Arcane fails over a quarter of the calls from box:40110"
              description: "Arcane itself answers, so one of its environments may be offline. Run: rarcane environment list"
      - {alertname: RarcaneCallsFailing, eval_time: 55m}

  - name: a trickle of refusals is normal
    interval: 1m
    input_series:
      - series: 'rarcane_guard_refusals_total{job="rarcane", instance="box:40110", reason="token"}'
        values: 0+1x15 100x20
    alert_rule_test:
      - {alertname: RarcaneRefusingRequests, eval_time: 15m}
      - alertname: RarcaneRefusingRequests
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: rarcane, instance: "box:40110", severity: warning}
            exp_annotations:
              summary: "rarcane at box:40110 is turning many requests away"
              description: "A client is set up wrongly, or someone is probing. The log names the peer and the setting."
      - {alertname: RarcaneRefusingRequests, eval_time: 30m}
