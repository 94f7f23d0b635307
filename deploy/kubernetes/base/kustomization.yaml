# Needs a Secret named rulstream, with api-key, read-key and redis-password. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - scaling.yaml
  - redis.yaml
  - ../../redis
