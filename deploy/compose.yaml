# A cluster: the API, two runners, Postgres and Redis. Settings and secrets come from .env, beside this file.
name: towpath

x-towpath: &towpath
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: .env
  environment:
    TOWPATH_API_KEYS: ${TOWPATH_API_KEYS:?set it in deploy/.env, as owner:key}
    TOWPATH_DATABASE_URL: postgresql://towpath@postgres:5432/towpath
    TOWPATH_REDIS_URL: redis://redis:6379
    TOWPATH_LOG_FORMAT: json
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started # jobs go on without it
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  volumes:
    - /tmp # uploads pass through here, and may be too large for memory
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *towpath
    command: [serve, --host, 0.0.0.0, --no-runner]
    ports:
      - ${TOWPATH_PUBLISH:-127.0.0.1:8123}:${TOWPATH_PORT:-8123}

  runner:
    <<: *towpath
    command: [runner, --port, "${TOWPATH_PORT:-8123}"] # on loopback, for the health check
    deploy:
      replicas: 2

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: towpath
      POSTGRES_DB: towpath
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the image's first start answers on its Unix socket before it is ready.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, towpath]
      interval: 5s
      timeout: 5s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 60s

  redis:
    image: redis:7
    # It holds only live streams and signals, so it writes nothing to disk.
    command: [redis-server, --port, "6379", --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s
      timeout: 5s
    restart: unless-stopped

volumes:
  postgres:
