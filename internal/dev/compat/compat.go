// Package compat holds the code to what earlier releases promised: their exported Go names, commands,
// flags, JSON keys and settings keys. Each folder under releases/ describes one release, and is never
// changed. `make describe-release RELEASE=NAME` adds one, from the code of the checkout.
package compat

import (
	"fmt"
	"os"
	"path/filepath"

	"fleetdeck/internal/app/cli"
)

// The parts of a release's folder.
const (
	apiFolder    = "api"
	commandsFile = "commands.txt"
	jsonFile     = "json.txt"
	settingsFile = "settings.txt"
)

// Describe writes the description of the checkout into a folder, which must not exist yet.
func Describe(folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return fmt.Errorf("%s exists, and the description of a release is never rewritten", folder)
	}
	code, err := loadModule()
	if err != nil {
		return err
	}
	files, err := describe(code)
	if err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// describe returns the text of each file of a description, by its path in the release's folder.
func describe(code *module) (map[string]string, error) {
	jsonKeys, err := jsonEntries(code)
	if err != nil {
		return nil, err
	}
	settings, err := settingsEntries(code)
	if err != nil {
		return nil, err
	}
	files := map[string]string{
		commandsFile: formatEntries(commandEntries(cli.Command())),
		jsonFile:     formatEntries(jsonKeys),
		settingsFile: formatEntries(settings),
	}
	public, err := code.publicPackages()
	if err != nil {
		return nil, err
	}
	for _, pkg := range public {
		files[filepath.Join(apiFolder, stubFile(pkg.Path()))], err = writeStub(pkg)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
