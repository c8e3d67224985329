package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"github.com/pglean/pglean/cache"
)

// Keys are SCRAM's ClientKey and ServerKey: all that it needs of a password.
type Keys struct{ Client, Server [sha256.Size]byte }

const cachedKeys = 8 // hosts that are not replicas of each other have different salts

// A KeyCache keeps the keys derived lately, so that a pool's connections pay
// for one derivation between them. It is safe for concurrent use.
type KeyCache struct {
	turn   chan struct{} // a lock that a cancelled context can stop waiting for
	recent *cache.LRU[[sha256.Size]byte, *Keys]
}

// NewKeyCache returns an empty cache.
func NewKeyCache() *KeyCache {
	return &KeyCache{turn: make(chan struct{}, 1), recent: cache.New[[sha256.Size]byte, *Keys](cachedKeys, 0, nil)}
}

func (c *KeyCache) keys(ctx context.Context, password string, salt []byte, iterations int) (*Keys, error) {
	if c == nil {
		return deriveKeys(ctx, password, salt, iterations)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%d %x %s", iterations, salt, password))
	if keys, ok := c.recent.Get(id); ok {
		return keys, nil
	}
	keys, err := deriveKeys(ctx, password, salt, iterations)
	if err == nil {
		c.recent.Put(id, keys, 0)
	}
	return keys, err
}

func deriveKeys(ctx context.Context, password string, salt []byte, iterations int) (*Keys, error) {
	salted, err := saltPassword(ctx, []byte(SASLprep(password)), salt, iterations)
	if err != nil {
		return nil, err
	}
	return &Keys{Client: [32]byte(sign(salted, "Client Key")), Server: [32]byte(sign(salted, "Server Key"))}, nil
}

// saltPassword is PBKDF2 with one block of output. crypto/pbkdf2 cannot be
// cancelled.
func saltPassword(ctx context.Context, password, salt []byte, iterations int) ([]byte, error) {
	mac := hmac.New(sha256.New, password)
	mac.Write(salt)
	mac.Write([]byte{0, 0, 0, 1})
	u := mac.Sum(nil)
	sum := append([]byte(nil), u...)
	for i := 1; i < iterations; i++ {
		if i%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		mac.Reset()
		mac.Write(u)
		u = mac.Sum(u[:0])
		subtle.XORBytes(sum, sum, u)
	}
	return sum, nil
}
