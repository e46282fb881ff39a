# Alerts for streamdrift, whose scrape job must have a name that starts with "streamdrift".
# They need Prometheus 2.42 or later. Each links to its runbook, which Prometheus itself serves when it is started
# with --web.user-assets set to the folder `assets` beside this file. A drift alert also links to its incident on the
# page of `streamdrift serve`, which is at http://localhost:9734 unless the external label `streamdrift_page` says where.
#
# No alert bears an `instance` label, and each outlasts the absence of its series,
# so that neither a restart nor a failover resolves it.

groups:
  - name: streamdrift-drift
    rules:
      # While no copy serves a model, its incidents stand as they were last seen, for up to a day.
      - record: streamdrift:incident_open
        expr: |
          max by (job, model, version, incident, severity, verdict, feature, segment, summary) (
            streamdrift_incident_open
          )
          or (
            (streamdrift:incident_open unless on (job, model) streamdrift_incidents)
            and on (job, model) present_over_time(streamdrift_incidents{severity="page"}[1d])
          )

      # So do their acknowledgements, or a restart would page again.
      - record: streamdrift:incident_acknowledged
        expr: |
          max by (job, incident) (streamdrift_incident_acknowledged)
          or (streamdrift:incident_acknowledged and on (job, incident) streamdrift:incident_open)

      # These two take the incident's own severity, page or ticket. A shadow's is never page.
      - alert: DriftSuspected
        expr: streamdrift:incident_open{verdict="suspected"} unless on (job, incident) streamdrift:incident_acknowledged == 1
        labels:
          summary: ""  # removes the label, as the sentence belongs among the annotations
        annotations:
          summary: "{{ $labels.summary }}"
          runbook_url: "{{ $externalURL }}/user/runbooks.html#driftsuspected"
          incident_url: '{{ or $externalLabels.streamdrift_page "http://localhost:9734" }}/incidents/{{ $labels.incident }}'

      - alert: DriftConfirmed
        expr: streamdrift:incident_open{verdict="confirmed"} unless on (job, incident) streamdrift:incident_acknowledged == 1
        labels:
          summary: ""
        annotations:
          summary: "{{ $labels.summary }}"
          runbook_url: "{{ $externalURL }}/user/runbooks.html#driftconfirmed"
          incident_url: '{{ or $externalLabels.streamdrift_page "http://localhost:9734" }}/incidents/{{ $labels.incident }}'

  - name: streamdrift-process
    rules:
      # Not `up == 0`, since a copy that keeps restarting answers now and then.
      - alert: StreamdriftDown
        expr: group by (job) (up{job=~"streamdrift.*"}) unless on (job) streamdrift_ready == 1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: No copy of {{ $labels.job }} is running and in touch with Kafka, so no model is watched.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamdriftdown"

      # Service discovery forgets a copy that has gone, and then there is no `up` to be zero.
      - alert: StreamdriftMissing
        expr: |
          max by (job) (last_over_time(up{job=~"streamdrift.*"}[1d])) unless on (job) up
          or absent_over_time(up{job=~"streamdrift.*"}[1d])
        for: 5m
        labels:
          severity: page
        annotations:
          summary: Prometheus knows of no copy of {{ or $labels.job "streamdrift" }} to scrape.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamdriftmissing"

      - alert: StreamdriftStuck
        expr: max by (job, stage) (streamdrift_loop_age_seconds) > 300
        for: 1m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: The {{ $labels.stage }} stage of a copy has stood still for {{ $value | humanizeDuration }}.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamdriftstuck"

      - alert: StreamdriftNotReady
        expr: min by (job) (streamdrift_ready) == 0
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: page
        annotations:
          summary: A copy of {{ $labels.job }} cannot use Kafka or the Schema Registry.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamdriftnotready"

      # More is waiting than a quarter of an hour's reading.
      - alert: StreamdriftLagging
        expr: |
          sum by (job) (streamdrift_lag_offsets)
            > 1000 + 900 * sum by (job) (rate(streamdrift_events_read_total[15m]))
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} offsets behind, so its verdicts come late."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamdriftlagging"

      # A gap is mostly found at the start, before the first scrape, and so never shows as an increase.
      - alert: RecordsLost
        expr: |
          max by (job, topic) (
            increase(streamdrift_gap_offsets_total[1h]) > 0
            or (
              max_over_time(streamdrift_gap_offsets_total[1h]) > 0
              unless last_over_time(streamdrift_gap_offsets_total[1d] offset 1h)
            )
          )
        labels:
          severity: ticket
        annotations:
          summary: Records of {{ $labels.topic }} were deleted before they were read.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#recordslost"

      # The monitor may have been away for days, so this looks back as far as Prometheus keeps series by default.
      - alert: SummariesExpiring
        expr: |
          time() - min by (job) (
            max by (job, partition) (last_over_time(streamdrift_summaries_judged_timestamp_seconds[15d]))
          )
            > min by (job) (last_over_time(streamdrift_summaries_retention_seconds[15d])) / 4
        for: 15m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.job }} has judged nothing for {{ $value | humanizeDuration }}, and its summaries will expire."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#summariesexpiring"

      - alert: ModelFailed
        expr: max by (job, model) (streamdrift_model_failed)
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: A fault in streamdrift has set model {{ $labels.model }} aside, so it is not watched.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#modelfailed"

  - name: streamdrift-input
    rules:
      - alert: NoEvents
        expr: min by (job) (streamdrift_ready) == 1 unless on (job) streamdrift_reference_progress_ratio
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.job }} has never had an event that it could use."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#noevents"

      - alert: StreamSilent
        expr: max by (job) (streamdrift_silence_seconds > streamdrift_usual_silence_seconds)
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: The scored topic has yielded nothing usable for {{ $value | humanizeDuration }}.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#streamsilent"

      # With no model, it is the scored topic as a whole.
      - alert: EventTimeStalled
        expr: max by (job, model) (streamdrift_stalled_seconds) > 50 * 60
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Input has been coming for {{ $value | humanizeDuration }} while event time stood still.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#eventtimestalled"

      # The second case is a model whose every window has been too thin.
      - alert: NoVerdicts
        expr: |
          max by (job, model) (
            streamdrift_event_time_timestamp_seconds - streamdrift_last_verdict_timestamp_seconds
              > 1.5 * streamdrift_usual_silence_seconds
            or (streamdrift_last_window_timestamp_seconds unless streamdrift_last_verdict_timestamp_seconds)
          )
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Model {{ $labels.model }} has too few events to be judged.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#noverdicts"

      - alert: EventsRejected
        expr: |
          (sum by (job) (increase(streamdrift_events_rejected_total[1h])) > 10)
            / sum by (job) (increase(streamdrift_events_read_total[1h])) > 0.05
        for: 10m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's events were rejected."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#eventsrejected"

      - alert: EventsLate
        expr: |
          (sum by (job) (increase(streamdrift_events_late_total[1h])) > 10)
            / sum by (job) (increase(streamdrift_events_read_total[1h])) > 0.05
        for: 10m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's events came after their window had closed."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#eventslate"

      # A share of all events would hide one host in fifty and, in the next rule, a small model.
      - alert: ClockAhead
        expr: sum by (job) (increase(streamdrift_events_rejected_total{reason="future"}[1h])) > 10
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value | humanize }} of the last hour's events were dated in the future, and were set aside."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#clockahead"

      - alert: ModelEventsLost
        expr: |
          sum by (job, model) (increase(streamdrift_model_events_lost_total{model!=""}[1h])) > 10
            unless sum by (job, model) (increase(streamdrift_model_events_lost_total[1h]))
              < sum by (job, model) (increase(streamdrift_model_events_total[1h])) / 4
        for: 10m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Over a fifth of the last hour's events of model {{ $labels.model }} were late or rejected.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#modeleventslost"

      - alert: LabelsRejected
        expr: |
          (sum by (job) (increase(streamdrift_labels_rejected_total[1h])) > 10)
            / sum by (job) (increase(streamdrift_labels_read_total[1h])) > 0.05
        for: 10m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's labels were rejected."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#labelsrejected"

      # Eight days, as labels often come in a weekly file.
      - alert: LabelsStopped
        expr: |
          max by (job, model) (
            streamdrift_event_time_timestamp_seconds - streamdrift_last_label_timestamp_seconds
              > 8 * 86400 + streamdrift_usual_silence_seconds
          )
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Model {{ $labels.model }} has had no label for {{ $value | humanizeDuration }}.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#labelsstopped"

      - alert: LabelsNeverCame
        expr: |
          max by (job, model) (
            streamdrift_event_time_timestamp_seconds - streamdrift_labels_awaited_timestamp_seconds > 8 * 86400
          )
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Model {{ $labels.model }} has run for {{ $value | humanizeDuration }} without one label.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#labelsnevercame"

      - alert: PlanStale
        expr: |
          max by (job, model) (
            streamdrift_plan_age_seconds > 2 * streamdrift_plan_period_seconds + streamdrift_usual_silence_seconds
          )
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: The latest retraining plan for model {{ $labels.model }} is {{ $value | humanizeDuration }} old.
          runbook_url: "{{ $externalURL }}/user/runbooks.html#planstale"
