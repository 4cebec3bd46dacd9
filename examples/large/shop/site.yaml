apiVersion: v1
kind: ConfigMap
metadata:
  name: site
data:
  CHECKOUT: one-page
  REGION: ${region}
