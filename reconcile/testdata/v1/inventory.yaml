apiVersion: v1
data:
  cluster: eu
  count: "3"
  objects: |
    {"kind":"ConfigMap","namespace":"stored-v1","name":"created","uid":"995fe248-78e9-4020-bdbc-882d6a8e6c37","manifest":"seN8VQC5PZuQMldp4XetYA","fields":"pzPs0runM8yt+iA/yc9W5Q"}
    {"kind":"ConfigMap","namespace":"stored-v1","name":"updated","uid":"d779a174-db42-49ab-a8a6-3313b3010b22","manifest":"VJyXWes9c+jef5qYrTm88A","fields":"bTZwykliGPixsNXIeEkWzw"}
    {"kind":"Secret","namespace":"stored-v1","name":"key","uid":"8c637d74-5c84-433c-8256-e96bbff3ece4"}
  run: 20261225-105508-kx4r
  version: "1"
kind: ConfigMap
metadata:
  labels:
    fleetdeck/of: shop
    fleetdeck/state: inventory
  name: fleetdeck-shop
  namespace: stored-v1
