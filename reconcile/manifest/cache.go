package manifest

// Cache keeps, for all the reads that share it, what is costly to get twice: decrypted files, remote bases and charts.
// Its zero value is ready, and its methods are safe from many goroutines.
type Cache struct {
	decrypted decryptedFiles
	downloads downloads
	charts    loadedCharts
}

// Close removes what has been downloaded.
func (c *Cache) Close() { c.downloads.remove() }

// ForgetDownloads has later reads fetch their remote bases again, and the charts that have no exact version.
// Reads that are under way keep what they have.
func (c *Cache) ForgetDownloads() {
	c.downloads.forget()
	c.charts.forget()
}
