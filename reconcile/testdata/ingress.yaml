# An ingress controller as such projects ship it: two Jobs that are deleted as soon as they have ended, an admission
# webhook, and a LoadBalancer Service that gets no address. The test puts its own namespace for NAMESPACE.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: admission}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: admission}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: admission}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: admission}
subjects:
- {kind: ServiceAccount, name: admission, namespace: NAMESPACE}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: controller}
data: null
---
apiVersion: v1
kind: Service
metadata: {name: controller}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app: controller}
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: v1
kind: Service
metadata: {name: admission}
spec:
  selector: {app: controller}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  minReadySeconds: 0
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      serviceAccountName: controller
      nodeSelector: {kubernetes.io/os: linux}
      containers:
      - name: controller
        image: controller:1
        ports: [{name: http, containerPort: 80}, {name: webhook, containerPort: 8443}]
        volumeMounts: [{name: certificate, mountPath: /certificate}]
      volumes:
      - {name: certificate, secret: {secretName: admission}} # the first Job makes it
---
apiVersion: batch/v1
kind: Job
metadata: {name: create-certificate}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      serviceAccountName: admission
      restartPolicy: OnFailure
      containers: [{name: create, image: certificates:1}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: patch-webhook}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      serviceAccountName: admission
      restartPolicy: OnFailure
      containers: [{name: patch, image: certificates:1}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: NAMESPACE}
spec: {controller: example.com/ingress}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAMESPACE}
webhooks:
- name: validate.ingress.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
  clientConfig: {service: {name: admission, namespace: NAMESPACE, path: /ingresses}}
  rules:
  - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
