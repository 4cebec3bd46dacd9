---
apiVersion: v1
kind: ConfigMap
metadata: {name: updated}
data: {value: "2"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: created}
data: {value: "1"}
---
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {value: two}
