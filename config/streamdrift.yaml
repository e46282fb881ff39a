# Every setting, at its default. Copy only those that you change; docs/settings.md explains each.
# ${VAR} and ${VAR:-default} work in any value. Durations are written as 90s, 15m, 1h or 7d.

kafka:
  bootstrap_servers: localhost:9092
  group: streamdrift            # also the prefix of the internal topics
  client: {}                    # TLS and SASL options: see secure.yaml
  partitions: 4                 # of the internal topics; fixed at first start
  commit_interval: 2s

registry:                       # only for Avro and Protobuf in Confluent framing
  url: null
  username: null
  password: null
  ca_file: null

topics:
  scored: scored-events
  labels: null                  # labels that come later
  drift: drift-events
  plans: retraining-plans
  rejected: rejected-events

task: binary                    # or multiclass, or regression

fields:                         # dotted paths reach into nested events
  score: score                  # the only field that an event must have
  classes: []                   # under multiclass, their names, in the order of a list of probabilities
  time: ts                      # else the Kafka record's timestamp
  time_format: null             # such as "%d/%m/%Y %H:%M"
  id: id
  label: label
  label_id: null                # the event's id in a label record, if not named as in the event
  label_time: label_ts          # when the label became known
  label_time_format: null       # if not time_format
  flagged: flagged              # whether the business acted on the score
  model: model
  version: model_version
  segment: null                 # one field, or a list of them
  entity: null
  amount: null
  features: auto                # the `features` object, else the other fields; or a list
  categorical: []               # features whose numbers are codes
  show_values: []               # features with many values that outputs may spell out
  exclude: []

values:
  score_range: [0, 1]           # safest, then riskiest: [0, 999], [850, 300]; or any, for logits
  positive: null                # such as [fraud, SAR_FILED]; by default 1, true and yes
  negative: null                # such as [legit]; by default 0, false and no
  flagged: null                 # decisions that count as acting, such as [DECLINE]

cutoff: auto                    # from `flagged` where events have it, else from the reference
shadow: []                      # versions that decide nothing, and never page

labels:
  maturity: 30d
  absent: unknown               # or negative, or negative_unless_flagged
  budget: 50000000              # events that wait for a label, at 16 bytes each

window:
  size: 1h                      # a duration, or a number of events
  lateness: 1m
  idle: 90m
  min_events: 30
  timezone: UTC

reference:
  windows: 168
  since: null                   # start the reference here: how a new normal is accepted
  file: null                    # or take it from a file of scored events
  folds: 10

alerts:
  rule: calibrated              # or classic
  false_alarm_rate: 0.001       # under calibrated
  min_effect: 0.12              # under calibrated
  limits: {}
  examples: 0                   # event ids in a drift event
  margin: 0.5
  deviations: 1.0               # under classic: mean + N SD ...
  exceeded: 3                   # ... in so many ...
  of_last: 5                    # ... of the last so many windows

retraining:
  period: 1d                    # null turns the job off
  history: 30
  horizon: 7d
  file: null                    # labelled history to start from

metrics:
  listen: 127.0.0.1:9733

models: {}                      # what differs by model: see aml-nightly.yaml
