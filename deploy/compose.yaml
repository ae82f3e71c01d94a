# docs/deployment.md has the steps. Compose reads these variables from .env beside this file.
name: rarcane

services:
  rarcane:
    image: rarcane
    build:
      context: ..
    restart: unless-stopped
    environment:
      RARCANE_API_URL: ${RARCANE_API_URL:?set it to the address at which the container reaches Arcane}
      RARCANE_API_KEY_FILE: /run/secrets/api-key
      # The names and addresses that clients use. Other containers use "rarcane".
      RARCANE_MCP_ALLOWED_HOSTS: rarcane ${RARCANE_MCP_ALLOWED_HOSTS:-}
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      # Docker's published ports bypass the host's firewall.
      - ${PUBLISH_ON:-127.0.0.1}:40110:40110
    secrets:
      - api-key
    volumes:
      - data:/data
    read_only: true
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    # Longer than RARCANE_DRAIN_TIMEOUT.
    stop_grace_period: 75s

secrets:
  api-key:
    # Mounted with the owner and mode that it has here, which must be 65532 and 0600.
    file: ./api-key

volumes:
  data:
