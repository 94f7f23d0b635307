# The label `fleet` is empty for the fleet with no name. Links begin with the external label `page`.
# Every replica reports the same fleet gauges: take their max, min or avg, never their sum.
# `rulstream notify --prometheus` passes alerts on, but for those marked as ones that it tells itself.
groups:
  - name: rulstream-fleet
    rules:
      - alert: EngineCritical
        expr: min by (job, fleet, engine_id) (rulstream_flagged_engine_lower_cycles{status="critical"})
        keep_firing_for: 5m # a restart of the service is no all-clear
        labels:
          severity: critical
          told_by: notify
        annotations:
          summary: >-
            Engine {{ $labels.engine_id }} may fail within {{ $value | printf "%.0f" }} cycles
          link: &engine >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}#/?engine={{ urlquery $labels.engine_id }}
          action: >-
            Open the engine on the fleet page, read its reasons, and plan its shop visit.
            Report the overhaul afterwards.

      # Thousands of engines get an alert each, and the rest must not go unnoticed. Their number is a
      # label, so that each change is news to Alertmanager.
      - alert: MoreEnginesCritical
        expr: |
          count_values by (job, fleet) ("engines", max by (job, fleet) (
            rulstream_engines{status="critical"} - ignoring (status) rulstream_critical_engines_named
          ) > 0)
        labels:
          severity: critical
          told_by: notify
        annotations:
          summary: "Critical engines with no alert of their own: {{ $labels.engines }}"
          link: >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}#/?status=critical
          action: Filter the fleet page by critical to see them all.

      - alert: EngineAbnormal
        expr: max by (job, fleet, engine_id) (rulstream_flagged_engine_anomaly{status="abnormal"})
        keep_firing_for: 5m
        labels:
          severity: critical
          told_by: notify
        annotations:
          summary: A sensor of engine {{ $labels.engine_id }} departs from what is expected of it
          link: *engine
          action: >-
            Inspect the engine now. Then say on the fleet page whether the sensor is broken or its
            level is the new normal, or report the overhaul.

      - alert: MoreEnginesAbnormal
        expr: |
          count_values by (job, fleet) ("engines", max by (job, fleet) (
            rulstream_engines{status="abnormal"} - ignoring (status) rulstream_abnormal_engines_named
          ) > 0)
        labels:
          severity: critical
          told_by: notify
        annotations:
          summary: "Abnormal engines with no alert of their own: {{ $labels.engines }}"
          link: &abnormal >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}#/?status=abnormal
          action: Filter the fleet page by abnormal to see them all.

      - alert: FleetDeparture
        expr: max by (job, fleet, sensor, direction) (rulstream_fleet_departure_engines)
        keep_firing_for: 5m
        labels:
          severity: warning
          told_by: notify
        annotations:
          summary: "{{ $labels.sensor }} reads {{ $labels.direction }} on {{ $value }} engines at once"
          link: *abnormal
          action: >-
            Look for what they share: the weather, the supply, a gateway, or a change of unit.

      - alert: EngineUnknown
        expr: max by (job, fleet, engine_id) (rulstream_flagged_engine_anomaly{status="unknown"})
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
          told_by: notify
        annotations:
          summary: The readings of engine {{ $labels.engine_id }} support no verdict
          link: *engine
          action: >-
            Open the engine on the fleet page, and mend the sensor or feed that its reasons name.
            If it only needs more readings, send its earlier ones.

      - alert: MoreEnginesUnknown
        expr: |
          max by (job, fleet) (
            rulstream_engines{status="unknown"} - ignoring (status) rulstream_unknown_engines_named
          ) > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
          told_by: notify
        annotations:
          summary: "Unknown engines with no alert of their own: {{ $value }}"
          link: >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}#/?status=unknown
          action: >-
            Filter the fleet page by unknown. So many at once usually share a gateway, or a change
            of unit.

      - alert: EnginesSilent
        expr: max by (job, fleet) (rulstream_engines_silent) > 0
        for: 15m
        labels:
          severity: warning
          told_by: notify
        annotations:
          summary: "Engines with no recent reading, and so an old RUL: {{ $value }}"
          link: >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}#/?status=silent
          action: >-
            The fleet page marks them. Mend their feed, or report the overhaul of those that are
            in the shop or retired. If such pauses are usual, raise --silent-after.

      - alert: ReadingsRefused
        expr: |
          sum by (job, fleet) (rate(rulstream_readings_total{outcome=~"invalid|conflict"}[30m]))
            / sum by (job, fleet) (rate(rulstream_readings_total[30m]))
          > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of readings are refused"
          link: &fleet >-
            {{ $externalLabels.page }}/{{ with $labels.fleet }}fleets/{{ . }}/{{ end }}
          action: >-
            Each reply names its cause. Invalid readings usually have the wrong units or order;
            conflicts usually follow an overhaul that was not reported.

      - alert: SensorIgnored
        expr: |
          max by (job, fleet, sensor) (rulstream_sensor_ignored_engines)
            / on (job, fleet) group_left () sum by (job, fleet) (max by (job, fleet, status) (rulstream_engines))
          > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.sensor }} is missing or not believed on {{ $value | humanizePercentage }}
            of engines
          link: *fleet
          action: >-
            Check its unit and its name or position in the feed. Until then, estimates are made
            without it.

      # The mean of a few engines is noisy, so a small fleet must drift further.
      - alert: SensorDrift
        expr: |
          avg by (job, fleet, sensor) (abs(rulstream_sensor_drift))
            > 1 + 4 / sqrt(max by (job, fleet, sensor) (rulstream_sensor_drift_engines))
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.sensor }} reads {{ $value | printf "%.1f" }} standard deviations from
            training, across the fleet
          link: *fleet
          action: >-
            Distrust the estimates until this is explained. Check the sensor's calibration and unit.
            If the equipment has really changed, export its lives and retrain.

      - alert: IntervalsMissing
        expr: |
          max by (job, fleet) (rulstream_live_coverage_ratio) < 0.75
            and max by (job, fleet) (rulstream_live_scored_lives) >= 20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The 90% intervals held the truth only {{ $value | humanizePercentage }} of the time
          link: *fleet
          action: >-
            Check that only real failures are reported as failed. If so, the model does not fit
            this fleet: export its lives and retrain.

  - name: rulstream-service
    rules:
      - alert: ServiceDown
        expr: up{job=~"rulstream.*"} == 0 or absent(up{job=~"rulstream.*"})
        for: 2m
        labels:
          severity: critical
          told_by: notify
        annotations:
          summary: Prometheus can't scrape {{ or $labels.instance "any replica" }}
          action: >-
            Prometheus's targets page gives the cause; 401 means that its key is wrong. Otherwise
            read the service's log. With no replica up, no fleet alert can fire.

      - alert: StoreDown
        expr: min by (job, instance) (rulstream_store_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} can't write to its store"
          action: >-
            GET /readyz gives the cause: Redis down, hung or full, or a full disk. Senders get 503
            and must retry. The service recovers without a restart.

      - alert: RequestsFailing
        expr: |
          sum by (job) (rate(rulstream_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (job) (rate(rulstream_requests_total{route=~"/v1/.*"}[5m]))
          > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"
          action: >-
            503 with the store up means overload: add workers or replicas, or send in bulk.
            For a 500, the log has the cause.

      # Bulk requests take as long as they are large, so only the two hot routes count.
      - alert: SlowReplies
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(rulstream_request_duration_seconds_bucket{route=~".*/(readings|rul)", route!="/v1/readings"}[5m])
          )) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} takes {{ $value | humanizeDuration }} at the 99th percentile
          action: >-
            On the service dashboard, slow commits point to the store's disk or network, and a
            deep queue to too few workers.

      # `--device cuda` refuses to start instead, and `auto` is right to use the CPU where there
      # never was a GPU.
      - alert: FellBackToCpu
        expr: |
          rulstream_model_info{device="cpu", wanted_device="auto"}
            and on (job, fleet) last_over_time(rulstream_model_info{device="cuda"}[7d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} runs on the CPU, though this service has had a GPU"
          action: >-
            Its answers are still right. Its first log lines say what CUDA lacks: mend that and
            restart it, or choose --device cpu.

  - name: rulstream-bridge
    rules:
      # Compose finds the bridge by its name, so a dead one is not down but gone.
      - alert: BridgeDown
        expr: |
          max by (job) (max_over_time(up{job=~"bridge.*"}[7d])) unless on (job) up == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The MQTT bridge is not running
          action: >-
            Read its log, and start it before the broker ends its session and drops the messages.
            For a bridge that was retired, this ends after a week.

      - alert: BridgeSessionLost
        expr: time() - rulstream_bridge_session_started_timestamp_seconds < 3600
        labels:
          severity: critical
        annotations:
          summary: The broker had no session for the MQTT bridge, and kept no messages for it
          action: >-
            That is expected at a bridge's first start. Otherwise the readings of its absence are
            missing: send them from the historian, with `rulstream replay`.

      - alert: BridgeCutOff
        expr: rulstream_bridge_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The MQTT bridge can't reach its {{ $labels.peer }}
          action: >-
            Its log gives the cause. The broker keeps the messages meanwhile, up to the limit of its
            own queue.

      - alert: BridgeMessagesBad
        expr: |
          sum by (job) (rate(rulstream_bridge_messages_total{outcome="bad"}[30m]))
            / sum by (job) (rate(rulstream_bridge_messages_total[30m]))
          > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of MQTT messages are bad, and not stored"
          action: The bridge's log names each one's topic and cause.

      - alert: BridgeMessagesLost
        expr: increase(rulstream_bridge_dead_letters_refused_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: The broker refuses the MQTT bridge's dead letters, so bad messages are lost
          action: Let the bridge's user publish on the topic that its log names.
