package cli

import (
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"
)

// maxLogSize is the size in bytes above which the log is emptied when the dashboard starts.
const maxLogSize = 4 << 20

// logToFile sends all that libraries print to a file, for the rest of the process, to keep it off the dashboard.
// If the file cannot be opened their text is discarded, as a log is not worth stopping for.
func logToFile() {
	file, err := openLog()
	if err != nil {
		file, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	if err != nil {
		return
	}
	os.Stderr = file // kustomize writes there directly
	log.SetOutput(file)
	klog.SetSlogLogger(slog.New(slog.NewTextHandler(file, nil)))
}

func openLog() (*os.File, error) {
	if err := os.MkdirAll(stateFolder(), 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(stateFolder(), "fleetdeck.log")
	mode := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		mode |= os.O_TRUNC
	}
	return os.OpenFile(path, mode, 0o600)
}
