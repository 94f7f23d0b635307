apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rulstream
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: rulstream}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # A pod has one worker, which can use one core.
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 700m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rulstream
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rulstream}
