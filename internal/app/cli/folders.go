package cli

import (
	"os"
	"path/filepath"
)

// userFolder returns fleetdeck's folder under the XDG base folder that a variable names, on every system alike.
// underHome is the base folder to use if the variable is not an absolute path.
func userFolder(variable, underHome string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, _ := os.UserHomeDir() // without a home the path is relative, and an error comes when it is used
		base = filepath.Join(home, underHome)
	}
	return filepath.Join(base, "fleetdeck")
}

func stateFolder() string { return userFolder("XDG_STATE_HOME", filepath.Join(".local", "state")) }

func personalSettingsPath() string {
	return filepath.Join(userFolder("XDG_CONFIG_HOME", ".config"), "config.yaml")
}
