name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  qdrant-server:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    services:
      qdrant:
        image: qdrant/qdrant:v1.20.3
        ports: ["6333:6333"]
        env:
          QDRANT__SERVICE__API_KEY: for-tests
    env:
      QDRANT_URL: http://127.0.0.1:6333
      QDRANT_API_KEY: for-tests
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: curl --retry 30 --retry-all-errors --retry-delay 1 -fsS "$QDRANT_URL/readyz"
      - run: .ci/run

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        working-directory: deploy
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --wait --wait-timeout 600
      - name: Write, recall and scrape
        run: MEMSTREAM_KEY=$(docker compose exec -T api cat first-key) ./smoke
      - name: Find the dashboards in Grafana
        run: curl -fsS -u admin:admin 'http://127.0.0.1:3000/api/search?tag=memstream' | jq -e 'length == 3'
      - if: failure()
        run: docker compose logs --tail 200
