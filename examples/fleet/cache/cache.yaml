# This is written once the operator is healthy.
apiVersion: example.com/v1
kind: Shard
metadata:
  name: cache
spec:
  size: ${shards}
