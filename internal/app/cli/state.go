package cli

import (
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"

	"fleetdeck/reconcile/history"
)

// userFolder is fleetdeck's folder under an XDG base folder, on every system alike.
func userFolder(variable string, fallback ...string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, _ := os.UserHomeDir() // without one, the path is relative and its use reports it
		base = filepath.Join(append([]string{home}, fallback...)...)
	}
	return filepath.Join(base, "fleetdeck")
}

func stateFolder() string { return userFolder("XDG_STATE_HOME", ".local", "state") }

// logToFile takes all that libraries print off the dashboard's screen, for the rest of the process.
func logToFile() {
	const most = 4 << 20
	path, mode := filepath.Join(stateFolder(), "fleetdeck.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > most {
		mode |= os.O_TRUNC
	}
	_ = os.MkdirAll(stateFolder(), 0o700) // the next call fails too, and a log is not worth stopping for
	file, err := os.OpenFile(path, mode, 0o600)
	if err != nil {
		if file, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
			return
		}
	}
	os.Stderr = file // kustomize writes there directly
	log.SetOutput(file)
	klog.SetSlogLogger(slog.New(slog.NewTextHandler(file, nil)))
}

func journal() history.Journal { return history.Journal(filepath.Join(stateFolder(), "journal")) }
