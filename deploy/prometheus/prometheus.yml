# Merge this into your own. The token: rarcane token create prometheus --scopes metrics
rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard look for this job name.
  - job_name: rarcane
    scrape_interval: 15s
    authorization:
      credentials_file: rarcane.token
    static_configs:
      # Any other name or address must be in RARCANE_MCP_ALLOWED_HOSTS.
      - targets: ["127.0.0.1:40110"]
