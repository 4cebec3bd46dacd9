# Only some of the demo's clusters serve this kind. It is blocked on the others.
apiVersion: example.com/v1
kind: Shard
metadata:
  name: cache
  namespace: shop
spec:
  size: 2
