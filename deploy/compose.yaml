# The service, a durable Redis, notices, Prometheus and Grafana. See docs/deploy.md.
name: rulstream

x-beside-the-service: &beside-the-service
  # With no `image`, each gets a tag of its own: two builds of one tag collide.
  build:
    context: ..
    target: cpu
  healthcheck:
    disable: true # the image's own asks the service
  depends_on: [rulstream]
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  rulstream:
    build:
      context: ..
      target: cpu
    image: rulstream:cpu
    environment:
      RULSTREAM_API_KEY: ${RULSTREAM_API_KEY:?set it in deploy/.env}
      RULSTREAM_READ_KEY: ${RULSTREAM_READ_KEY:?set it in deploy/.env}
      RULSTREAM_REDIS: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379
      RULSTREAM_WORKERS: ${RULSTREAM_WORKERS:-1}
    ports:
      - ${LISTEN_ON:-127.0.0.1}:8000:8000
    networks: [default, store]
    depends_on:
      redis:
        condition: service_healthy
    stop_grace_period: 40s
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # Tells people of engines, and passes on Prometheus's other alerts.
  notify:
    <<: *beside-the-service
    command: [notify]
    environment:
      RULSTREAM_URL: http://rulstream:8000
      RULSTREAM_API_KEY: ${RULSTREAM_READ_KEY:?set it in deploy/.env}
      RULSTREAM_NOTIFY_PROMETHEUS: http://prometheus:9090
      RULSTREAM_NOTIFY_STATE: /data
      ALERTS_TO: ${ALERTS_TO:-}
      PAGE_URL: ${PAGE_URL:-http://localhost:8000}
    volumes:
      - notify:/data

  # Runs only with COMPOSE_PROFILES=mqtt. For several fleets, copy it for each.
  bridge:
    <<: *beside-the-service
    profiles: [mqtt]
    command: [bridge]
    environment:
      RULSTREAM_URL: http://rulstream:8000${BRIDGE_FLEET:+/fleets/${BRIDGE_FLEET}}
      RULSTREAM_API_KEY: ${RULSTREAM_API_KEY:?set it in deploy/.env}
      RULSTREAM_MQTT_METRICS: 0.0.0.0:8001
      RULSTREAM_MQTT_URL: ${RULSTREAM_MQTT_URL:-}
      RULSTREAM_MQTT_TOPIC: ${RULSTREAM_MQTT_TOPIC:-}
      RULSTREAM_MQTT_USER: ${RULSTREAM_MQTT_USER:-}
      RULSTREAM_MQTT_PASSWORD: ${RULSTREAM_MQTT_PASSWORD:-}
      RULSTREAM_MQTT_CA: ${RULSTREAM_MQTT_CA:-}
      RULSTREAM_MQTT_CERT: ${RULSTREAM_MQTT_CERT:-}
      RULSTREAM_MQTT_KEY: ${RULSTREAM_MQTT_KEY:-}
      RULSTREAM_MQTT_CLIENT_ID: ${RULSTREAM_MQTT_CLIENT_ID:-}
      RULSTREAM_MQTT_PROTOCOL: ${RULSTREAM_MQTT_PROTOCOL:-}
      RULSTREAM_MQTT_ID: ${RULSTREAM_MQTT_ID:-}
      RULSTREAM_MQTT_TIME: ${RULSTREAM_MQTT_TIME:-}
      RULSTREAM_MQTT_TIMEZONE: ${RULSTREAM_MQTT_TIMEZONE:-}
      RULSTREAM_MQTT_TAG_PATTERN: ${RULSTREAM_MQTT_TAG_PATTERN:-}
      RULSTREAM_MQTT_GOOD: ${RULSTREAM_MQTT_GOOD:-}
      RULSTREAM_MQTT_DEAD_LETTERS: ${RULSTREAM_MQTT_DEAD_LETTERS:-}
    # For the files that CA, CERT and KEY name. User 10001 must be able to read them.
    volumes:
      - ./certificates:/certificates:ro

  redis:
    image: redis:7.2-alpine
    user: redis
    command:
      - redis-server
      - /etc/redis/redis.conf
      - --requirepass
      - ${REDIS_PASSWORD:?set it in deploy/.env}
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in deploy/.env}
    volumes:
      - ./redis/redis.conf:/etc/redis/redis.conf:ro
      - redis:/data
    networks: [store]
    healthcheck:
      # While it loads its file Redis answers LOADING, and redis-cli still exits with 0.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 5m
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    # During a rotation the variable holds two keys, and Prometheus must send one. As a variable,
    # unlike a secret, a new key also makes `docker compose up` replace this container.
    environment:
      READ_KEYS: ${RULSTREAM_READ_KEY:?set it in deploy/.env}
      PAGE_URL: ${PAGE_URL:-http://localhost:8000}
    entrypoint:
      - sh
      - -ec
      - |
        printf %s "$${READ_KEYS%%,*}" > /run/secrets/read_key
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    tmpfs: ["/run/secrets:mode=1777"]
    # No port is published: it has no login, and its series name engines. Grafana shows them.
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - ${LISTEN_ON:-127.0.0.1}:3000:3000
    depends_on: [prometheus]
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

networks:
  store:
    internal: true

volumes:
  redis:
  prometheus:
  notify:
  grafana:
