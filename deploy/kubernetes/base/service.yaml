apiVersion: apps/v1
kind: Deployment
metadata:
  name: rulstream
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rulstream}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rulstream}
    spec:
      # The links of a Service named rulstream would set RULSTREAM_PORT to a tcp:// address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rulstream}
      containers:
        - name: rulstream
          # No image is published, and this name resolves nowhere: put your own registry's here.
          image: registry.invalid/rulstream:cpu
          env:
            - name: RULSTREAM_API_KEY
              valueFrom:
                secretKeyRef: {name: rulstream, key: api-key}
            - name: RULSTREAM_READ_KEY
              valueFrom:
                secretKeyRef: {name: rulstream, key: read-key}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: rulstream, key: redis-password}
            - name: RULSTREAM_REDIS
              value: redis://:$(REDIS_PASSWORD)@rulstream-redis:6379
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          # Liveness leaves the store out: a restart does not mend Redis.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is leaving.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The image copies its compiled kernels here as it starts.
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: rulstream
spec:
  selector: {app.kubernetes.io/name: rulstream}
  ports:
    - {name: http, port: 8000, targetPort: http}
