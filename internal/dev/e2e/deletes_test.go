package e2e_test

import (
	"fmt"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

// loseAllOfShop applies a bundle of two objects, and then gives it a third in their place.
func loseAllOfShop(t *testing.T) *operator {
	o := newOperator(t, "eu")
	o.save("shop/a.yaml", ConfigMap("a", "1"), ConfigMap("b", "1")).run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	return o.save("shop/a.yaml", ConfigMap("other", "1"))
}

func TestACommandThatDeletesAllOfABundleNeedsAWord(t *testing.T) {
	o := loseAllOfShop(t)
	o.run(2, o.namedBundleArgs("shop", "plan", "--max-deletes", "1")...).prints("blocked", "--max-deletes")
	o.run(2, o.namedBundleArgs("shop", "plan", "--max-deletes", "-1")...).complains("--max-deletes")
	o.stdin = "y\n"
	o.run(1, o.namedBundleArgs("shop", "apply")...).complains("Type delete to confirm", "Nothing was written")
	o.first.Expect(o.ConfigMap("a"), "data.value", "1")
	o.stdin = "delete\n"
	o.run(0, o.namedBundleArgs("shop", "apply", "--max-deletes", "2")...).prints("3 done")
	o.first.Expect(o.ConfigMap("a"), "data.value", Missing)
}

func TestTheSettingsLimitDeletesUnlessTheFlagDoes(t *testing.T) {
	o := loseAllOfShop(t)
	o.save("fleetdeck.yaml", "bundles:\n", o.bundleEntry("shop", "maxDeletes: 1"))
	o.run(2, "apply", "--all", "--yes").prints("maxDeletes", "1 done, 2 skipped")
	o.run(0, "apply", "--all", "--yes", "--max-deletes", "2").prints("2 done")
}

func TestTheDashboardNeedsAWordToDeleteAllOfABundle(t *testing.T) {
	o := loseAllOfShop(t)
	deck := o.dashboard(o.namedBundleArgs("shop")...).Press("3").WaitFor("Changes 3]")
	deck.Press("A").Confirm().WaitFor("Type delete to confirm")
	deck.Press("delete", "enter").WaitFor("finished: 3 done")
}

func TestAPlanNamesWhatADeleteTakes(t *testing.T) {
	o := newOperator(t, "eu")
	o.save("shop/a.yaml", ConfigMap("keep", "1"), ConfigMap("owner", "1")).run(0, o.namedBundleArgs("shop", "apply", "--yes")...)
	const reference = "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]"
	uid := o.first.Field(o.ConfigMap("owner"), "metadata.uid")
	o.first.Apply("other", o.In(WithMetadata(ConfigMap("dependent", "1"), fmt.Sprintf(reference, uid))))
	o.save("shop/a.yaml", ConfigMap("keep", "1"))
	o.run(1, o.namedBundleArgs("shop", "plan")...).prints("takes ConfigMap " + string(o.Space) + "/dependent")
	o.run(1, o.namedBundleArgs("shop", "plan", "-o", "json")...).compact().
		prints(`"takes":[{"apiVersion":"v1","kind":"ConfigMap","namespace":"` + string(o.Space) + `","name":"dependent"}]`)
}
