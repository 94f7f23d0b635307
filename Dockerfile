# docker build -t rulstream .                    the CPU image
# docker build -t rulstream:gpu --target gpu .   with CUDA and cuDNN; the host supplies the driver

FROM python:3.11-slim AS build-cpu
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY service service
COPY training training
COPY models models
RUN python -m venv /opt/rulstream
RUN /opt/rulstream/bin/pip install --no-cache-dir --constraint constraints.txt .
# Compiled for any processor, as the image may run on another than the one that builds it.
RUN NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/opt/rulstream/kernels \
    /opt/rulstream/bin/python -m rulstream.serving.precompile \
    && chmod -R a+rX /opt/rulstream/kernels

FROM build-cpu AS build-gpu
RUN /opt/rulstream/bin/pip install --no-cache-dir --constraint constraints.txt ".[gpu]"

FROM python:3.11-slim AS runtime
RUN useradd --uid 10001 --user-group --no-create-home rulstream \
    && install --directory --owner rulstream --group rulstream /data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# On this address the service starts only with RULSTREAM_API_KEY or RULSTREAM_BEHIND_PROXY.
ENV PATH=/opt/rulstream/bin:$PATH \
    RULSTREAM_HOST=0.0.0.0 \
    RULSTREAM_PORT=8000 \
    RULSTREAM_DATA_DIR=/data \
    NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/tmp/kernels
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['RULSTREAM_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
# numba reads its cache only from a folder that it can write to. With none, it compiles at the start.
ENTRYPOINT ["sh", "-c", "cp -RT /opt/rulstream/kernels \"$NUMBA_CACHE_DIR\"; exec rulstream \"$@\"", "rulstream"]
CMD ["serve"]

FROM runtime AS gpu
ENV RULSTREAM_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-gpu /opt/rulstream /opt/rulstream

FROM runtime AS cpu
ENV RULSTREAM_DEVICE=cpu
COPY --from=build-cpu /opt/rulstream /opt/rulstream
