# The gpu image, one GPU a pod. The cluster needs NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - name: registry.invalid/rulstream
    newTag: gpu
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: rulstream
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: rulstream
                resources:
                  requests: {memory: 2Gi}
                  limits: {memory: 4Gi, nvidia.com/gpu: 1}
