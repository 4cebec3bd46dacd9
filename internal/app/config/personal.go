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

// LoadPersonal gives the defaults if there is no file.
func LoadPersonal(path string) (Personal, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Personal{}, nil
	}
	var f struct {
		place
		Keys  map[keymap.Action]list `key:"keys"`
		Theme string                 `key:"theme"`
		ASCII bool                   `key:"ascii"`
		Mouse *bool                  `key:"mouse"`
	}
	if err == nil {
		_, err = decodeFile(path, text, &f)
	}
	if err != nil {
		return Personal{}, err
	}
	keys := map[keymap.Action][]string{}
	for action, names := range f.Keys {
		keys[action] = names
	}
	personal := Personal{Theme: strings.ToLower(f.Theme), ASCII: f.ASCII, NoMouse: f.Mouse != nil && !*f.Mouse}
	var l loader
	if personal.Keys, err = keymap.New(keys); err != nil {
		l.failWith(place{f.At.Child("keys")}, err)
	}
	return personal, errors.Join(l.faults...)
}
