package manifest

import (
	"context"
	"strings"

	"fleetdeck/internal/base/sops"
	"fleetdeck/internal/base/textfile"
	"fleetdeck/internal/base/yamldoc"
	"fleetdeck/internal/k8s/secret"
)

// decryptedFiles is the part of a Cache that keeps plain text.
type decryptedFiles = sops.Cache

// decrypter decrypts the files of one source. Its zero value leaves each as it is.
type decrypter struct {
	ctx context.Context
	// files is nil for a source without SOPS.
	files *decryptedFiles
}

// plainText is the content of a file, after it has been decrypted if it had to be.
type plainText struct {
	text []byte
	// format is empty for a file that was not encrypted.
	format sops.Format
	// encrypted is the file as it is stored.
	encrypted []byte
}

// decrypt takes the bytes of any file.
func (d decrypter) decrypt(path string, raw []byte) (plainText, error) {
	if d.files == nil {
		return plainText{text: raw}, nil
	}
	text, _ := textfile.Decode(raw) // what is no text is not encrypted
	format := sops.FormatOf(path, text)
	if format == "" {
		return plainText{text: raw}, nil
	}
	plain, err := d.files.Decrypt(d.ctx, path, text, format)
	return plainText{text: plain, format: format, encrypted: text}, err
}

// decryptText is decrypt for a file that is going to be parsed.
func (d decrypter) decryptText(path string, text []byte) (plainText, error) {
	plain, err := d.decrypt(path, text)
	if err == nil && plain.format == sops.Binary {
		plain.text, err = textfile.Decode(plain.text)
	}
	return plain, err
}

// addValuesTo adds those that were encrypted.
func (p plainText) addValuesTo(decrypted *secret.Decrypted) {
	switch p.format {
	case "":
		return
	case sops.Binary:
		decrypted.AddText(string(p.text))
		p.addDocumentsTo(decrypted) // it may be a manifest or values all the same
	case sops.Dotenv, sops.INI:
		p.addLinesTo(decrypted)
	default:
		p.addDocumentsTo(decrypted)
	}
	decrypted.AddFile(string(p.text))
}

func (p plainText) addDocumentsTo(decrypted *secret.Decrypted) {
	encrypted := p.encryptedDocuments()
	i := 0
	for document := range yamldoc.Parse("", p.text) {
		if isEmptyMapping(document) {
			continue
		}
		var shown any
		if i < len(encrypted) {
			shown = encrypted[i].Value
		}
		decrypted.AddDocument(shown, document.Value)
		i++
	}
}

// addLinesTo adds the value of each KEY=value that the encrypted file does not have as it is.
func (p plainText) addLinesTo(decrypted *secret.Decrypted) {
	isShown := map[string]bool{}
	for line := range strings.Lines(string(p.encrypted)) {
		isShown[line] = true
	}
	for line := range strings.Lines(string(p.text)) {
		if _, value, isPair := strings.Cut(line, "="); isPair && !isShown[line] {
			decrypted.AddText(strings.TrimSpace(value))
			decrypted.AddText(strings.Trim(value, "\"' \n"))
		}
	}
}

// encryptedDocuments are those of a YAML or JSON file as it is stored, without what SOPS has added. Other files have none.
func (p plainText) encryptedDocuments() []yamldoc.Document {
	if p.format != sops.YAML && p.format != sops.JSON {
		return nil
	}
	var documents []yamldoc.Document
	for document := range yamldoc.Parse("", p.encrypted) {
		if content, _ := document.Value.(map[string]any); len(content) > 1 {
			delete(content, "sops")
			documents = append(documents, document)
		}
	}
	return documents
}

// isEmptyMapping finds what sops makes of an empty document, such as the one after a last ---.
func isEmptyMapping(document yamldoc.Document) bool {
	content, isMapping := document.Value.(map[string]any)
	return isMapping && len(content) == 0
}
