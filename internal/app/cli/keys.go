package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/config"
	"fleetdeck/keymap"
)

type keysJSON struct {
	Keys []bindingJSON `json:"keys"`
}

type bindingJSON struct {
	Action keymap.Action `json:"action"`
	Keys   []string      `json:"keys"`
	Where  string        `json:"where"`
	Help   string        `json:"help"`
}

type keysCommand struct{ *app }

func newKeysCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "keys",
		Short: "List the dashboard's keys",
		Long: `List the dashboard's actions and the keys that they are bound to. You can rebind
them under "keys" in ~/.config/fleetdeck/config.yaml.`,
		Example: `  # List all keys
  fleetdeck keys

  # Find the name of an action, to rebind it
  fleetdeck keys | grep approve`,
		Args: argumentCount(0, 0),
		RunE: keysCommand{app: a}.run,
	}
}

func (c keysCommand) run(*cobra.Command, []string) error {
	personal, err := config.LoadPersonal(personalSettingsPath())
	if err != nil {
		return err
	}
	var bindings []bindingJSON
	for _, b := range personal.Keys.Bindings() {
		bindings = append(bindings, bindingJSON{Action: b.Action, Keys: nonNil(b.Keys), Where: b.Scope.String(), Help: b.Help})
	}
	if c.flags.wantsJSON() {
		return printJSON(c.stdout, keysJSON{Keys: bindings})
	}
	rows := [][]string{{"ACTION", "KEYS", "WHERE", "WHAT IT DOES"}}
	for _, b := range bindings {
		rows = append(rows, []string{string(b.Action), strings.Join(b.Keys, " "), b.Where, b.Help})
	}
	c.stdout.table(rows)
	return nil
}
