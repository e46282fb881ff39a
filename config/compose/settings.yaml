# For docker-compose.yml.

kafka:
  bootstrap_servers: kafka:19092

metrics:
  listen: 0.0.0.0:9733  # so that Prometheus can reach it from its own container

# The rest fits the demo's payments: only frauds are reported, within four days, and the model is retrained nightly.
labels:
  maturity: 4d
  absent: negative

retraining:
  horizon: 1d
