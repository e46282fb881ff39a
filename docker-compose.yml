# A demonstration on one machine, with no logins. docs/deploying.md says what to look at.

x-streamdrift: &streamdrift
  build: .
  volumes: ["./config/compose:/etc/streamdrift:ro"]
  depends_on:
    kafka: {condition: service_healthy}

x-often: &often {interval: 5s, timeout: 5s, retries: 24}

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck: {<<: *often, test: [CMD, nc, -z, 127.0.0.1, "9092"]}

  streamdrift:
    <<: *streamdrift
    command: [run, --config, /etc/streamdrift/settings.yaml]
    ports: ["127.0.0.1:9733:9733"]
    restart: on-failure
    stop_grace_period: 30s

  # The page that alerts link to.
  page:
    <<: *streamdrift
    command: [serve, --listen, "0.0.0.0:9734", --config, /etc/streamdrift/settings.yaml]
    ports: ["127.0.0.1:9734:9734"]
    restart: on-failure
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9734/-/healthy')"]

  # Sends the demo's five weeks of payments, a day of them a second, and exits.
  feed:
    <<: *streamdrift
    entrypoint: [sh, -c]
    command:
      - streamdrift demo --out demo &&
        streamdrift publish demo/events.parquet --speed 86400 --config /etc/streamdrift/settings.yaml
    healthcheck: {disable: true}

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=data
      - --web.external-url=http://localhost:9090
      - --web.user-assets=/etc/prometheus/assets  # the runbooks that alerts link to
    volumes: ["./config/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck: {<<: *often, test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]}

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=data
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    volumes: ["./config/alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]
    healthcheck: {<<: *often, test: [CMD, wget, -qO-, "http://127.0.0.1:9093/-/ready"]}

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"  # as a viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamdrift.json
    volumes:
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
      - ./config/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./config/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck: {<<: *often, test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]}
