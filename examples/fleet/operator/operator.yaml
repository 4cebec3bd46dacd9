apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shards.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Shard, plural: shards}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shard-operator
spec:
  replicas: 1
  selector:
    matchLabels: {app: shard-operator}
  template:
    metadata:
      labels: {app: shard-operator}
    spec:
      containers:
      - name: operator
        image: registry.example/shard-operator:1.0.0
