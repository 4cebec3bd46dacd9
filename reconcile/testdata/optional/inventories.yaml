apiVersion: v1
data:
  cluster: eu
  count: "2"
  names: '[{"name":"eu","labels":{"env":"prod"}}]'
  objects: |
    {"kind":"ConfigMap","namespace":"stored-keys","name":"settings","uid":"9bf0419e-dfde-4212-ad0d-9ef4ca8c9a5b","manifest":"LcNZdZhDzDsz9Rb+28C3lA","fields":"wPOv3ZBQ54TlU48I3Eo/Ag"}
    {"group":"batch","kind":"Job","namespace":"stored-keys","name":"migrate","uid":"042985d4-6caa-41c4-845f-7c10ee2e543e","manifest":"SVFD5XkGBDcyYbnZO7al4g","fields":"wZkPQeVSPM1egsSg5k6wiw","job":"SVFD5XkGBDcyYbnZO7al4g","jobState":"completed","jobCreated":1798875209}
  run: 20270102-073333-bhtq
  version: "1"
kind: ConfigMap
metadata:
  labels:
    fleetdeck/of: base
    fleetdeck/state: inventory
  name: fleetdeck-base
  namespace: stored-keys
---
apiVersion: v1
data:
  chart: '{"revision":2,"upgrade":true,"digest":"cPaUjpqYdG53ECubIwaE5Q"}'
  cluster: eu
  count: "2"
  names: '[{"name":"eu","labels":{"env":"prod"}}]'
  objects: |
    {"kind":"ConfigMap","namespace":"stored-keys","name":"tool","uid":"bc88ce35-3295-4495-b31b-6a70c9d82729","manifest":"1KPW3FGRhK0UjTiVH5neQw","fields":"PjUiLy8olF/idnJrVNQO2Q"}
    {"kind":"ConfigMap","namespace":"stored-keys","name":"tool-hook","uid":"983fdb46-5d22-413c-ae90-d40f904aa10e","manifest":"vmXwqVUoOXHPJYVnjFez5Q","fields":"t3/9yaoEfU6KDycRWRAtMg"}
  run: 20270102-073333-bhtq
  version: "1"
kind: ConfigMap
metadata:
  labels:
    fleetdeck/of: tool
    fleetdeck/state: inventory
  name: fleetdeck-tool
  namespace: stored-keys
