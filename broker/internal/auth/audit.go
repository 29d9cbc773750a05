package auth

import (
	"net/netip"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/audit"
)

// byFolder stands for the user of a change that came through the data folder.
var byFolder = audit.By("", "the data folder")

// logLogin writes the audit line of a login. Over HTTP every request is one, so there a
// user gets a line for each host and mechanism once in a while.
func (a attempt) logLogin(p *Principal, details ...zap.Field) {
	d, protocol := a.directory, "amqp"
	if a.peer.HTTP {
		protocol = "http"
		address, _ := netip.ParseAddrPort(a.peer.Address)
		if !d.callers.isNews(caller{address.Addr(), p.Identity(), a.mechanism}, d.throttle.clock.Now()) {
			return
		}
	}
	fields := append(audit.By(p.name, a.peer.Address), zap.String("protocol", protocol), zap.String("mechanism", a.mechanism))
	d.audit.Info("logged in", append(fields, details...)...)
}

func (a attempt) logFailure(name string, cause error) {
	const longestCause = 300 // a token's faults repeat its text
	text := cause.Error()
	user := zap.Skip() // as for a token that is not the provider's
	if validateName(name) == nil {
		user = zap.String("user", name)
	} else if name != "" {
		user = zap.String("user", quote(name))
	}
	a.directory.audit.Warn("login failed",
		zap.String("remote", a.peer.Address),
		zap.String("mechanism", a.mechanism),
		user,
		zap.String("cause", text[:min(len(text), longestCause)]))
}

// logChanges writes an audit line for each user that differs between two lists.
func (d *Directory) logChanges(old, next *list, by []zap.Field) {
	log := d.audit.With(by...)
	gone := make(map[string]storedUser, len(old.Users))
	for _, u := range old.Users {
		gone[u.Name] = u
	}
	for _, u := range next.Users {
		fields := []zap.Field{zap.String("name", u.Name), zap.Any("rights", u.Rights), zap.Any("limits", u.Limits)}
		switch before, existed := gone[u.Name]; {
		case !existed:
			log.Info("added a user", fields...)
		case !reflect.DeepEqual(before, u):
			log.Info("changed a user", append(fields, zap.Bool("new_password", !reflect.DeepEqual(before.Verifier, u.Verifier)))...)
		}
		delete(gone, u.Name)
	}
	for name := range gone {
		log.Info("removed a user", zap.String("name", name))
	}
}

const (
	logCallersEvery = 5 * time.Minute
	maxCallers      = 4096
)

type caller struct {
	host            netip.Addr
	user, mechanism string
}

// callers remembers when each HTTP caller was last logged.
type callers struct {
	mu       sync.Mutex
	loggedAt map[caller]time.Time
}

func (cs *callers) isNews(c caller, now time.Time) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if at, known := cs.loggedAt[c]; known && now.Sub(at) < logCallersEvery {
		return false
	}
	if cs.loggedAt == nil || len(cs.loggedAt) >= maxCallers { // forgetting only costs more lines
		cs.loggedAt = map[caller]time.Time{}
	}
	cs.loggedAt[c] = now
	return true
}
