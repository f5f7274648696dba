# One image that is both a Beam worker and the command line, without TensorFlow.
#
#   docker build -t clipshard .
#   docker run --rm -v "$PWD:/data" --entrypoint clipshard clipshard demo
#
# Beam's version and Python's must be those of the machine that launches the job.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.78.0

FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS beam

FROM python:${PYTHON_VERSION}-slim
ARG BEAM_VERSION
ARG EXTRAS=aws,gcp

COPY --from=beam /opt/apache/beam /opt/apache/beam

WORKDIR /opt/clipshard
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt \
        "apache-beam==${BEAM_VERSION}" ".[${EXTRAS}]" \
    && pip check \
    && rm -rf build ./*.egg-info

# Beam would otherwise make a virtual environment each time that a worker starts.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
WORKDIR /data
ENTRYPOINT ["/opt/apache/beam/boot"]
