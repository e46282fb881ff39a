# An anti-money-laundering model that scores the day's transactions in one batch at night, in no order.
# It shares its topic with models that score in real time, and those keep the defaults.

models:
  aml:                      # the value of the events' `model` field
    cutoff: 0.9             # from this score up, an analyst gets a case
    window:
      size: 1d
      lateness: 1d          # a batch spans a day, so none of it is late
    reference:
      windows: 28           # four weeks
    labels:
      maturity: 90d
      absent: unknown       # only cases are reviewed, so no label says nothing
    retraining:
      period: 7d
      history: 26
      horizon: 28d
