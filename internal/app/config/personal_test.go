package config

import (
	"path/filepath"
	"testing"

	. "fleetdeck/internal/dev/testbed"
)

func TestTheJournalsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	withoutFile, err := LoadPersonal(path)
	Check(t, err)
	Check(t, Equal(withoutFile.JournalLimit>>20, "256"))
	for text, bytes := range map[string]string{
		"ascii: true":             "268435456",
		"journalLimit: 1Mi":       "1048576",
		"journalLimit: 1.5Gi":     "1610612736",
		"journalLimit: 2G":        "2000000000",
		"journalLimit: 1e30":      "1152921504606846976",
		"journalLimit: unlimited": "0",
	} {
		personal, err := LoadPersonal(Write(t, path, text))
		Check(t, err)
		Check(t, Equal(personal.JournalLimit, bytes))
	}
	for _, value := range []string{"0", "500", "100m", "-1Gi", "1GB", "off", `""`} {
		_, err := LoadPersonal(Write(t, path, "ascii: true\njournalLimit: "+value))
		Check(t, Contains(err, "config.yaml:2", "journalLimit must be a size of at least 1Mi"))
	}
}
