# How kwok simulates the node of a cluster with controllers, and the pods on it.
#
# The first container's image decides. With "crash" in its name the pod crash-loops, or fails if it is not to be
# restarted. Any other pod is ready at once, and succeeds a second later if it is not to be restarted.
# Pods get no address, so a Service has no endpoints and nothing dials them.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-up}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: .status.phase, operator: NotIn, values: [Running]}
  next:
    statusTemplate: |
      phase: Running
      conditions: [{type: Ready, status: "True", lastHeartbeatTime: "{{ Now }}", lastTransitionTime: "{{ Now }}"}]
      addresses: [{type: InternalIP, address: 127.0.0.1}]
      daemonEndpoints: {kubeletEndpoint: {Port: {{ NodePort }}}}
      allocatable: {cpu: "500", memory: 2Ti, pods: "5000"}
      capacity: {cpu: "500", memory: 2Ti, pods: "5000"}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-starts}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    - {key: '.spec.containers[0].image | contains("crash") | tostring', operator: In, values: ["false"]}
  next:
    statusTemplate: |
      phase: Running
      startTime: "{{ Now }}"
      conditions: [{type: Ready, status: "True", lastTransitionTime: "{{ Now }}"}]
      containerStatuses:
      {{ range .spec.containers }}
      - {name: "{{ .name }}", image: "{{ .image }}", ready: true, restartCount: 0, state: {running: {startedAt: "{{ Now }}"}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-crash-loops}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    - {key: '.spec.restartPolicy == "Always" and (.spec.containers[0].image | contains("crash")) | tostring', operator: In, values: ["true"]}
  next:
    event: {type: Warning, reason: BackOff, message: Back-off restarting failed container}
    statusTemplate: |
      phase: Running
      startTime: "{{ Now }}"
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: "{{ Now }}"}]
      containerStatuses:
      {{ range .spec.containers }}
      - {name: "{{ .name }}", image: "{{ .image }}", ready: false, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}},
         lastState: {terminated: {exitCode: 1, reason: Error, finishedAt: "{{ Now }}"}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-succeeds}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
    - {key: .spec.restartPolicy, operator: NotIn, values: [Always]}
    - {key: '.spec.containers[0].image | contains("crash") | tostring', operator: In, values: ["false"]}
  delay: {durationMilliseconds: 1000}
  next:
    statusTemplate: |
      phase: Succeeded
      conditions: [{type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: "{{ Now }}"}]
      containerStatuses:
      {{ range .spec.containers }}
      - {name: "{{ .name }}", image: "{{ .image }}", ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed, finishedAt: "{{ Now }}"}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-fails}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    - {key: .spec.restartPolicy, operator: NotIn, values: [Always]}
    - {key: '.spec.containers[0].image | contains("crash") | tostring', operator: In, values: ["true"]}
  delay: {durationMilliseconds: 1000}
  next:
    statusTemplate: |
      phase: Failed
      conditions: [{type: Ready, status: "False", reason: PodFailed, lastTransitionTime: "{{ Now }}"}]
      containerStatuses:
      {{ range .spec.containers }}
      - {name: "{{ .name }}", image: "{{ .image }}", ready: false, restartCount: 0, state: {terminated: {exitCode: 1, reason: Error, finishedAt: "{{ Now }}"}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-goes}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
  next: {delete: true}
