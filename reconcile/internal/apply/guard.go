package apply

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// guardedTransport lets a write through only while check allows it. Reads and dry-runs always pass.
type guardedTransport struct {
	next  http.RoundTripper
	check func() error
	// depart, if set, is asked when a write has a connection, and may still refuse it.
	depart func() error
	// arrive, if set, is told how each write that has departed has ended.
	arrive func(mayHaveLanded bool)
}

// RoundTrip checks twice, since a request may wait a long time for its turn, for a credential or for a connection.
func (g guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return g.next.RoundTrip(request)
	}
	if err := g.check(); err != nil {
		return nil, err
	}
	// The body of the response is read under this context, so it ends with its parent unless the write is refused.
	ctx, refuse := context.WithCancelCause(request.Context())
	var departed atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		departed.Store(true)
		if err := g.checkAtDeparture(); err != nil {
			refuse(err)
		}
	}})
	response, err := g.next.RoundTrip(request.WithContext(ctx))
	if departed.Load() && g.arrive != nil {
		isRefusal := err == nil && response.StatusCode >= http.StatusMultipleChoices &&
			response.StatusCode < http.StatusInternalServerError
		g.arrive(!isRefusal)
	}
	return response, err
}

func (g guardedTransport) checkAtDeparture() error {
	if err := g.check(); err != nil || g.depart == nil {
		return err
	}
	return g.depart()
}
