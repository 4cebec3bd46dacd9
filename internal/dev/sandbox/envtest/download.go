package envtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"fleetdeck/internal/dev/sandbox/meter"
)

// download is one GET. It may take any time, as long as bytes keep coming.
type download struct {
	address    *url.URL
	maxSize    int
	maxSilence time.Duration
	meter      *meter.Meter // nil for a small file
}

// run returns the content. An error names the address and the cause.
func (d download) run(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(d.maxSilence, func() { cancel(fmt.Errorf("nothing came for %s", d.maxSilence)) })
	defer silence.Stop()

	content, err := d.receive(ctx, silence)
	if err == nil {
		return content, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return nil, fmt.Errorf("%s: %w", d.address.Redacted(), err)
}

// receive sets the timer of silence back whenever something comes.
func (d download) receive(ctx context.Context, silence *time.Timer) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	var content []byte
	chunk := make([]byte, 64<<10)
	for len(content) <= d.maxSize {
		silence.Reset(d.maxSilence)
		count, err := response.Body.Read(chunk)
		content = append(content, chunk[:count]...)
		d.report(int64(len(content)), response.ContentLength)
		if errors.Is(err, io.EOF) {
			return content, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the download broke off: %w", err)
		}
	}
	return nil, fmt.Errorf("it is larger than %d MiB", d.maxSize>>20)
}

// report takes a negative size if the server has not given one.
func (d download) report(received, size int64) {
	const megabyte = 1_000_000
	switch {
	case d.meter == nil:
	case size <= 0:
		d.meter.Update(fmt.Sprintf("%d MB", received/megabyte), 0)
	default:
		d.meter.Update(fmt.Sprintf("%d of %d MB", received/megabyte, size/megabyte), float64(received)/float64(size))
	}
}
