package manifest

// downloads are the remote bases and charts that kustomizations have fetched.
type downloads struct{}

func (d *downloads) remove() {}

func (d *downloads) forget() {}
