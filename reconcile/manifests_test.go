package reconcile_test

import (
	"fmt"
	"strings"

	. "fleetdeck/internal/dev/testbed"
)

// keep is an object that stays in a bundle, so that the bundle is not empty when the others leave it.
var keep = ConfigMap("keep", "1")

// statefulSet has quantities that the server rewrites, and a claim that waits for a volume.
const statefulSet = `---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db, resources: {limits: {cpu: 2000m, memory: 1024Mi}}}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const daemonSet = `---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: agent, image: "agent:1"}]}
`

// service returns the Service web. spec holds further fields, as the inside of a flow mapping.
func service(spec string) string {
	return "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}], " + spec + "}\n"
}

// claim returns a PersistentVolumeClaim.
func claim(name, size string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}
`, name, size)
}

// envField is the path of the variables that withEnv sets.
const envField = "spec.template.spec.containers[name=web].env"

// withEnv returns the Deployment web, with a variable of each name.
func withEnv(image string, names ...string) string {
	var variables []string
	for _, name := range names {
		variables = append(variables, "{name: "+name+", value: x}")
	}
	return Deployment("web", image, "env: ["+strings.Join(variables, ", ")+"]")
}

// numberedConfigMaps returns those named c<from> up to, but without, c<to>.
func numberedConfigMaps(from, to int, value string) []string {
	var manifests []string
	for i := from; i < to; i++ {
		manifests = append(manifests, ConfigMap(fmt.Sprint("c", i), value))
	}
	return manifests
}
