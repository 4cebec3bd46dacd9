package manifest

import (
	"iter"

	"fleetdeck/internal/base/faultlist"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
)

// fileSettings say how the files of one source are read.
type fileSettings struct {
	decrypter   decrypter
	substitutes bool
}

// sideFiles reads the files that are no manifests: values and patches.
type sideFiles struct {
	fileSettings
	onRead func(string)
	// budget holds all of them to one set of limits.
	budget yamldoc.Budget
	faults *faultlist.List
}

// documentsOf yields the documents of a file, decrypted, and adds its errors to the faults.
func (s *sideFiles) documentsOf(path string) iter.Seq2[yamldoc.Document, origin] {
	return func(yield func(yamldoc.Document, origin) bool) {
		s.onRead(path)
		if s.faults.Stopped() {
			return
		}
		text, err := textfile.Read(path)
		s.faults.Add(err)
		plain, err := s.decrypter.decryptText(path, text)
		s.faults.Add(err)
		from := originOf(path, plain, s.substitutes)
		for document, fault := range from.parse(&s.budget, plain.text) {
			if fault != nil {
				addParseFault(s.faults, fault)
			}
			if s.faults.Stopped() || fault == nil && !yield(document, from) {
				return
			}
		}
	}
}
