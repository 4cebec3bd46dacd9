# yaml-language-server: $schema=../../docs/fleetdeck.schema.json
# The fleet of `make demo MEMBERS=200`. Its members are named like prod-eu-7, and share three API servers.
vars: {domain: example.com}
clusters:
- {match: "staging-*", labels: {env: staging}}
- {match: "prod-*", labels: {env: prod}}
- {match: "*-eu-*", labels: {region: eu}}
- {match: "*-us-*", labels: {region: us}}
- {match: "*-ap-*", labels: {region: ap}}
bundles:
- {name: shop, path: shop, selector: env, namespace: shop, createNamespace: true, substitute: true}
waves:
- {name: canary, selector: env=staging, timeout: 1m}
- {name: production, selector: env=prod, batch: 50%}
