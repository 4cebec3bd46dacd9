apiVersion: v1
kind: ConfigMap
metadata:
  name: sales-tax
  namespace: shop
data:
  ROUNDING: per-line
