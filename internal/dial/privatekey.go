package dial

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"hash"
)

var (
	errKeyPassword = errors.New("the key is encrypted, and sslpassword is missing or wrong")
	errKeyCipher   = errors.New("the key's encryption is not supported; convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc")
)

// plainKey returns a private key as unencrypted PEM, from PEM or DER.
func plainKey(data []byte, password string) ([]byte, error) {
	found := blocks(data, "PRIVATE KEY")
	if found == nil {
		return nil, errors.New("it holds no private key")
	}
	der := found[0].Bytes
	var sealed encryptedKey
	if _, err := asn1.Unmarshal(der, &sealed); err == nil {
		if der, err = sealed.decrypt(password); err != nil {
			return nil, err
		}
	} else if x509.IsEncryptedPEMBlock(found[0]) { //nolint:staticcheck // a weak format, but one that OpenSSL writes
		if der, err = x509.DecryptPEMBlock(found[0], []byte(password)); err != nil { //nolint:staticcheck
			return nil, errKeyPassword
		}
		// A wrong password can pass that check of the padding by chance.
		if rest, err := asn1.Unmarshal(der, new(asn1.RawValue)); err != nil || len(rest) > 0 {
			return nil, errKeyPassword
		}
	}
	// crypto/tls tries every format, whatever the label.
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// An encryptedKey is PKCS #8 under PBES2 (RFC 8018), which is what OpenSSL
// writes today and the standard library does not read.
type encryptedKey struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

const (
	oidPBES2         = "1.2.840.113549.1.5.13"
	oidPBKDF2        = "1.2.840.113549.1.5.12"
	maxKeyIterations = 10_000_000
)

var keyHashes = map[string]func() hash.Hash{
	"":                    sha1.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

var keyCiphers = map[string]struct {
	keySize int
	new     func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
}

func (k encryptedKey) decrypt(password string) ([]byte, error) {
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	var derivation struct {
		Salt       []byte
		Iterations int
		KeySize    int                      `asn1:"optional"`
		Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	var iv []byte
	read := func(from pkix.AlgorithmIdentifier, into any) bool {
		_, err := asn1.Unmarshal(from.Parameters.FullBytes, into)
		return err == nil
	}
	if k.Algorithm.Algorithm.String() != oidPBES2 || !read(k.Algorithm, &scheme) ||
		scheme.Derivation.Algorithm.String() != oidPBKDF2 || !read(scheme.Derivation, &derivation) || !read(scheme.Cipher, &iv) {
		return nil, errKeyCipher
	}
	newHash, kind := keyHashes[derivation.Hash.Algorithm.String()], keyCiphers[scheme.Cipher.Algorithm.String()]
	if newHash == nil || kind.new == nil || derivation.Iterations > maxKeyIterations {
		return nil, errKeyCipher
	}
	key, err := pbkdf2.Key(newHash, password, derivation.Salt, derivation.Iterations, kind.keySize)
	if err != nil {
		return nil, err
	}
	block, err := kind.new(key)
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(k.Data)%len(iv) != 0 {
		return nil, errKeyCipher
	}
	plain := make([]byte, len(k.Data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, k.Data)
	if _, err := x509.ParsePKCS8PrivateKey(plain); err != nil { // it stops before the padding
		return nil, errKeyPassword
	}
	return plain, nil
}
