# Against the simulated ERP:  cp .env.example .env && docker compose --profile simulator up -d --build
# It needs Compose 2.24 or later. docs/how-to/containers.md has the rest.
name: wdtsync

x-wdtsync: &wdtsync
  build:
    context: .
    args:
      IMAGE_PREFIX: ${IMAGE_PREFIX:-}
      PIP_INDEX_URL: ${PIP_INDEX_URL:-}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-configured: &configured
  <<: *wdtsync
  env_file:
    - path: .env
      required: false
  environment: &environment
    WDTSYNC_KAFKA_BOOTSTRAP_SERVERS: ${WDTSYNC_KAFKA_BOOTSTRAP_SERVERS:-kafka:9092}
    WDTSYNC_MYSQL_URL: ${WDTSYNC_MYSQL_URL:-mysql://wdtsync:${MYSQL_PASSWORD:-wdtsync}@mysql:3306/wdtsync}
    WDTSYNC_METRICS_HOST: ${WDTSYNC_METRICS_HOST:-0.0.0.0}
    WDTSYNC_METRICS_PORT: ${WDTSYNC_METRICS_PORT:-9464}

x-program: &program
  <<: *configured
  restart: unless-stopped
  # A stop is noticed only after the call under way, and a MySQL statement may take 60 s.
  stop_grace_period: 75s
  healthcheck:
    # With http.client, since urllib would obey a proxy set for the ERP.
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os, sys
        host = os.environ["WDTSYNC_METRICS_HOST"]
        port = int(os.environ["WDTSYNC_METRICS_PORT"])
        connection = http.client.HTTPConnection("127.0.0.1" if host == "0.0.0.0" else host, port, timeout=5)
        connection.request("GET", "/health")
        reply = connection.getresponse()
        print(reply.read().decode(), end="")
        sys.exit(reply.status != 200)
    interval: 15s
    timeout: 10s
    retries: 3
    start_period: 30s

services:
  kafka:
    image: ${IMAGE_PREFIX:-}apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no replica, only the disk keeps a confirmed message through a power cut, and the cursor has moved on.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes:
      - kafka-data:/var/lib/kafka/data
    restart: unless-stopped
    stop_grace_period: 60s
    logging: *logging
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 20s
      timeout: 20s
      retries: 5
      start_period: 60s

  mysql:
    image: ${IMAGE_PREFIX:-}library/mysql:8.4
    environment:
      MYSQL_DATABASE: wdtsync
      MYSQL_USER: wdtsync
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:-wdtsync}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    ports:
      - "127.0.0.1:${MYSQL_PORT:-3306}:3306"
    volumes:
      - mysql-data:/var/lib/mysql
    restart: unless-stopped
    stop_grace_period: 60s
    logging: *logging
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 10s
      timeout: 10s
      retries: 6
      start_period: 120s

  init:
    <<: *configured
    command: [wdtsync, init]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      mysql: {condition: service_healthy}

  poller:
    <<: *program
    command: [poller]
    depends_on:
      init: {condition: service_completed_successfully}
      simulator: {condition: service_healthy, required: false}

  consumer:
    <<: *program
    command: [consumer]
    depends_on:
      init: {condition: service_completed_successfully}

  alerts:
    <<: *program
    profiles: [alerts]
    # Without `init` before it, as it must speak when that fails too.
    command: [wdtsync, alerts]
    environment:
      <<: *environment
      WDTSYNC_ALERT_STATE: /var/lib/wdtsync/alerts.json
    volumes:
      - alerts-data:/var/lib/wdtsync

  console:
    <<: *program
    profiles: [console]
    # It refuses to start without WDTSYNC_CONSOLE_PASSWORD, as other containers can reach it.
    command: [wdtsync, console, --host, 0.0.0.0, --port, "8686"]
    environment:
      <<: *environment
      WDTSYNC_MYSQL_URL: ${CONSOLE_MYSQL_URL:-${WDTSYNC_MYSQL_URL:-mysql://wdtsync:${MYSQL_PASSWORD:-wdtsync}@mysql:3306/wdtsync}}
      # The health check asks this port. The console serves no metrics.
      WDTSYNC_METRICS_PORT: 8686
    ports:
      - "127.0.0.1:${CONSOLE_PORT:-8686}:8686"

  simulator:
    <<: *wdtsync
    profiles: [simulator]
    command: [python, -m, sandbox.erp, --host, 0.0.0.0, --port, "8080"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8080), 5).close()"]
      interval: 10s
      timeout: 10s
      retries: 3
      start_period: 30s

  prometheus:
    image: ${IMAGE_PREFIX:-}prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports:
      - "127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"
    volumes:
      - ./deploy:/etc/prometheus:ro
      - prometheus-data:/prometheus
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      timeout: 10s
      retries: 3
      start_period: 60s

  grafana:
    image: ${IMAGE_PREFIX:-}grafana/grafana:12.1.1
    profiles: [monitoring]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-wdtsync}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/wdtsync.json
      # Each of these would otherwise call out to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports:
      - "127.0.0.1:${GRAFANA_PORT:-3000}:3000"
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana-data:/var/lib/grafana
    restart: unless-stopped
    logging: *logging
    depends_on:
      prometheus: {condition: service_started}
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      timeout: 10s
      retries: 3
      start_period: 120s

volumes:
  alerts-data:
  kafka-data:
  mysql-data:
  prometheus-data:
  grafana-data:
