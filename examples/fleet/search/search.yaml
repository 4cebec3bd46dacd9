# In the demo an image with "broken" in its name never becomes ready, so this rollout halts at the canary.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
      - name: search
        image: registry.example/search:2.0.0-broken
