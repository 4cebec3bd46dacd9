package config

import (
	"errors"
	"io/fs"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"fleetdeck/internal/base/textfile"
	"fleetdeck/keymap"
)

const (
	defaultJournalLimit = 256 << 20
	// minJournalLimit catches a number that was meant as runs, days or megabytes, and would empty the journal.
	minJournalLimit = 1 << 20
	// maxJournalLimit is more than any disk holds, and fits an int64.
	maxJournalLimit = 1 << 60
)

// Personal is one person's config.yaml.
type Personal struct {
	Keys    keymap.Map
	Theme   string
	ASCII   bool
	NoMouse bool
	// JournalLimit is the size in bytes that the journal is trimmed to. It is 0 if there is no limit.
	JournalLimit int64
}

// personalFile is the format of config.yaml.
type personalFile struct {
	position
	Keys         map[keymap.Action]stringOrList `key:"keys"`
	Theme        string                         `key:"theme"`
	ASCII        bool                           `key:"ascii"`
	Mouse        *bool                          `key:"mouse"`
	JournalLimit *string                        `key:"journalLimit"`
}

// LoadPersonal reads the personal settings. It gives the defaults if there is no file.
func LoadPersonal(path string) (Personal, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Personal{JournalLimit: defaultJournalLimit}, nil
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
	journalLimit, isValid := parseJournalLimit(file.JournalLimit)
	if !isValid {
		return Personal{}, file.At.Child("journalLimit").Errorf(
			"journalLimit must be a size of at least 1Mi, such as 500Mi or 2Gi, or else unlimited")
	}
	return Personal{
		Keys:         keys,
		Theme:        strings.ToLower(file.Theme),
		ASCII:        file.ASCII,
		NoMouse:      isFalse(file.Mouse),
		JournalLimit: journalLimit,
	}, nil
}

// parseJournalLimit reads a Kubernetes quantity. text is nil if the key is absent.
func parseJournalLimit(text *string) (limit int64, isValid bool) {
	switch {
	case text == nil:
		return defaultJournalLimit, true
	case *text == "unlimited":
		return 0, true
	}
	quantity, err := resource.ParseQuantity(*text)
	size := min(quantity.AsApproximateFloat64(), maxJournalLimit)
	return int64(size), err == nil && size >= minJournalLimit
}
