# One durable Redis. For failover, leave this file out and name Sentinel or a Cluster instead.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rulstream-redis
spec:
  serviceName: rulstream-redis
  selector:
    matchLabels: {app.kubernetes.io/name: rulstream-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rulstream-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2-alpine
          args:
            - redis-server
            - /etc/redis/redis.conf
            - --requirepass
            - $(REDISCLI_AUTH)
            - --maxmemory
            - 2gb
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: rulstream, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: configuration, mountPath: /etc/redis}
      volumes:
        - name: configuration
          configMap: {name: rulstream-redis}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rulstream-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: rulstream-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rulstream-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rulstream-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rulstream}
      ports:
        - port: redis
