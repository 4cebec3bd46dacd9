package manifest

import (
	"bytes"

	"fleetdeck/internal/base/distinct"
	"fleetdeck/internal/base/sops"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// buildInputs decrypts the files of one kustomize build, and keeps what it takes to trace the output back to them.
type buildInputs struct {
	fileSettings
	decrypted secret.Decrypted
	// plain are the files that were not encrypted, and withVariables those of any kind that may have one.
	plain, withVariables []storedFile
	// leftEncrypted are the paths of the encrypted files of a source without SOPS.
	leftEncrypted []string
}

// decrypt is for kustomizeRequest.
func (b *buildInputs) decrypt(path string, raw []byte) (text []byte, wasEncrypted bool, err error) {
	if b.substitutes && bytes.Contains(raw, []byte("${")) {
		b.withVariables = append(b.withVariables, storedFile{path: path, text: raw})
	}
	if b.decrypter.files == nil && sops.FormatOf(path, raw) != "" {
		b.leftEncrypted = distinct.Append(b.leftEncrypted, path)
	}
	plain, err := b.decrypter.decrypt(path, raw)
	if err != nil {
		return nil, true, err
	}
	plain.addValuesTo(&b.decrypted)
	if plain.format == "" && b.decrypter.files != nil {
		b.plain = append(b.plain, storedFile{path: path, text: raw})
	}
	return bytes.Clone(plain.text), plain.format != "", nil
}

// originOfOutput is for after the build.
func (b *buildInputs) originOfOutput(folder string) origin {
	from := origin{file: folder + " (kustomize)", substitutes: b.substitutes, inputs: b.withVariables}
	if b.decrypted.IsEmpty() {
		return from
	}
	from.decrypted = &b.decrypted
	for _, file := range b.plain {
		for document := range yamldoc.Parse(file.path, file.text) {
			from.decrypted.AddPlain(document.Value)
		}
	}
	b.plain = nil
	return from
}
