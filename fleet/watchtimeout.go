package fleet

import (
	"net/http"
	"strconv"
	"time"
)

const (
	// A watch lasts twice the member's timeout, within these bounds.
	minWatchTime = 4 * time.Second
	maxWatchTime = 30 * time.Second
	// A large fleet lengthens that, so that renewals stay few, up to the longest watch of client-go's informers.
	watchTimePerMember = time.Second
	maxFleetWatchTime  = 10 * time.Minute
	// maxWatchGrace is how late the server may be in ending a watch.
	maxWatchGrace = 10 * time.Second
)

// withWatchTimeout asks the server to end a watch after a while, unless the request does so itself. One that is
// still open after overdueAfter has been dropped on the way, as by a proxy, and would never tell of a change again.
func withWatchTimeout(
	request *http.Request, timeout, forFleet time.Duration,
) (limited *http.Request, overdueAfter time.Duration) {
	query := request.URL.Query()
	seconds, err := strconv.Atoi(query.Get("timeoutSeconds"))
	if err != nil || seconds <= 0 {
		length := max(min(2*timeout, maxWatchTime), minWatchTime, min(forFleet, maxFleetWatchTime))
		seconds = int(jitter(length).Seconds())
		query.Set("timeoutSeconds", strconv.Itoa(seconds))
	}
	limited = new(*request)
	limited.URL = new(*request.URL)
	limited.URL.RawQuery = query.Encode()
	return limited, time.Duration(seconds)*time.Second + min(timeout, maxWatchGrace)
}
