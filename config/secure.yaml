# A cluster behind TLS and SASL/SCRAM. The passwords come from the environment, and no log or error shows them.

kafka:
  bootstrap_servers: ${KAFKA_SERVERS:-kafka.example.com:9093}
  client:                                 # as kafka-python names them; docs/operations.md lists the rest
    security_protocol: SASL_SSL
    sasl_mechanism: SCRAM-SHA-512
    sasl_plain_username: streamdrift
    sasl_plain_password: ${KAFKA_PASSWORD}
    ssl_cafile: ${KAFKA_CA_FILE:-}        # if empty, the system's authorities are trusted

# For Avro events:
# registry:
#   url: https://registry.example.com:8081
#   username: streamdrift
#   password: ${REGISTRY_PASSWORD}
