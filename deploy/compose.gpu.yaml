# docker compose -f compose.yaml -f compose.gpu.yaml up; the host needs NVIDIA's Container Toolkit.
services:
  rulstream:
    build:
      target: gpu
    image: rulstream:gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
