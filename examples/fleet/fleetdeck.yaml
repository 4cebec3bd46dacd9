# yaml-language-server: $schema=../../docs/fleetdeck.schema.json
# The fleet of `make demo`. To decrypt its Secret by hand, set SOPS_AGE_KEY_FILE=demo.agekey.
vars: {domain: example.com, shards: 2}
clusters:
- {match: staging, labels: {env: staging}, vars: {region: staging}}
- {match: "prod-*", labels: {env: prod}, vars: {shards: 4}, protected: true}
- {match: prod-eu, vars: {region: eu}}
- {match: prod-us, vars: {region: us}}
- {match: prod-ap, vars: {region: ap}}
hubs:
- {context: staging, namespace: clusters}
bundles:
- name: shop
  path: ["shop/clusters/${cluster}", "shop/envs/${env}"]
  selector: env
  namespace: shop
  substitute: true
  sops: true
- {name: operator, path: operator, selector: env, namespace: shard-system, createNamespace: true}
- {name: cache, path: cache, selector: env, namespace: shop, substitute: true, dependsOn: [operator]}
- {name: search, path: search, selector: env, namespace: shop}
waves:
- {name: canary, match: staging, timeout: 15s, soak: 2s}
- {name: production, match: [prod-eu, prod-us], batch: 50%}
workloads:
- {apiVersion: example.com/v1, kind: Shard, desired: spec.size, ready: status.ready}
