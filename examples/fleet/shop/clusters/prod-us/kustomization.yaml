# A cluster with a folder of its own gets that, and not its environment's.
resources: [../../envs/prod, sales-tax.yaml]
