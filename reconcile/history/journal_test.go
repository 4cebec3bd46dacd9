package history_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"fleetdeck/reconcile/history"
)

func TestAFileWithoutItsFirstLineIsNoRun(t *testing.T) {
	journal := history.Journal(t.TempDir())
	if err := journal.Append(history.Run{ID: "whole", Started: time.Now()}); err != nil {
		t.Fatal(err)
	}
	for id, content := range map[string]string{
		"empty":   "",
		"cut":     `{"version":1,"run":{"run":"cut","star`,
		"zeroed":  "\x00\x00\x00\x00",
		"results": `{"version":1,"result":{"cluster":"eu"}}` + "\n",
	} {
		if err := os.WriteFile(filepath.Join(string(journal), id+".jsonl"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := journal.Read(id); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading %s: got %v, want that it does not exist", id, err)
		}
	}
	runs, err := journal.List()
	if err != nil || len(runs) != 1 || runs[0].ID != "whole" {
		t.Errorf("got %v and %v, want the whole run alone", runs, err)
	}
}
