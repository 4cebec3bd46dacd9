package e2e_test

import (
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

func TestAFieldAddedByHandShowsEverywhere(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("shop/a.yaml", Deployment("web", "web:1"))
	o.run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	o.run(0, o.namedBundleArgs("shop", "plan", "--fail-on-hand-edits")...).prints("1 cluster in sync.")

	o.first.Edit("kubectl-edit", o.Deployment("web"), `{"spec": {"template": {"spec": {"hostNetwork": true}}}}`)
	o.run(0, o.namedBundleArgs("shop", "plan")...).prints("hostNetwork", "apart from 1 hand edit on 1 cluster")
	o.run(1, o.namedBundleArgs("shop", "plan", "--fail-on-hand-edits", "-o", "markdown")...).
		prints("apart from 1 hand edit on 1 cluster", "added by hand on 1 cluster", "hostNetwork", "kubectl-edit")
	o.dashboard(o.namedBundleArgs("shop")...).Press("1").WaitFor("✓ ready", "1 hand edit").Quit()
}
