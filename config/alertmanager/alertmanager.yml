# Sends pages and tickets their separate ways. Until a receiver has an address, its alerts show only in the web page.

receivers:
  - name: pager
    # webhook_configs: [{url: "https://hooks.example.com/pager"}]
  - name: tickets
    # webhook_configs: [{url: "https://hooks.example.com/tickets"}]

route:
  receiver: tickets
  group_by: [job, alertname, model]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 24h
  routes:
    - matchers: [alertname = DriftSuspected]
      mute_time_intervals: [known-days]
      routes:
        - matchers: [severity = page]
          receiver: pager
          mute_time_intervals: [known-days]
    - matchers: [severity = page]
      receiver: pager

# Days on which a suspicion is expected. docs/runbooks.md has examples, such as payday.
time_intervals:
  - name: known-days
    time_intervals: []

# Tell of the cause, and not of all that follows from it. Drift is never held back.
inhibit_rules:
  - source_matchers: [alertname = StreamdriftDown]
    target_matchers: [alertname = StreamdriftNotReady]
    equal: [job]
  - source_matchers: [alertname =~ "Streamdrift(Down|Missing|Stuck|NotReady)"]
    target_matchers: [severity = ticket, alertname !~ "Drift.*"]
    equal: [job]
  - source_matchers: [alertname = StreamSilent]
    target_matchers: [alertname =~ "NoVerdicts|LabelsStopped|LabelsNeverCame|PlanStale"]
    equal: [job]
  - source_matchers: [alertname = NoVerdicts]
    target_matchers: [alertname =~ "LabelsStopped|LabelsNeverCame|PlanStale"]
    equal: [job, model]
  - source_matchers: [alertname =~ "EventsRejected|EventsLate"]
    target_matchers: [alertname = ModelEventsLost]
    equal: [job]
