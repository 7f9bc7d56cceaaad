global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [rules.yml]
scrape_configs:
  - job_name: memstream
    dns_sd_configs: # Compose gives one address for each replica
      - names: [worker, api]
        type: A
        port: 9464
        refresh_interval: 10s
