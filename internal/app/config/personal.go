package config

import (
	"errors"
	"io/fs"
	"strings"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/keymap"
)

// Personal is one person's config.yaml.
type Personal struct {
	Keys    keymap.Map
	Theme   string
	ASCII   bool
	NoMouse bool
}

// personalFile is the format of config.yaml.
type personalFile struct {
	position
	Keys  map[keymap.Action]stringOrList `key:"keys"`
	Theme string                         `key:"theme"`
	ASCII bool                           `key:"ascii"`
	Mouse *bool                          `key:"mouse"`
}

// LoadPersonal reads the personal settings. It gives the defaults if there is no file.
func LoadPersonal(path string) (Personal, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Personal{}, nil
	}
	if err != nil {
		return Personal{}, err
	}
	var file personalFile
	if _, err := decodeFile(path, text, &file); err != nil {
		return Personal{}, err
	}
	rebound := map[keymap.Action][]string{}
	for action, keys := range file.Keys {
		rebound[action] = keys
	}
	keys, err := keymap.New(rebound)
	if err != nil {
		return Personal{}, errors.Join(errorsAt(file.At.Child("keys"), err)...)
	}
	return Personal{Keys: keys, Theme: strings.ToLower(file.Theme), ASCII: file.ASCII, NoMouse: isFalse(file.Mouse)}, nil
}
