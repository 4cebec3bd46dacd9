# yaml-language-server: $schema=../docs/fleetdeck.schema.json
# fleetdeck plan --config chart.fleetdeck.yaml
bundles:
- name: lanes
  helm: {chart: ./chart}
