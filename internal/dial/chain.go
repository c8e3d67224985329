package dial

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"slices"
)

// clientChain returns the certificates to send, as PEM. Like libpq, it looks for
// a lone certificate's intermediates in the root file.
func clientChain(own, roots []byte) (chain []byte) {
	found := blocks(own, "CERTIFICATE")
	for _, block := range found {
		chain = appendCertificate(chain, block.Bytes)
	}
	if len(found) != 1 {
		return chain
	}
	last, err := x509.ParseCertificate(found[0].Bytes)
	if err != nil {
		return chain // crypto/tls says what is wrong with it
	}
	issuers, _ := parseCertificates(roots)
	for {
		i := slices.IndexFunc(issuers, func(issuer *x509.Certificate) bool {
			return !bytes.Equal(issuer.RawSubject, issuer.RawIssuer) &&
				bytes.Equal(issuer.RawSubject, last.RawIssuer) && last.CheckSignatureFrom(issuer) == nil
		})
		if i < 0 {
			return chain
		}
		last = issuers[i]
		chain, issuers = appendCertificate(chain, last.Raw), slices.Delete(issuers, i, i+1)
	}
}

func appendCertificate(chain, der []byte) []byte {
	return append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
}
