// Package dial takes a config to a signed-in socket: it chooses a host, sets up
// TLS, signs in and reads up to the first ReadyForQuery.
package dial

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pglean/pglean/auth"
	"github.com/pglean/pglean/cache"
	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// ErrTimeout is wrapped by every error about a wait that one of the config's
// timeouts ended.
var ErrTimeout = errors.New("timed out")

const (
	rememberedAddresses = 256
	silencePenalty      = time.Minute // how long an address that timed out is tried last
)

// A Dialer makes connections from one config, and keeps what the next one can
// reuse. It is safe for concurrent use.
type Dialer struct {
	cfg    *conninfo.Config
	keys   *auth.KeyCache
	files  tlsFiles
	lookup func(ctx context.Context, host string) ([]string, error)

	mu      sync.Mutex
	history *cache.LRU[string, history] // by address
}

// history is what earlier connects learnt about an address.
type history struct {
	timedOut time.Time
	pooler   bool // it refused a start-up setting
}

// New returns a Dialer for cfg, which must be valid and must not change.
func New(cfg *conninfo.Config) *Dialer {
	return &Dialer{
		cfg:     cfg,
		keys:    auth.NewKeyCache(),
		lookup:  net.DefaultResolver.LookupHost,
		history: cache.New[string, history](rememberedAddresses, 0, nil),
	}
}

func (d *Dialer) recall(t target) history {
	d.mu.Lock()
	defer d.mu.Unlock()
	h, _ := d.history.Get(t.address)
	return h
}

func (d *Dialer) remember(t target, change func(*history)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	h, _ := d.history.Get(t.address)
	change(&h)
	d.history.Put(t.address, h, 0)
}

func (d *Dialer) silent(t target) bool { return time.Since(d.recall(t).timedOut) < silencePenalty }

// A target is one address of a host.
type target struct {
	host             conninfo.Host
	network, address string
}

func (t target) String() string {
	if ip, _, _ := net.SplitHostPort(t.address); t.network == "tcp" && t.host.Name != "" && t.host.Name != ip {
		return t.host.Name + " (" + t.address + ")"
	}
	return t.address
}

// Connect tries each address of each host until one gives a session that suits
// target_session_attrs. It returns just after the first ReadyForQuery, with no
// deadline set. onNotice may be nil.
func (d *Dialer) Connect(ctx context.Context, onNotice func(*wire.Error)) (*Link, error) {
	var failures errorList
	var spare *Link // the first primary, for prefer-standby to settle for
	for t, err := range d.targets(ctx) {
		if spare != nil && d.silent(t) {
			break // a dead standby must not delay every connect
		}
		var link *Link
		if err == nil {
			link, err = d.connectTo(ctx, t, onNotice)
		}
		if err == nil {
			if err = mismatch(d.cfg.TargetSessionAttrs, link.Params); err == nil {
				spare.hangUp()
				return link, nil
			}
			if d.cfg.TargetSessionAttrs == "prefer-standby" && spare == nil {
				spare = link
			} else {
				link.hangUp()
			}
		}
		failures = append(failures, fmt.Errorf("%v: %w", t, err))
		// Like libpq, do not take rejected credentials from host to host.
		if ctx.Err() != nil || spare == nil && (wrongPassword(err) || strings.HasPrefix(sqlstate.Of(err), "28")) {
			break
		}
	}
	if ctx.Err() != nil {
		spare.hangUp()
		if !errors.Is(failures, context.Cause(ctx)) || !errors.Is(failures, ctx.Err()) {
			failures = append(failures, ctxerr.Of(ctx))
		}
	} else if spare != nil {
		return spare, nil
	}
	return nil, fmt.Errorf("pglean: cannot connect as user %q to database %q: %w", d.cfg.User, d.cfg.Database, failures)
}

// targets yields the addresses to try, and the hosts that did not resolve. A
// host is resolved only when its turn comes. Addresses that timed out lately
// come last, so that a dead first host does not delay every connect.
func (d *Dialer) targets(ctx context.Context) iter.Seq2[target, error] {
	return func(yield func(target, error) bool) {
		var silent []target
		for _, host := range balance(d.cfg, d.cfg.Hosts) {
			targets, err := d.resolve(ctx, host)
			if err != nil && !yield(target{host: host, address: host.Name}, err) {
				return
			}
			for _, t := range balance(d.cfg, targets) {
				if d.silent(t) {
					silent = append(silent, t)
				} else if !yield(t, nil) {
					return
				}
			}
		}
		slices.SortStableFunc(silent, func(a, b target) int { return d.recall(a).timedOut.Compare(d.recall(b).timedOut) })
		for _, t := range silent {
			if !yield(t, nil) {
				return
			}
		}
	}
}

func balance[T any](cfg *conninfo.Config, list []T) []T {
	if cfg.LoadBalanceHosts == "random" {
		list = slices.Clone(list)
		rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
	return list
}

func (d *Dialer) resolve(ctx context.Context, host conninfo.Host) ([]target, error) {
	port := strconv.Itoa(int(host.Port))
	addresses := []string{host.Name}
	switch {
	case host.Unix():
		return []target{{host, "unix", strings.TrimSuffix(host.Name, "/") + "/.s.PGSQL." + port}}, nil
	case host.Addr != "":
		addresses[0] = host.Addr
	case d.cfg.DialFunc == nil && net.ParseIP(host.Name) == nil:
		err := d.bound(ctx, func(ctx context.Context) error {
			return d.boundIO(ctx, func(ctx context.Context) (err error) {
				addresses, err = d.lookup(ctx, host.Name)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
	}
	targets := make([]target, len(addresses))
	for i, address := range addresses {
		targets[i] = target{host, "tcp", net.JoinHostPort(address, port)}
	}
	return targets, nil
}

// connectTo signs in at one address, within connect_timeout.
func (d *Dialer) connectTo(ctx context.Context, t target, onNotice func(*wire.Error)) (link *Link, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	start := time.Now()
	err = d.bound(ctx, func(ctx context.Context) error {
		link, err = d.negotiate(ctx, t, onNotice)
		return err
	})
	// A caller's short deadline says nothing against the address.
	if errors.Is(err, ErrTimeout) || errors.Is(err, context.DeadlineExceeded) && time.Since(start) > time.Second {
		d.remember(t, func(h *history) { h.timedOut = time.Now() })
	} else if err == nil {
		d.remember(t, func(h *history) { h.timedOut = time.Time{} })
	}
	return link, err
}

// negotiate connects again when the server turns down something that the
// config lets us change: the use of TLS, or the start-up settings.
func (d *Dialer) negotiate(ctx context.Context, t target, onNotice func(*wire.Error)) (*Link, error) {
	use, mayFlip := d.firstEncryption(t)
	pooler := d.recall(t).pooler
	var failures errorList
	for {
		s := startup{socket: socket{dialer: d, target: t}, pooler: pooler, onNotice: onNotice}
		link, err := s.run(ctx, use)
		switch {
		case err == nil:
			return link, nil
		case ctx.Err() != nil:
			return nil, err
		case !pooler && refusesSetting(err):
			pooler = true
			d.remember(t, func(h *history) { h.pooler = true })
			continue
		case mayFlip && use == tlsIfOffered && (errors.Is(err, errHandshake) || s.tls != nil && s.rejected(err)):
			use, err = noTLS, fmt.Errorf("with TLS: %w", err)
		case mayFlip && use == noTLS && (s.rejected(err) || errors.Is(err, auth.ErrUnencrypted)):
			use, err = tlsOnly, fmt.Errorf("without TLS: %w", err)
		default:
			return nil, append(failures, err)
		}
		mayFlip, failures = false, append(failures, err)
	}
}

// bound runs f within connect_timeout.
func (d *Dialer) bound(ctx context.Context, f func(context.Context) error) error {
	return within(ctx, "connect_timeout", d.cfg.ConnectTimeout, f)
}

// boundIO runs f, which is one wait, within io_timeout.
func (d *Dialer) boundIO(ctx context.Context, f func(context.Context) error) error {
	if d.cfg.ConnectTimeout > 0 && d.cfg.ConnectTimeout <= d.cfg.IOTimeout {
		return f(ctx)
	}
	return within(ctx, "io_timeout", d.cfg.IOTimeout, f)
}

// within runs f for at most limit. If f fails once its time is up or ctx has
// ended, that is the error, whatever the interruption made of f's own.
func within(ctx context.Context, key string, limit time.Duration, f func(context.Context) error) error {
	inner := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		inner, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	err := f(inner)
	if err == nil {
		return nil
	}
	if ended := contextError(ctx); ended != nil {
		return ended
	}
	if contextError(inner) != nil {
		return timeoutError(key, limit)
	}
	return err
}

// contextError is ctxerr.Of, but first waits out the instant between a deadline,
// which package net sees by itself, and the context's own timer.
func contextError(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctxerr.Of(ctx)
}

func timeoutError(key string, limit time.Duration) error {
	return fmt.Errorf("%w after %v (%s)", ErrTimeout, limit, key)
}

// An errorList is the failures of several tries, on one line.
type errorList []error

func (l errorList) Error() string {
	texts := make([]string, len(l))
	for i, err := range l {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

// Unwrap puts the last first, so that errors.As finds what ended the connect.
func (l errorList) Unwrap() []error {
	errs := slices.Clone(l)
	slices.Reverse(errs)
	return errs
}
