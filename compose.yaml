# Set POSTGRES_PASSWORD and TILEBOOK_TOKEN, in the environment or in a .env file. Then:
#   docker compose up --detach                     the database, the web process and a worker for each GPU
#   docker compose up --detach postgres web        on a host without GPUs
name: tilebook

x-tilebook: &tilebook
  build: .
  init: true # reaps the measuring processes of a worker that was killed
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  TILEBOOK_DB: postgresql://tilebook@postgres/tilebook
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tilebook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tilebook]
      interval: 5s
      retries: 12

  web:
    <<: *tilebook
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *database
      TILEBOOK_TOKEN: ${TILEBOOK_TOKEN:?set it to a long random string}
      TILEBOOK_READ_TOKEN: ${TILEBOOK_READ_TOKEN:-}
      TILEBOOK_PUBLIC_READS: ${TILEBOOK_PUBLIC_READS:-}
      TILEBOOK_GPU: ${TILEBOOK_GPU:-}
    ports:
      - ${TILEBOOK_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *tilebook
    command: [worker]
    environment: *database
    volumes:
      - cubins:/data
    stop_grace_period: 30s # time to hand its task back
    healthcheck:
      disable: true # it serves nothing; its heartbeat is in the database
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  database:
  cubins:
