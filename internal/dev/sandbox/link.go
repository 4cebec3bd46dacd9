package sandbox

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxPacketSize      = 16 << 10
	maxPacketsInFlight = 512
)

// Link stands between a client and a server as a network does: it can be slow, silent or cut.
type Link struct {
	Address string

	target    string
	roundTrip time.Duration
	listener  net.Listener
	frozen    atomic.Bool
	cut       atomic.Bool
	received  atomic.Int64

	mu      sync.Mutex
	clients map[net.Conn]bool
}

// NewLink listens on loopback and relays to target, adding roundTrip.
func NewLink(target string, roundTrip time.Duration) (*Link, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	link := &Link{
		Address:   listener.Addr().String(),
		target:    target,
		roundTrip: roundTrip,
		listener:  listener,
		clients:   map[net.Conn]bool{},
	}
	go link.accept()
	return link, nil
}

// accept serves each client until the link is closed.
func (l *Link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		go l.serve(client)
	}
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
	return len(l.clients)
}

// Received counts the bytes that the server has sent to all clients so far.
func (l *Link) Received() int64 { return l.received.Load() }

// Close stops listening and drops every connection.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
}

func (l *Link) dropAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for client := range l.clients {
		_ = client.Close()
	}
}

func (l *Link) serve(client net.Conn) {
	l.mu.Lock()
	l.clients[client] = true
	l.mu.Unlock()
	defer func() {
		_ = client.Close()
		l.mu.Lock()
		delete(l.clients, client)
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
	go l.relay(client, server, &l.received)
	l.relay(server, client, new(atomic.Int64))
}

// packet is one read that is on its way.
type packet struct {
	content []byte
	arrives time.Time
}

// relay copies in one direction. It holds each read back for half the round trip, without holding up the next.
func (l *Link) relay(to, from net.Conn, relayed *atomic.Int64) {
	inFlight := make(chan packet, maxPacketsInFlight)
	go l.readPackets(from, inFlight)
	for p := range inFlight {
		time.Sleep(time.Until(p.arrives))
		relayed.Add(int64(len(p.content)))
		if _, err := to.Write(p.content); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}

// readPackets fills inFlight until the connection ends, and then closes it. What is read while the link is frozen is lost.
func (l *Link) readPackets(from net.Conn, inFlight chan<- packet) {
	defer close(inFlight)
	buffer := make([]byte, maxPacketSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !l.frozen.Load() {
			inFlight <- packet{content: bytes.Clone(buffer[:n]), arrives: time.Now().Add(l.roundTrip / 2)}
		}
	}
}
