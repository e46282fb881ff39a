"""What a record may be wrapped in or written as: Avro, Protobuf, and the envelopes of Kafka Connect and Debezium."""
