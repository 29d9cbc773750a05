package api

import "github.com/jpmq/jpmq/broker/internal/auth"

// rightsJSON says something of each right.
type rightsJSON[T any] struct {
	Send    T `json:"send"`
	Receive T `json:"receive"`
	Define  T `json:"define"`
}

// rightsOn returns what the caller may do to a queue, topic or view.
func (r *request) rightsOn(name string) rightsJSON[bool] {
	return rightsJSON[bool]{r.by.May(auth.Send, name), r.by.MayInspect(name), r.by.May(auth.Define, name)}
}

// reach returns how many names each of the caller's rights covers.
func (r *request) reach() rightsJSON[string] {
	of := func(right auth.Right) string {
		switch {
		case r.by.May(right, everything):
			return "all"
		case r.by.Rights.MaySome(right):
			return "some"
		}
		return "none"
	}
	return rightsJSON[string]{of(auth.Send), of(auth.Receive), of(auth.Define)}
}

func (r *request) hasEveryRight() bool {
	may := r.by.May
	return may(auth.Send, everything) && may(auth.Receive, everything) && may(auth.Define, everything)
}
