resources: [web.yaml, config.yaml, payments.sops.yaml]
