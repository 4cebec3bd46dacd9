# yaml-language-server: $schema=../docs/fleetdeck.schema.json
# The settings of `make demo`.
clusters:
- {match: "prod-*", labels: {env: prod}}
- {match: staging, labels: {env: staging}}
hubs:
- {context: staging, namespace: clusters}
bundles:
- name: shop
  path: shop
  namespace: shop
  selector: env in (staging, prod)
  overrides:
  - {selector: env=staging, patches: [overrides/staging.yaml]}
workloads:
- {apiVersion: example.com/v1, kind: Shard, desired: spec.size, ready: status.ready}
