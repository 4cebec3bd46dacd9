apiVersion: v1
kind: ConfigMap
metadata:
  name: flags
  namespace: shop
data:
  CHECKOUT: one-page
  RECOMMENDATIONS: "true"
---
apiVersion: v1
kind: Secret
metadata:
  name: payments
  namespace: shop
stringData:
  API_KEY: not-a-real-key
