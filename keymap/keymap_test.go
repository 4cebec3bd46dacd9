package keymap_test

import (
	"fmt"
	"strings"
	"testing"

	. "fleetdeck/internal/dev/testbed"
	"fleetdeck/keymap"
)

func TestEveryActionCanBeRebound(t *testing.T) {
	for _, b := range (keymap.Map{}).Bindings() {
		keys, err := keymap.New(map[keymap.Action][]string{b.Action: {"f9"}})
		Check(t, err)
		found, _ := keys.Resolve(b.Scope, "f9")
		old, _ := keys.Resolve(b.Scope, b.Keys[0])
		if found.Action != b.Action || old.Action == b.Action {
			t.Errorf("%s is not on its new key alone", b.Action)
		}
	}
}

func TestANewActionGivesItsKeyUpToThePersonalSettings(t *testing.T) {
	keys, err := keymap.New(map[keymap.Action][]string{keymap.Skip: {"z"}})
	Check(t, err)
	found, _ := keys.Resolve(keymap.Changes, "z")
	Check(t, Equal(found.Action, "skip"))
	Check(t, Equal(keys.Key(keymap.Fold), "(no key)"))

	_, err = keymap.New(map[keymap.Action][]string{keymap.Skip: {"z"}, keymap.Fold: {"z"}})
	Check(t, Contains(err, `"z" is bound to both skip and fold`))
}

func TestMistakesNameBothSides(t *testing.T) {
	for binding, want := range map[string]string{
		"approve=x":    `"x" is bound to both approve and skip (Changes, a change's clusters, a diff)`,
		"confirm=a":    `"a" is bound to both approve and confirm, so holding it down would write`,
		"aprove=z":     `["z"] is bound to "aprove", which is no action`,
		"quit=Control": `quit is bound to "Control", which is no key`,
		"back=":        "back must keep a key",
	} {
		action, key, _ := strings.Cut(binding, "=")
		_, err := keymap.New(map[keymap.Action][]string{keymap.Action(action): strings.Fields(key)})
		Check(t, Contains(err, want))
	}
}

func TestTheManualHasTheKeys(t *testing.T) {
	page := "# Keys\n\nThis table comes from the keymap. " +
		"Each action can be rebound in the [personal settings](settings.md#personal-settings),\n" +
		"and `fleetdeck keys` lists yours. The mouse wheel scrolls, and a click moves the cursor or changes the view.\n\n" +
		"| keys | action | where | does |\n| --- | --- | --- | --- |\n"
	for _, b := range (keymap.Map{}).Bindings() {
		page += fmt.Sprintf("| `%s` | %s | %s | %s |\n", strings.Join(b.Keys, "` `"), b.Action, b.Scope, b.Help)
	}
	Golden(t, "../docs/keys.md", page)
}
