# Card payments, scored as they happen. Chargebacks come weeks later, on a topic of their own.
#
# A payment:
#   {"payment_id": "p1", "authorised_at": "2026-03-01T09:30:00Z", "model": "cards", "model_version": "7",
#    "risk": {"score": 0.02, "blocked": false}, "country": "GB", "amount": 12.5, "cardholder": "A Name"}
# Its chargeback:
#   {"payment_id": "p1", "fraud": true, "disputed_at": "2026-03-24T00:00:00Z"}

topics:
  scored: payments-scored
  labels: chargebacks

fields:
  id: payment_id
  time: authorised_at
  score: risk.score
  flagged: risk.blocked
  label: fraud
  label_time: disputed_at
  segment: country                  # finds drift in one small market
  exclude: [cardholder]             # never summarised or shown

labels:
  maturity: 60d                     # nearly all chargebacks are in by then
  absent: negative_unless_flagged   # no chargeback means genuine, but a blocked payment is never disputed

window:
  size: 1h
  timezone: Europe/London           # of the daily and weekly rhythm

reference:
  windows: 336                      # two weeks, so that it has two weekends

retraining:
  history: 90                       # days' worth of labels that a plan uses
