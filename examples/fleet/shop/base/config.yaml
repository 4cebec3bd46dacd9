apiVersion: v1
kind: ConfigMap
metadata:
  name: flags
  namespace: shop
data:
  CHECKOUT: one-page
  SITE: shop.${region}.${domain}
