# From the repository's root: docker build --file deploy/Dockerfile --tag towpath .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY api api
COPY cli cli
COPY client client
COPY store store
COPY common common
COPY graphs graphs
COPY server server
RUN python -m venv /opt/towpath \
    && /opt/towpath/bin/pip install --no-cache-dir --constraint constraints.txt '.[cluster,otel]'

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git tesseract-ocr \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home towpath \
    && install --directory --owner towpath --group towpath /data
COPY --from=build /opt/towpath /opt/towpath
ENV PATH=/opt/towpath/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TOWPATH_DATA_DIR=/data \
    TOWPATH_PORT=8123
USER 10001:10001
# A langgraph.json in this folder replaces the packaged project.
WORKDIR /project
EXPOSE 8123
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['TOWPATH_PORT']), timeout=4); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["towpath"]
CMD ["serve", "--host", "0.0.0.0"]
