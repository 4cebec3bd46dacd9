package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fleetdeck/internal/dev/sandbox"
	. "fleetdeck/internal/dev/testbed"
)

// How /proc/net/tcp describes a socket.
const (
	localAddressColumn = 1
	stateColumn        = 3
	inodeColumn        = 9

	listeningState = "0A"
	loopbackInHex  = "0100007F"
)

// listeningHosts returns the host, in hexadecimal, of each TCP socket that a process listens on.
func listeningHosts(t *testing.T, pid int) []string {
	t.Helper()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	Check(t, err)
	isOpen := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		isOpen[target] = true
	}
	tables, err := filepath.Glob(fmt.Sprintf("/proc/%d/net/tcp*", pid))
	Check(t, err)
	var hosts []string
	for _, table := range tables {
		content, err := os.ReadFile(table)
		Check(t, err)
		for line := range strings.Lines(string(content)) {
			columns := strings.Fields(line)
			if columns[stateColumn] == listeningState && isOpen["socket:["+columns[inodeColumn]+"]"] {
				host, _, _ := strings.Cut(columns[localAddressColumn], ":")
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

func TestEverythingListensOnLoopbackOnly(t *testing.T) {
	onControllers(t, func(t *testing.T, c Cluster, _ Space) {
		// etcd has two sockets, the API server and kwok one each, and the controller manager and the scheduler none.
		want := strings.TrimSpace(strings.Repeat(loopbackInHex+" ", 4))
		Eventually(t, func() error {
			var hosts []string
			for _, pid := range sandbox.ProcessIDs(c.Server) {
				hosts = append(hosts, listeningHosts(t, pid)...)
			}
			return Equal(strings.Join(hosts, " "), want)
		})
	})
}
