# For `promtool test rules`.
# Most tests ask which alerts are firing, so that one too many fails as surely as one too few.

rule_files: [../../config/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: an incident alerts at its own severity, in its own words, until it is resolved
    interval: 1m
    input_series:
      - &up {series: 'up{job="streamdrift", instance="a"}', values: 1x1500}
      - &ready {series: 'streamdrift_ready{job="streamdrift", instance="a", stage="judge"}', values: 1x1500}
      - &model {series: 'streamdrift_reference_progress_ratio{job="streamdrift", instance="a", model="cards"}', values: 1x1500}
      - series: streamdrift_incidents{job="streamdrift", instance="a", model="cards", severity="page"}
        values: 0x9 1x9 0x9
      - series: streamdrift_incident_open{job="streamdrift", instance="a", model="cards", version="7", incident="i", severity="info", verdict="virtual", feature="amount", summary="Harmless."}
        values: 1x4 stale
      - series: streamdrift_incident_open{job="streamdrift", instance="a", model="cards", version="7", incident="i", severity="ticket", verdict="suspected", feature="amount", summary="Scores fell."}
        values: _x5 1x4 stale
      - series: streamdrift_incident_open{job="streamdrift", instance="a", model="cards", version="7", incident="i", severity="page", verdict="confirmed", feature="amount", summary="It got worse."}
        values: _x10 1x9 stale
    alert_rule_test:
      - eval_time: 5m
        alertname: DriftSuspected
        exp_alerts:
          - exp_labels: {job: streamdrift, model: cards, version: "7", incident: i, severity: ticket, verdict: suspected, feature: amount}
            exp_annotations: {summary: Scores fell., runbook_url: "/user/runbooks.html#driftsuspected", incident_url: "http://localhost:9734/incidents/i"}
      - eval_time: 10m
        alertname: DriftConfirmed
        exp_alerts:
          - exp_labels: {job: streamdrift, model: cards, version: "7", incident: i, severity: page, verdict: confirmed, feature: amount}
            exp_annotations: {summary: It got worse., runbook_url: "/user/runbooks.html#driftconfirmed", incident_url: "http://localhost:9734/incidents/i"}
    promql_expr_test:
      - {eval_time: 4m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 10m, expr: *firing, exp_samples: [{labels: '{alertname="DriftConfirmed"}', value: 1}]}
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: an incident outlasts a failover, an overlap of two copies and an outage of three hours
    interval: 1m
    input_series:
      - {series: 'streamdrift_incidents{job="streamdrift", instance="a", model="cards", severity="page"}', values: 1x9 stale _x9 1x9 stale _x179 1x9 0x9}
      - {series: 'streamdrift_incidents{job="streamdrift", instance="b", model="cards", severity="page"}', values: _x12 1x12 stale}
      - series: streamdrift_incident_open{job="streamdrift", instance="a", model="cards", incident="i", severity="page", verdict="suspected"}
        values: 1x9 stale _x9 1x9 stale _x179 1x9 stale
      - series: streamdrift_incident_open{job="streamdrift", instance="b", model="cards", incident="i", severity="page", verdict="suspected"}
        values: _x12 1x12 stale
    promql_expr_test:
      - eval_time: 230m  # it fired from minute 0 to minute 219, as one alert
        expr: count_over_time(ALERTS{alertname="DriftSuspected"}[1d])
        exp_samples:
          - labels: '{alertname="DriftSuspected", alertstate="firing", job="streamdrift", model="cards", incident="i", severity="page", verdict="suspected"}'
            value: 220

  - name: an acknowledged incident is quiet, through a restart too, until it gets worse
    interval: 1m
    external_labels: {streamdrift_page: "https://drift.example.com"}
    input_series:
      - {series: 'streamdrift_incidents{job="streamdrift", instance="a", model="cards", severity="page"}', values: 1x9 stale _x9 1x19}
      - series: streamdrift_incident_open{job="streamdrift", instance="a", model="cards", incident="i", severity="page", verdict="suspected", summary="Act."}
        values: 1x9 stale _x9 1x19
      - {series: 'streamdrift_incident_acknowledged{job="streamdrift", instance="a", model="cards", incident="i"}', values: 0x4 1x4 stale _x9 1x9 0x9}
    promql_expr_test:
      - {eval_time: 29m, expr: 'sum(count_over_time(ALERTS{alertname="DriftSuspected"}[1d]))', exp_samples: [{value: 5}]}
    alert_rule_test:
      - eval_time: 30m
        alertname: DriftSuspected
        exp_alerts:
          - exp_labels: {job: streamdrift, model: cards, incident: i, severity: page, verdict: suspected}
            exp_annotations: {summary: Act., runbook_url: "/user/runbooks.html#driftsuspected", incident_url: "https://drift.example.com/incidents/i"}

  - name: the incident of a model that no copy serves is let go after a day
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_incidents{job="streamdrift", instance="a", model="old", severity="page"}', values: 1 stale}
      - {series: 'streamdrift_incident_open{job="streamdrift", instance="a", model="old", severity="page", verdict="suspected"}', values: 1 stale}
    promql_expr_test:
      - {eval_time: 23h, expr: *firing, exp_samples: [{labels: '{alertname="DriftSuspected"}', value: 1}]}
      - {eval_time: 24h5m, expr: *firing, exp_samples: []}

  - name: a restart is no outage, nor is the loss of one copy of two, but a copy that keeps restarting is
    interval: 1m
    input_series:
      - {series: 'up{job="streamdrift", instance="a"}', values: 1x4 0x2 1x11 0 1 0 1 0 1 0 1 0 1}
      - series: streamdrift_ready{job="streamdrift", instance="a", stage="judge"}
        values: 1x4 stale _x2 1x11 stale 0 stale 0 stale 0 stale 0 stale 0
      - {series: 'up{job="streamdrift", instance="b"}', values: 0x30}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 24m, expr: &ever 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[30d]))', exp_samples: []}
      - {eval_time: 29m, expr: *firing, exp_samples: [{labels: '{alertname="StreamdriftDown"}', value: 1}]}

  - name: a job that loses its last target is missed
    interval: 1m
    input_series:
      - {series: 'up{job="streamdrift-aml", instance="b"}', values: 1x2 stale}
      - *up
      - *ready
    alert_rule_test:
      - eval_time: 10m
        alertname: StreamdriftMissing
        exp_alerts:
          - exp_labels: {job: streamdrift-aml, severity: page}
            exp_annotations:
              summary: Prometheus knows of no copy of streamdrift-aml to scrape.
              runbook_url: /user/runbooks.html#streamdriftmissing

  - name: so is a job that was never set up
    interval: 1m
    input_series: [{series: 'up{job="other"}', values: 1x10}]
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: [{labels: '{alertname="StreamdriftMissing"}', value: 1}]}

  - name: one stage is stuck, and then another is cut off
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_loop_age_seconds{job="streamdrift", instance="a", stage="judge"}', values: 0+60x9 0x60}
      - {series: 'streamdrift_ready{job="streamdrift", instance="a", stage="summarise"}', values: 1x29 0x30}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 8m, expr: *firing, exp_samples: [{labels: '{alertname="StreamdriftStuck"}', value: 1}]}
      - {eval_time: 39m, expr: *firing, exp_samples: []}
      - {eval_time: 41m, expr: *firing, exp_samples: [{labels: '{alertname="StreamdriftNotReady"}', value: 1}]}

  - name: a large batch that is read in 40 minutes is not lag, but falling behind is
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_events_read_total{job="streamdrift", instance="a"}', values: 0x19 0+1000000x40 40000000x38 40000000+1000000x100}
      - {series: 'streamdrift_lag_offsets{job="streamdrift", instance="a", topic="t", partition="0"}', values: 2x19 40000000-1000000x40 2x38 0+500000x100}
    promql_expr_test:
      - {eval_time: 150m, expr: *ever, exp_samples: []}
      - {eval_time: 170m, expr: *firing, exp_samples: [{labels: '{alertname="StreamdriftLagging"}', value: 1}]}

  - name: a gap is told for an hour, whether it was found before the first scrape or after
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_gap_offsets_total{job="streamdrift", instance="a", topic="t"}', values: 500x99 600x99}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: [{labels: '{alertname="RecordsLost"}', value: 1}]}
      - {eval_time: 90m, expr: *firing, exp_samples: []}
      - {eval_time: 101m, expr: *firing, exp_samples: [{labels: '{alertname="RecordsLost"}', value: 1}]}
      - {eval_time: 170m, expr: *firing, exp_samples: []}

  - name: a monitor on an empty topic
    interval: 1m
    input_series: [*up, *ready]
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - {eval_time: 61m, expr: *firing, exp_samples: [{labels: '{alertname="NoEvents"}', value: 1}]}

  - name: a steady stream that stops is an outage, and stays one through a failover
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_silence_seconds{job="streamdrift", instance="a", model="cards"}', values: 0+60x149 stale}
      - {series: 'streamdrift_usual_silence_seconds{job="streamdrift", instance="a", model="cards"}', values: 7320x149 stale}
      - {series: 'streamdrift_silence_seconds{job="streamdrift", instance="b", model="cards"}', values: _x160 9600+60x40}
      - {series: 'streamdrift_usual_silence_seconds{job="streamdrift", instance="b", model="cards"}', values: _x160 7320x40}
    promql_expr_test:
      - eval_time: 200m  # from minute 123 on
        expr: count_over_time(ALERTS{alertstate="firing"}[1d])
        exp_samples: [{labels: '{alertname="StreamSilent", alertstate="firing", job="streamdrift", severity="ticket"}', value: 78}]

  - name: a nightly batch, as config/aml-nightly.yaml has it, alerts to nothing though it comes six hours late
    interval: 5m
    input_series:
      - *up
      - *ready
      - {series: 'streamdrift_reference_progress_ratio{job="streamdrift", instance="a", model="aml"}', values: 1x400}
      - {series: 'streamdrift_silence_seconds{job="streamdrift", instance="a", model="aml"}', values: 0+300x359 0+300x40}
      - {series: 'streamdrift_usual_silence_seconds{job="streamdrift", instance="a", model="aml"}', values: 259260x400}
      - {series: 'streamdrift_event_time_timestamp_seconds{job="streamdrift", instance="a", model="aml"}', values: 172800+300x400}
      - {series: 'streamdrift_last_window_timestamp_seconds{job="streamdrift", instance="a", model="aml"}', values: 86400x287 172800x112}
      - {series: 'streamdrift_last_verdict_timestamp_seconds{job="streamdrift", instance="a", model="aml"}', values: 86400x287 172800x112}
      - {series: 'streamdrift_plan_age_seconds{job="streamdrift", instance="a", model="aml"}', values: 604800+300x287 86400+300x112}
      - {series: 'streamdrift_plan_period_seconds{job="streamdrift", instance="a", model="aml"}', values: 604800x400}
      - {series: 'streamdrift_events_read_total{job="streamdrift", instance="a"}', values: 0x359 5000000x40}
      - {series: 'streamdrift_lag_offsets{job="streamdrift", instance="a", topic="t", partition="0"}', values: 0x358 5000000 0x40}
    promql_expr_test:
      - {eval_time: 33h, expr: *ever, exp_samples: []}

  - name: one thin window is let pass, but not hours of them, nor a model that has had nothing else
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - &usual {series: 'streamdrift_usual_silence_seconds{job="streamdrift", instance="a", model="cards"}', values: 7320x300}
      - {series: 'streamdrift_event_time_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0+60x300}
      - {series: 'streamdrift_last_verdict_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0x300}
      - {series: 'streamdrift_last_window_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0x300}
      - {series: 'streamdrift_last_window_timestamp_seconds{job="streamdrift", instance="a", model="rare"}', values: _x240 0x60}
    promql_expr_test:
      - {eval_time: 3h, expr: *ever, exp_samples: []}
      - {eval_time: 4h, expr: *firing, exp_samples: [{labels: '{alertname="NoVerdicts"}', value: 1}]}
      - {eval_time: 5h, expr: *firing, exp_samples: [{labels: '{alertname="NoVerdicts"}', value: 2}]}

  - name: a few bad records are let pass, but not a large share, and a restart changes nothing
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_events_read_total{job="streamdrift", instance="a"}', values: 0+1000x119 stale _x4 0+1000x30}
      - {series: 'streamdrift_events_rejected_total{job="streamdrift", instance="a", reason="no_score"}', values: 0+10x59 600+500x59 stale _x4 0+500x30}
      - {series: 'streamdrift_events_late_total{job="streamdrift", instance="a"}', values: 0+10x59 600+500x59 stale _x4 0+500x30}
      - {series: 'streamdrift_labels_read_total{job="streamdrift", instance="a"}', values: 0 2x58 2+10x59 stale _x4 0+10x30}
      - {series: 'streamdrift_labels_rejected_total{job="streamdrift", instance="a", reason="no_label"}', values: 0 1x58 1+10x59 stale _x4 0+10x30}
    promql_expr_test:
      - {eval_time: 60m, expr: *ever, exp_samples: []}
      - eval_time: 150m  # each has fired in every one of the last 60 minutes
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[59m30s]))
        exp_samples:
          - {labels: '{alertname="EventsRejected"}', value: 60}
          - {labels: '{alertname="EventsLate"}', value: 60}
          - {labels: '{alertname="LabelsRejected"}', value: 60}

  - name: weekly labels and a plan that is a period late are let pass, but no more
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - *usual
      - {series: 'streamdrift_event_time_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 604800x29 777600x30}
      - {series: 'streamdrift_last_label_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0x60}
      - {series: 'streamdrift_plan_age_seconds{job="streamdrift", instance="a", model="cards"}', values: 172800x29 259200x30}
      - {series: 'streamdrift_plan_period_seconds{job="streamdrift", instance="a", model="cards"}', values: 86400x60}
    promql_expr_test:
      - {eval_time: 30m, expr: *ever, exp_samples: []}
      - eval_time: 50m
        expr: *firing
        exp_samples: [{labels: '{alertname="LabelsStopped"}', value: 1}, {labels: '{alertname="PlanStale"}', value: 1}]

  - name: input that closes no window alerts within the hour, and a batch that waits for a moment does not
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_stalled_seconds{job="streamdrift", instance="a", model="cards"}', values: 0+60x100}
      - {series: 'streamdrift_stalled_seconds{job="streamdrift", instance="a", model="hourly"}', values: 0x57 3600x2 0x40}
    promql_expr_test:
      - {eval_time: 50m, expr: *firing, exp_samples: []}
      - {eval_time: 59m, expr: *firing, exp_samples: [{labels: '{alertname="EventTimeStalled"}', value: 1}]}
      - {eval_time: 70m, expr: *firing, exp_samples: [{labels: '{alertname="EventTimeStalled"}', value: 1}]}

  - name: one fast host in a hundred, a small model that loses everything, and a model that is set aside
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_events_read_total{job="streamdrift", instance="a"}', values: 0+1000x60}
      - {series: 'streamdrift_events_rejected_total{job="streamdrift", instance="a", reason="future"}', values: 0+10x60}
      - {series: 'streamdrift_model_events_total{job="streamdrift", instance="a", model="cards"}', values: 0+985x60}
      - {series: 'streamdrift_model_events_lost_total{job="streamdrift", instance="a", model="cards", reason="future"}', values: 0+10x60}
      - {series: 'streamdrift_model_events_lost_total{job="streamdrift", instance="a", model="loans", reason="late"}', values: 0+5x60}
      - {series: 'streamdrift_model_failed{job="streamdrift", instance="a", model="wallets"}', values: 1x60}
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="ClockAhead"}', value: 1}
          - {labels: '{alertname="ModelEventsLost", model="loans"}', value: 1}
          - {labels: '{alertname="ModelFailed", model="wallets"}', value: 1}

  - name: labels that never began
    interval: 1m
    input_series:
      - *up
      - *ready
      - *model
      - {series: 'streamdrift_event_time_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0+8640x120}
      - {series: 'streamdrift_labels_awaited_timestamp_seconds{job="streamdrift", instance="a", model="cards"}', values: 0x120}
    promql_expr_test:
      - {eval_time: 80m, expr: *firing, exp_samples: []}
      - {eval_time: 100m, expr: *firing, exp_samples: [{labels: '{alertname="LabelsNeverCame"}', value: 1}]}

  - name: summaries are about to expire long after the last copy has gone
    interval: 1m
    input_series:
      - {series: 'streamdrift_summaries_judged_timestamp_seconds{job="streamdrift", instance="a", partition="0"}', values: 0+60x10 stale}
      - {series: 'streamdrift_summaries_retention_seconds{job="streamdrift", instance="a"}', values: 86400x10 stale}
    promql_expr_test:
      - {eval_time: 6h, expr: &expiring 'count(ALERTS{alertname="SummariesExpiring", alertstate="firing"})', exp_samples: []}
      - {eval_time: 7h, expr: *expiring, exp_samples: [{labels: '{}', value: 1}]}
