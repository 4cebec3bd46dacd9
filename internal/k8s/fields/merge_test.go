package fields_test

import (
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/internal/k8s/fields"
	"fleetdeck/internal/k8s/kube"
)

// Sets as managedFields has them.
const (
	tcpPort   = `'k:{"port":53,"protocol":"TCP"}': {.: {}, "f:port": {}}`
	udpPort   = `'k:{"port":53,"protocol":"UDP"}': {.: {}, "f:port": {}}`
	bothPorts = `{"f:ports": {` + tcpPort + `, ` + udpPort + `}}`
)

func sameObject(got map[string]any, want string) error {
	return Equal(string(kube.JSON(got)), string(kube.JSON(object(want))))
}

func TestMergeDropsOnlyWhatIsObsolete(t *testing.T) {
	for name, c := range map[string]struct{ live, manifest, all, obsolete, protected, want string }{
		"an item that shares a merge key is another item": {
			live: `{ports: [{port: 53, protocol: TCP, name: a}]}`, manifest: `{ports: [{port: 53}, {port: 53, protocol: UDP}]}`,
			all: bothPorts, want: `{ports: [{port: 53, protocol: TCP, name: a}, {port: 53, protocol: UDP}]}`,
		},
		"an obsolete item goes": {
			live:     `{ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}`,
			manifest: `{ports: [{port: 53, protocol: UDP}]}`,
			all:      bothPorts, obsolete: bothPorts, want: `{ports: [{port: 53, protocol: UDP}]}`,
		},
		"a protected item stays": {
			live: `{ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}`, manifest: `{a: 1}`,
			all: bothPorts, obsolete: bothPorts, protected: `{"f:ports": {` + udpPort + `}}`,
			want: `{a: 1, ports: [{port: 53, protocol: UDP}]}`,
		},
		"an atomic map is replaced": {
			live: `{selector: {a: b}}`, manifest: `{selector: {c: d}}`, all: `{"f:selector": {}}`, want: `{selector: {c: d}}`,
		},
		"an obsolete mapping takes its defaults along": {
			live: `{probe: {httpGet: {port: 80, scheme: HTTP}}}`, manifest: `{probe: {exec: {command: [ok]}}}`,
			all: `{"f:probe": {"f:httpGet": {"f:port": {}}}}`, obsolete: `{"f:probe": {"f:httpGet": {"f:port": {}}}}`,
			want: `{probe: {exec: {command: [ok]}}}`,
		},
		"labels go one by one": {
			live: `{labels: {a: b, c: d}}`, manifest: `{x: 1}`,
			all: `{"f:labels": {"f:a": {}}}`, obsolete: `{"f:labels": {"f:a": {}}}`,
			want: `{labels: {c: d}, x: 1}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			live := object(c.live)
			holders := fields.Holders{All: object(c.all), Obsolete: object(c.obsolete), Protected: object(c.protected)}
			merged := fields.Merge(live, object(c.manifest), holders)
			Check(t, sameObject(merged, c.want))
			Check(t, sameObject(live, c.live))
			Check(t, sameObject(fields.Patched(live, fields.MergePatch(live, merged)), c.want))
		})
	}
}

func TestRevertLeavesLaterChangesAlone(t *testing.T) {
	const byName = `{"f:env": {'k:{"name":"A"}': {}}}`
	for name, c := range map[string]struct{ before, after, live, want string }{
		"another field":       {`{a: 1, b: 1}`, `{a: 2, b: 1}`, `{a: 2, b: 7}`, `{a: 1, b: 7}`},
		"the same field":      {`{a: 1}`, `{a: 2}`, `{a: 3}`, `{a: 1}`},
		"a label beside ours": {`{x: 1}`, `{x: 1, labels: {a: b}}`, `{x: 1, labels: {a: b, c: d}}`, `{x: 1, labels: {c: d}}`},
		"items": {
			`{env: [{name: A}, {name: B, value: x}]}`, `{env: [{name: B, value: z}, {name: C}]}`,
			`{env: [{name: B, value: z}, {name: C}, {name: D}]}`, `{env: [{name: A}, {name: B, value: x}, {name: D}]}`,
		},
		"a list without keys": {`{args: [a]}`, `{args: [b]}`, `{args: [b, c]}`, `{args: [a]}`},
	} {
		t.Run(name, func(t *testing.T) {
			Check(t, sameObject(fields.Revert(object(c.live), object(c.before), object(c.after), object(byName)), c.want))
		})
	}
}
