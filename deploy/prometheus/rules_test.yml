# promtool test rules deploy/prometheus/rules_test.yml
# Each check lists every alert that fires, so a rule that fires out of turn fails too.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a critical engine is named once, until its overhaul
    interval: 1m
    input_series:
      - &up {series: 'up{job="rulstream", instance="a"}', values: 1x60}
      - series: rulstream_flagged_engine_lower_cycles{job="rulstream", instance="a", engine_id="A-17", status="critical"}
        values: _x5 15x9 stale
      - series: rulstream_flagged_engine_lower_cycles{job="rulstream", instance="b", engine_id="A-17", status="critical"}
        values: _x5 15x9 stale
    promql_expr_test:
      - expr: &firing count without (alertstate, severity, told_by, job) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EngineCritical", engine_id="A-17"}', value: 1}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="EngineCritical", engine_id="A-17"}', value: 1}
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: critical engines beyond the named ones
    interval: 1m
    input_series:
      - *up
      - series: rulstream_engines{job="rulstream", instance="a", status="critical"}
        values: 50x9 51x4 52x9
      - series: rulstream_engines{job="rulstream", instance="b", status="critical"}
        values: 50x9 51x4 52x9
      - {series: 'rulstream_critical_engines_named{job="rulstream", instance="a"}', values: 50x60}
      - {series: 'rulstream_critical_engines_named{job="rulstream", instance="b"}', values: 50x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="MoreEnginesCritical", engines="1"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="MoreEnginesCritical", engines="2"}', value: 1}

  - name: fleets may share an engine's id, and each has its own counts
    interval: 1m
    input_series:
      - *up
      - series: rulstream_flagged_engine_lower_cycles{job="rulstream", instance="a", engine_id="7", status="critical"}
        values: 3x60
      - series: rulstream_flagged_engine_lower_cycles{job="rulstream", instance="a", fleet="fans", engine_id="7", status="critical"}
        values: 5x60
      - {series: 'rulstream_engines{job="rulstream", instance="a", status="healthy"}', values: 900x60}
      - series: rulstream_engines{job="rulstream", instance="a", fleet="fans", status="healthy"}
        values: 10x60
      - series: rulstream_sensor_ignored_engines{job="rulstream", instance="a", fleet="fans", sensor="rpm"}
        values: 5x60
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EngineCritical", engine_id="7"}', value: 1}
          - {labels: '{alertname="EngineCritical", fleet="fans", engine_id="7"}', value: 1}
          - {labels: '{alertname="SensorIgnored", fleet="fans", sensor="rpm"}', value: 1}

  - name: an engine that stays unknown is named
    interval: 1m
    input_series:
      - *up
      - series: rulstream_flagged_engine_anomaly{job="rulstream", instance="a", engine_id="A-17", status="unknown"}
        values: 0x29 stale
      - series: rulstream_flagged_engine_anomaly{job="rulstream", instance="b", engine_id="A-17", status="unknown"}
        values: 0x29 stale
      - series: rulstream_flagged_engine_anomaly{job="rulstream", instance="a", engine_id="B-2", status="unknown"}
        values: 3x9 stale
      - series: rulstream_flagged_engine_anomaly{job="rulstream", instance="b", engine_id="B-2", status="unknown"}
        values: 3x9 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="EngineUnknown", engine_id="A-17"}', value: 1}
      - expr: *firing
        eval_time: 40m
        exp_samples: []

  - name: an abnormal engine is named at once, and a departure of the fleet once
    interval: 1m
    input_series:
      - *up
      - series: rulstream_flagged_engine_anomaly{job="rulstream", instance="a", engine_id="P-1", status="abnormal"}
        values: _x5 3x20 stale
      - series: rulstream_flagged_engine_lower_cycles{job="rulstream", instance="a", engine_id="P-1", status="abnormal"}
        values: _x5 0x20 stale
      - series: rulstream_engines{job="rulstream", instance="a", status="abnormal"}
        values: 0x4 1x9 8x9 0x20
      - series: rulstream_abnormal_engines_named{job="rulstream", instance="a"}
        values: 0x4 1x19 0x20
      - series: rulstream_fleet_departure_engines{job="rulstream", instance="a", sensor="flow", direction="low"}
        values: _x15 8x9 stale
      - series: rulstream_fleet_departure_engines{job="rulstream", instance="b", sensor="flow", direction="low"}
        values: _x15 8x9 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EngineAbnormal", engine_id="P-1"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="EngineAbnormal", engine_id="P-1"}', value: 1}
          - {labels: '{alertname="MoreEnginesAbnormal", engines="7"}', value: 1}
          - {labels: '{alertname="FleetDeparture", sensor="flow", direction="low"}', value: 1}
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: unknown engines beyond the named ones
    interval: 1m
    input_series:
      - *up
      - series: rulstream_engines{job="rulstream", instance="a", status="unknown"}
        values: 50x19 51x30
      - series: rulstream_engines{job="rulstream", instance="b", status="unknown"}
        values: 50x19 51x30
      - {series: 'rulstream_unknown_engines_named{job="rulstream", instance="a"}', values: 50x60}
      - {series: 'rulstream_unknown_engines_named{job="rulstream", instance="b"}', values: 50x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 36m
        exp_samples:
          - {labels: '{alertname="MoreEnginesUnknown"}', value: 1}

  - name: an engine stays silent
    interval: 1m
    input_series:
      - *up
      - {series: 'rulstream_engines_silent{job="rulstream", instance="a"}', values: 0x19 1x40}
      - {series: 'rulstream_engines_silent{job="rulstream", instance="b"}', values: 0x19 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 36m
        exp_samples:
          - {labels: '{alertname="EnginesSilent"}', value: 1}

  - name: retries and a rare refusal are ordinary, many refusals are not
    interval: 1m
    input_series:
      - *up
      - series: rulstream_readings_total{job="rulstream", instance="a", outcome="accepted"}
        values: 0+1000x90
      - series: rulstream_readings_total{job="rulstream", instance="a", outcome="duplicate"}
        values: 0+1000x90
      - series: rulstream_readings_total{job="rulstream", instance="a", outcome="invalid"}
        values: 0+5x90
      - series: rulstream_readings_total{job="rulstream", instance="a", outcome="conflict"}
        values: 0x40 0+100x50
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ReadingsRefused"}', value: 1}

  - name: ignored sensors are a share of the fleet, however many replicas report it
    interval: 1m
    input_series:
      - *up
      - series: rulstream_engines{job="rulstream", instance="a", status="healthy"}
        values: 80x60
      - series: rulstream_engines{job="rulstream", instance="b", status="healthy"}
        values: 80x60
      - series: rulstream_engines{job="rulstream", instance="a", status="warning"}
        values: 20x60
      - series: rulstream_engines{job="rulstream", instance="b", status="warning"}
        values: 20x60
      - series: rulstream_sensor_ignored_engines{job="rulstream", instance="a", sensor="T24"}
        values: 25x60
      - series: rulstream_sensor_ignored_engines{job="rulstream", instance="b", sensor="T24"}
        values: 25x60
      - series: rulstream_sensor_ignored_engines{job="rulstream", instance="a", sensor="T30"}
        values: 15x60
      - series: rulstream_sensor_ignored_engines{job="rulstream", instance="b", sensor="T30"}
        values: 15x60
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SensorIgnored", sensor="T24"}', value: 1}

  - name: drift counts in either direction, and must be larger among few engines
    interval: 1m
    input_series:
      - *up
      - series: rulstream_sensor_drift{job="rulstream", instance="a", sensor="T24"}
        values: -2x60
      - series: rulstream_sensor_drift{job="rulstream", instance="b", sensor="T24"}
        values: -2x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="a", sensor="T24"}
        values: 100x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="b", sensor="T24"}
        values: 100x60
      - series: rulstream_sensor_drift{job="rulstream", instance="a", sensor="T30"}
        values: 0.9x60
      - series: rulstream_sensor_drift{job="rulstream", instance="b", sensor="T30"}
        values: 0.9x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="a", sensor="T30"}
        values: 100x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="b", sensor="T30"}
        values: 100x60
      - series: rulstream_sensor_drift{job="rulstream", instance="a", sensor="T50"}
        values: 2x60
      - series: rulstream_sensor_drift{job="rulstream", instance="b", sensor="T50"}
        values: 2x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="a", sensor="T50"}
        values: 4x60
      - series: rulstream_sensor_drift_engines{job="rulstream", instance="b", sensor="T50"}
        values: 4x60
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SensorDrift", sensor="T24"}', value: 1}

  - name: poor coverage counts once there are enough failures
    interval: 1m
    input_series:
      - *up
      - series: rulstream_live_coverage_ratio{job="rulstream", instance="a"}
        values: 0.6x49 0.88x10
      - series: rulstream_live_coverage_ratio{job="rulstream", instance="b"}
        values: 0.6x49 0.88x10
      - {series: 'rulstream_live_scored_lives{job="rulstream", instance="a"}', values: 19x29 20x30}
      - {series: 'rulstream_live_scored_lives{job="rulstream", instance="b"}', values: 19x29 20x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 46m
        exp_samples:
          - {labels: '{alertname="IntervalsMissing"}', value: 1}
      - expr: *firing
        eval_time: 55m
        exp_samples: []

  - name: a replica is down for longer than a restart
    interval: 1m
    input_series:
      - *up
      - {series: 'up{job="rulstream", instance="b"}', values: 1 0 1 1 1 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="ServiceDown", instance="b"}', value: 1}

  - name: there is no replica at all
    interval: 1m
    input_series:
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="ServiceDown"}', value: 1}

  - name: one replica loses its store
    interval: 1m
    input_series:
      - *up
      - {series: 'rulstream_store_up{job="rulstream", instance="a"}', values: 1x60}
      - {series: 'rulstream_store_up{job="rulstream", instance="b"}', values: 1 0 1 1 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="StoreDown", instance="b"}', value: 1}

  - name: the service's failures count, the senders' mistakes don't
    interval: 1m
    input_series:
      - *up
      - series: rulstream_requests_total{job="rulstream", instance="a", route="/v1/readings", status="200"}
        values: 0+100x60
      - series: rulstream_requests_total{job="rulstream", instance="a", route="/v1/readings", status="422"}
        values: 0+100x60
      - series: rulstream_requests_total{job="rulstream", instance="a", route="/v1/readings", status="503"}
        values: 0x20 0+10x40
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RequestsFailing"}', value: 1}

  - name: slow bulk requests are ordinary, slow readings are not
    interval: 1m
    input_series:
      - *up
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/readings", le="0.25"}
        values: 0+0x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/readings", le="1.0"}
        values: 0+1000x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/readings", le="+Inf"}
        values: 0+1000x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/engines/{engine_id}/readings", le="0.25"}
        values: 0+995x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/engines/{engine_id}/readings", le="1.0"}
        values: 0+1000x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="a", route="/v1/engines/{engine_id}/readings", le="+Inf"}
        values: 0+1000x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="b", route="/v1/engines/{engine_id}/readings", le="0.25"}
        values: 0+900x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="b", route="/v1/engines/{engine_id}/readings", le="1.0"}
        values: 0+1000x60
      - series: rulstream_request_duration_seconds_bucket{job="rulstream", instance="b", route="/v1/engines/{engine_id}/readings", le="+Inf"}
        values: 0+1000x60
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SlowReplies", instance="b"}', value: 1}

  - name: a CPU is a fault only where there was a GPU and it is still wanted
    interval: 1m
    input_series:
      - *up
      - series: rulstream_model_info{job="rulstream", instance="a", device="cuda", wanted_device="auto"}
        values: 1x9 stale
      - series: rulstream_model_info{job="rulstream", instance="a", device="cpu", wanted_device="auto"}
        values: _x10 1x50
      - series: rulstream_model_info{job="rulstream", instance="b", device="cpu", wanted_device="cpu"}
        values: 1x60
      - series: rulstream_model_info{job="rulstream-pumps", instance="c", device="cpu", wanted_device="auto"}
        values: 1x60
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="FellBackToCpu", instance="a", device="cpu", wanted_device="auto"}', value: 1}

  - name: the bridge gets bad messages, and later loses its broker
    interval: 1m
    input_series:
      - *up
      - {series: 'rulstream_bridge_up{job="bridge", peer="service"}', values: 1 0 1x58}
      - {series: 'rulstream_bridge_up{job="bridge", peer="broker"}', values: 1x39 0x20}
      - {series: 'rulstream_bridge_messages_total{job="bridge", outcome="stored"}', values: 0+100x60}
      - {series: 'rulstream_bridge_messages_total{job="bridge", outcome="bad"}', values: 0x20 0+9x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="BridgeMessagesBad"}', value: 1}
          - {labels: '{alertname="BridgeCutOff", peer="broker"}', value: 1}

  - name: the bridge dies, and comes back to a broker that has ended its session
    interval: 1m
    input_series:
      - {series: 'up{job="rulstream", instance="a"}', values: 1x120}
      - {series: 'up{job="bridge", instance="old"}', values: 1x9 stale}
      - {series: 'up{job="bridge", instance="new"}', values: _x30 1x90}
      - series: rulstream_bridge_session_started_timestamp_seconds{job="bridge"}
        values: _x30 1800x90
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="BridgeDown"}', value: 1}
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="BridgeSessionLost"}', value: 1}
      - expr: *firing
        eval_time: 95m
        exp_samples: []

  - name: the broker refuses a dead letter
    interval: 1m
    input_series:
      - *up
      - {series: 'rulstream_bridge_dead_letters_refused_total{job="bridge"}', values: 0x20 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="BridgeMessagesLost"}', value: 1}
