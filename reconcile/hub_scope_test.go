package reconcile_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"fleetdeck/fleet"
	. "fleetdeck/internal/dev/testbed"
)

func TestAnArgoMemberGetsOnlyTheObjectsOfItsNamespaces(t *testing.T) {
	r := newRig(t, "eu").named()
	const config = `{"bearerToken":%q,"tlsClientConfig":{"caData":%q}}`
	const secret = `apiVersion: v1
kind: Secret
metadata: {name: argo, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {server: "https://%s", namespaces: %s, config: %q}
`
	credentials := fmt.Sprintf(config, Sandbox(t).Token("tenant"), base64.StdEncoding.EncodeToString(Sandbox(t).CA()))
	r.first.Apply("test", r.In(fmt.Sprintf(secret, r.first.Address, r.Space, credentials)))
	GrantAll("tenant", r.Space, r.first)
	r.fleetOptions.Hubs = []fleet.Hub{{Context: "eu", Namespace: string(r.Space), Outside: true}}
	r.converge(keep)
	r.save(keep, Namespace("new"), WithMetadata(ConfigMap("outside", "1"), "namespace: default")).plan().
		is("blocked Namespace new [argo]", "blocked ConfigMap outside [argo]").
		says("does not set clusterResources", `namespace "default" is not among the namespaces`)
}
