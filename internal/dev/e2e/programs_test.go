package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// fakeK9s shows its arguments and the last of its kubeconfig files. It ends with the status that is typed.
const fakeK9s = `#!/bin/sh
printf 'k9s got'; printf ' <%s>' "$@"; printf ' end\n%s\n' "${KUBECONFIG##*:$HOME}"
read status; exit $status
`

func TestAShellAndK9sKnowThatAClusterIsProtected(t *testing.T) {
	o := newOperator(t, "eu", "us")
	const oddName = "--write $(x) 'y"
	o.setContexts(
		sandbox.Context{Name: oddName, Address: Get(t, "us").Address},
		sandbox.Context{Name: "alias", Address: o.first.Link(0).Address},
		o.first.Context(),
	)
	o.save("fleetdeck.yaml", "clusters: [{match: eu, protected: true}]")
	programs := filepath.Join(o.home, "bin")
	o.env = []string{"PATH=" + programs}

	deck := o.dashboard().WaitFor("Clusters 3/3").Press(":--write", "enter").WaitFor("›--write", "s shell")
	deck.PressAlone("K").WaitFor("k9s is not installed")
	Check(t, os.Chmod(Write(t, filepath.Join(programs, "k9s"), fakeK9s), 0o700))
	deck.PressAlone("K").WaitFor("k9s got <--context="+oddName+"> end", "/.kube/config")
	deck.Press("3", "enter").WaitFor("k9s failed: exit status 3")
	deck.Press(":alias", "enter").WaitFor("›alias", "s shell")
	deck.PressAlone("K").WaitFor("k9s got <--context=alias> <--readonly> end")
	deck.Press("0", "enter").WaitFor("Clusters 3/3")
	deck.PressAlone("s").WaitFor("alias is protected, as it is the same cluster as eu")
	Check(t, Lacks(deck.Screen(), "--read-only"))
	deck.Press(binary+" get ns/default; echo status $?", "enter").WaitFor("Active", "status 0")
	deck.Press("exit", "enter").WaitFor("Clusters 3/3").Quit()

	deck = o.dashboard("--read-only", "--as", "ann").WaitFor("Clusters 3/3")
	deck.Press(":--write", "enter").WaitFor("›--write", "s shell")
	deck.PressAlone("K").WaitFor("<--as=ann> <--readonly> end").Press("0", "enter").WaitFor("Clusters 3/3")
	deck.PressAlone("s").WaitFor("--read-only does not bind this shell")
	Check(t, Lacks(deck.Screen(), "protected"))
}
