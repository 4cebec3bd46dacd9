apiVersion: v1
data:
  cluster: eu
  count: "1"
  names: '[{"name":"eu"}]'
  objects: |
    {"kind":"ConfigMap","namespace":"stored-v3","name":"conf","uid":"cb1a4dad-bd9b-4f95-912c-8dcbfe4e0bc2","manifest":"w129AG2dGuxI8kJrWWzmmg","fields":"pPQbeXEJ0hIdRu1vpGCrZQ","shared":"Helm release shop"}
  release: '{"namespace":"stored-v3","name":"shop"}'
  run: 20270101-231329-hjeb
  version: "1"
kind: ConfigMap
metadata:
  labels:
    fleetdeck/of: shop
    fleetdeck/state: inventory
  name: fleetdeck-shop
  namespace: stored-v3
