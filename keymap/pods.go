package keymap

// Actions on a workload and its pods. Map.Bindings gives the keys and the help of each.
const (
	ShowPods        Action = "pods"
	PodLog          Action = "log"
	WorkloadLogs    Action = "workload-logs"
	PreviousPodLog  Action = "previous-log"
	Warnings        Action = "warnings"
	SelectUnhealthy Action = "select-unhealthy"
	ByCluster       Action = "by-cluster"
	PodYAML         Action = "pod-yaml"
	Restart         Action = "restart"
	Scale           Action = "scale"
)

// podBindings lead to the pods of a workload, and work there.
var podBindings = []Binding{
	{
		Action: ShowPods, Keys: []string{"P"}, Scope: Run,
		Short: "pods", Help: "show the pods of the workload that holds up the run",
	},
	{
		Action: PreviousPodLog, Keys: []string{"p"}, Scope: Pods,
		Short: "previous log", Help: "show the log of the pod's previous container",
	},
	{
		Action: PodLog, Keys: []string{"l"}, Scope: Pods | Objects | Object,
		Short: "log", Help: "show the log of the pod, or of the object's pods",
	},
	{
		Action: SelectUnhealthy, Keys: []string{"u"}, Scope: Pods,
		Short: "unhealthy", Help: "select the clusters on which the workload is unhealthy",
	},
	{
		Action: Restart, Keys: []string{"t"}, Scope: Workloads | Pods,
		Short: "restart", Help: "plan a restart of the workload on the selected clusters, or else on all",
	},
	{
		Action: WorkloadLogs, Keys: []string{"L"}, Scope: Workloads | Pods,
		Short: "all logs", Help: "merge the logs of the workload's pods on the selected clusters, or else on all",
	},
	{
		Action: Scale, Keys: []string{"s"}, Scope: Workloads | Pods,
		Short: "scale", Help: "plan to scale the workload on the selected clusters, or else on all",
	},
	{
		Action: Warnings, Keys: []string{"e"}, Scope: Pods,
		Short: "warnings", Help: "list the warning events of the workload and its pods",
	},
	{Action: ByCluster, Keys: []string{"c"}, Scope: Workloads, Short: "clusters", Help: "list the workload by cluster"},
	{Action: PodYAML, Keys: []string{"v"}, Scope: Pods, Short: "YAML", Help: "show the whole pod"},
}
