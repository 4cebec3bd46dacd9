{{- /* Ask for the kind too: helm template claims every built-in group version, served or not. */}}
{{- $stable := .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration" }}
apiVersion: flowcontrol.apiserver.k8s.io/{{ ternary "v1" "v1beta2" $stable }}
kind: PriorityLevelConfiguration
metadata:
  name: {{ .Release.Name }}
spec:
  type: Limited
  limited:
    {{ ternary "nominalConcurrencyShares" "assuredConcurrencyShares" $stable }}: 5
    limitResponse:
      type: Queue
      queuing: {queues: {{ .Values.queues }}, handSize: 4, queueLengthLimit: 50}
