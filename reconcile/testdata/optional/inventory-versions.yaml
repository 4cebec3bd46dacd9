apiVersion: v1
data:
  cluster: eu
  count: "2"
  names: '[{"name":"eu"}]'
  objects: |
    {"kind":"ConfigMap","namespace":"stored-versions","name":"site","uid":"6580edd4-759c-48b8-b0aa-bc8767442f4d","manifest":"67Y41jJZmFBOy+cyMQLEog","fields":"wtsHhw3Q79JUXN3KJbSUXw","resourceVersion":"202"}
    {"group":"apps","kind":"Deployment","namespace":"stored-versions","name":"web","uid":"9239ac6a-950c-4b31-b01a-338d285fe45d","manifest":"m5QCMmw69ZcxkUq+bC5uiw","fields":"u5gn51BahsYPWe7gcW7tEA","resourceVersion":"203","metadata":"NKs1uPRcBcEoh2rVaK66fA","server":"v1.34"}
  run: 20270102-084642-3wgu
  version: "1"
kind: ConfigMap
metadata:
  labels:
    fleetdeck/of: shop
    fleetdeck/state: inventory
  name: fleetdeck-shop
  namespace: stored-versions
