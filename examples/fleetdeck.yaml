# yaml-language-server: $schema=../docs/fleetdeck.schema.json
# The settings of `make demo`.
clusters:
- {match: "prod-*", labels: {env: prod}, protected: true}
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
- {name: search, path: search, namespace: shop, selector: "env in (staging, prod)"}
waves:
- {name: canary, match: staging, timeout: 15s, soak: 2s}
- {name: production, match: [prod-eu, prod-us], batch: 50%}
workloads:
- {apiVersion: example.com/v1, kind: Shard, desired: spec.size, ready: status.ready}
