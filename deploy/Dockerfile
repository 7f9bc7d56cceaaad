# From the repository's root: docker build -f deploy/Dockerfile -t memstream:0.1.0 .
FROM python:3.11.14-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/memstream && /opt/memstream/bin/pip install --no-cache-dir "/source[s3]"
# The demo downloads the default model, so a container needs no network to start.
RUN HF_HOME=/models /opt/memstream/bin/memstream demo

FROM python:3.11.14-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/memstream memstream \
    && install -d -o memstream -g memstream /var/cache/memstream
COPY --from=build /opt/memstream /opt/memstream
COPY --from=build --chown=10001:10001 /models /var/cache/models
ENV PATH=/opt/memstream/bin:$PATH \
    HF_HOME=/var/cache/models \
    MEMSTREAM_URL=/var/lib/memstream/store \
    MEMSTREAM_CACHE_DIR=/var/cache/memstream \
    MEMSTREAM_KEYS_FILE=/var/lib/memstream/keys.json \
    MEMSTREAM_LOG_FORMAT=json \
    MEMSTREAM_METRICS_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/memstream
EXPOSE 8420 9464
ENTRYPOINT ["memstream"]
CMD ["serve", "--host", "0.0.0.0"]
