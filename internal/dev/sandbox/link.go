package sandbox

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link stands between a client and a server as a network does: it can be slow, silent or cut.
type Link struct {
	Address string

	target    string
	roundTrip time.Duration
	listener  net.Listener
	frozen    atomic.Bool
	cut       atomic.Bool

	mu   sync.Mutex
	open map[net.Conn]bool
}

// NewLink listens on loopback and relays to target, adding roundTrip.
func NewLink(target string, roundTrip time.Duration) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	link := &Link{Address: listener.Addr().String(), target: target, roundTrip: roundTrip, listener: listener, open: map[net.Conn]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.serve(client)
		}
	}()
	return link, nil
}

// Freeze makes the link accept connections and pass nothing on.
func (l *Link) Freeze() { l.frozen.Store(true) }

// Cut drops every connection, and each new one.
func (l *Link) Cut() {
	l.cut.Store(true)
	l.dropAll()
}

// Restore undoes Freeze and Cut.
func (l *Link) Restore() {
	l.dropAll()
	l.frozen.Store(false)
	l.cut.Store(false)
}

// Connections counts the clients that are connected.
func (l *Link) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open)
}

// Close stops listening and drops every connection.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
}

func (l *Link) dropAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for client := range l.open {
		_ = client.Close()
	}
}

func (l *Link) serve(client net.Conn) {
	l.mu.Lock()
	l.open[client] = true
	l.mu.Unlock()
	defer func() {
		_ = client.Close()
		l.mu.Lock()
		delete(l.open, client)
		l.mu.Unlock()
	}()
	if l.cut.Load() {
		return
	}
	time.Sleep(l.roundTrip) // what the TCP handshake costs
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	go l.carry(client, server)
	l.carry(server, client)
}

// carry holds each read back for half the round trip, without holding up the next.
func (l *Link) carry(to, from net.Conn) {
	type packet struct {
		content []byte
		arrives time.Time
	}
	wire := make(chan packet, 512)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !l.frozen.Load() {
				wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(l.roundTrip / 2)}
			}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.arrives))
		if _, err := to.Write(p.content); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
