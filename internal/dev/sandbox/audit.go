package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
)

// auditOperator is an audit policy that logs every request of the user "operator".
const auditOperator = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver", ` + controllersUser + `]}
- {level: Metadata, users: [operator]}
`

// auditAllWrites is a further rule for it, which logs the writes of the other users.
const auditAllWrites = "- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}\n"

// ownUserAgent marks the requests of Server.Client.
const ownUserAgent = "sandbox"

// Event is one request in the audit log.
type Event struct {
	Verb       string
	RequestURI string
	UserAgent  string
}

// DryRun reports whether the request asked for nothing to be stored.
func (e Event) DryRun() bool {
	uri, err := url.ParseRequestURI(e.RequestURI)
	return err == nil && uri.Query().Get("dryRun") == "All"
}

// Writes reports whether the request could change something.
func (e Event) Writes() bool {
	reads := e.Verb == "get" || e.Verb == "list" || e.Verb == "watch"
	return !reads && !e.DryRun()
}

// readAuditLog does the work of Server.Audit.
func readAuditLog(path string, from int64) (events []Event, end int64, err error) {
	log, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil {
		return nil, 0, err
	}
	if from < 0 {
		return nil, info.Size(), nil
	}
	content := make([]byte, info.Size()-from)
	if _, err := log.ReadAt(content, from); err != nil {
		return nil, 0, err
	}
	for line := range bytes.Lines(content) {
		var event Event
		err := json.Unmarshal(line, &event) // it fails for a line that is still being written
		if err == nil && event.UserAgent != ownUserAgent {
			events = append(events, event)
		}
	}
	return events, info.Size(), nil
}
