package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"fleetdeck/internal/app/config"
	"fleetdeck/keymap"
)

func personalPath() string {
	return filepath.Join(userFolder("XDG_CONFIG_HOME", ".config"), "config.yaml")
}

type keysJSON struct {
	Keys []keyJSON `json:"keys"`
}

type keyJSON struct {
	Action keymap.Action `json:"action"`
	Keys   []string      `json:"keys"`
	Where  string        `json:"where"`
	Help   string        `json:"help"`
}

func (a *app) keysCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keys", Short: "List the dashboard's actions and their keys, as your settings have them", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			personal, err := config.LoadPersonal(personalPath())
			if err != nil {
				return err
			}
			var keys []keyJSON
			rows := [][]string{{"ACTION", "KEYS", "WHERE", "WHAT IT DOES"}}
			for _, b := range personal.Keys.Bindings() {
				keys = append(keys, keyJSON{b.Action, list(b.Keys), b.Scope.String(), b.Help})
				rows = append(rows, []string{string(b.Action), strings.Join(b.Keys, " "), b.Scope.String(), b.Help})
			}
			if a.json() {
				return printJSON(a.out, keysJSON{Keys: keys})
			}
			a.out.table(rows)
			return nil
		},
	}
}
