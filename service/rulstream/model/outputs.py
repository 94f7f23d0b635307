"""The columns of a model's outputs, at every reading.

First come the estimate and its quantiles, then the findings of the whole reading, then those of
each sensor, then those of each limit. Times are counted back from the reading's own cycle, since a
float32 can't hold a large cycle exactly.
"""

RUL, LOWER, UPPER, ANOMALY, FIRST_QUANTILE = range(5)

# The findings of a reading, counted from the end of the quantiles:
#   EVIDENCE  the cycles to which the status's thresholds apply
#   DOUBT     1 if the engine can't be called healthy
#   ABNORMAL  how many sensors have departed
#   SKIP      why the reading was kept from the wear model, if it was
#   UNUSED    the cycles up to here that gave the wear model no reading
FINDINGS = 5
EVIDENCE, DOUBT, ABNORMAL, SKIP, UNUSED = range(FINDINGS)
USED, UNKNOWN_SETTING, TOO_FEW_SENSORS, REPEATED, UPSET = range(5)

# Each of these is a block with a column for each sensor.
SENSOR_FINDINGS = 3
STANDING, SINCE, EXPECTED = range(SENSOR_FINDINGS)

# A sensor's STANDING. The wear model sees the first two.
BELIEVED, FAR, IGNORED, MISSING, FROZEN, TOWARDS_LIMIT, DEPARTED = range(7)

# The findings of a limit, after the RUL, LOWER and UPPER of the time until it is reached:
#   LIMIT_EVIDENCE  as EVIDENCE, and -1 past the limit
#   LEVEL           the sensor's smoothed value
#   PAST_FOR        the readings have been past the limit for this many cycles
LIMIT_FINDINGS = 6
LIMIT_EVIDENCE, LEVEL, PAST_FOR = range(UPPER + 1, LIMIT_FINDINGS)
