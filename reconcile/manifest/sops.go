package manifest

type decryptedFiles struct{}
