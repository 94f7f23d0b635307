# Hands redis.conf to ../kubernetes, as kustomize reads no plain file from outside its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: rulstream-redis
    files: [redis.conf]
