package sandbox

import (
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
)

// loopback is the only address that anything in a sandbox listens on or dials.
const loopback = "127.0.0.1"

// Ports are taken from below the range that outgoing connections draw from, so that a free one stays free.
const (
	firstPort = 20000
	portCount = 12000
)

// handedOut holds the addresses that FreeAddress has tried.
var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on, and never the same one twice.
func FreeAddress() string {
	for {
		address := net.JoinHostPort(loopback, strconv.Itoa(firstPort+rand.IntN(portCount)))
		_, taken := handedOut.LoadOrStore(address, true)
		if taken {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err == nil {
			_ = listener.Close()
			return address
		}
	}
}

// portOf returns the port of an address from FreeAddress.
func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // such an address is well formed
	return port
}

// fixedHostTransport sends every request to one address.
type fixedHostTransport struct {
	next    http.RoundTripper
	address string
}

func (f fixedHostTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme = "https"
	request.URL.Host = f.address
	return f.next.RoundTrip(request)
}
